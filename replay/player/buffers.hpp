// Payload memory. Every transfer in flight has a buffer of its own, and all motifs draw on the same pools.
#pragma once

#include "machine.hpp"

#include <array>
#include <deque>
#include <utility>

namespace motifdeck {

struct PoolBlock {
    char *data;
    size_t capacity;
    size_t committed;
    PoolBlock **idle_list;
    PoolBlock *next_idle;
    Memory memory;
    // Where the host writes and reads the payload: `data` itself, unless that is on a GPU. Touching managed memory
    // would move it to the host, so it counts as on the GPU.
    char *on_host;
    Gpu *gpu;

    bool is_on_gpu() const { return on_host != data; }
    // These copy from and to `on_host`.
    void upload() const {
        if (is_on_gpu()) {
            gpu->copy(data, on_host, committed);
        }
    }
    void download() const {
        if (is_on_gpu()) {
            gpu->copy(on_host, data, committed);
        }
    }
};

struct ReturnToPool {
    void operator()(PoolBlock *block) const {
        block->next_idle = *block->idle_list;
        *block->idle_list = block;
    }
};

using Buffer = std::unique_ptr<PoolBlock, ReturnToPool>;

// Blocks come in powers of two, and the one returned last is taken first, as it is the likeliest to be in cache.
class BufferPool {
public:
    explicit BufferPool(Machine &machine) : machine_(machine) {}
    BufferPool(const BufferPool &) = delete;
    BufferPool &operator=(const BufferPool &) = delete;
    ~BufferPool();

    // On a machine that offers no GPU, every kind of memory is plain.
    Buffer take(size_t bytes, Memory memory) {
        const int power = 64 - __builtin_clzll((bytes - (bytes > 0 ? 1 : 0)) | (smallest - 1));
        PoolBlock *&idle = idle_[static_cast<size_t>(memory)][power];
        if (idle == nullptr || idle->committed < bytes) {
            grow(idle, size_t{1} << std::min(power, 63), bytes, memory);
        }
        return Buffer(std::exchange(idle, idle->next_idle));
    }

    // Says that MPI may go on using the blocks, which are then never released.
    void abandon() { abandoned_ = true; }

private:
    static constexpr size_t smallest = 64;

    void grow(PoolBlock *&idle, size_t capacity, size_t bytes, Memory memory);

    Machine &machine_;
    std::array<std::array<PoolBlock *, 65>, 4> idle_{};
    std::deque<PoolBlock> blocks_;
    bool abandoned_ = false;
};

} // namespace motifdeck
