#include "player/buffers.hpp"

namespace motifdeck {

BufferPool::~BufferPool() {
    // After a fault, too, MPI may still be writing to the blocks.
    if (abandoned_ || std::uncaught_exceptions() > 0) {
        return;
    }
    for (const PoolBlock &block : blocks_) {
        if (block.gpu != nullptr) {
            block.gpu->release(block.data, block.memory);
        }
        if (block.gpu == nullptr || block.is_on_gpu()) {
            machine_.release(block.on_host, block.capacity);
        }
    }
}

void BufferPool::grow(PoolBlock *&idle, size_t capacity, size_t bytes, Memory memory) {
    if (idle == nullptr) {
        Gpu *gpu = memory == Memory::plain ? nullptr : machine_.gpu();
        char *data = gpu != nullptr ? gpu->allocate(capacity, memory) : machine_.allocate(capacity);
        char *on_host = gpu != nullptr && memory != Memory::pinned ? machine_.allocate(capacity) : data;
        idle = &blocks_.emplace_back(PoolBlock{data, capacity, 0, &idle, nullptr, memory, on_host, gpu});
    }
    char *fresh = idle->data + idle->committed;
    if (idle->is_on_gpu()) {
        idle->gpu->commit(fresh, bytes - idle->committed);
    } else {
        machine_.commit(fresh, bytes - idle->committed);
    }
    idle->committed = bytes;
}

} // namespace motifdeck
