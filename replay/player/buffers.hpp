// Payload memory. Every transfer in flight has a buffer of its own, and all motifs draw on the same pools.
#pragma once

#include "machine.hpp"

#include <array>
#include <deque>

namespace motifdeck {

struct PoolBlock {
    char *data;
    size_t capacity;
    size_t committed;
    PoolBlock **idle_list;
    PoolBlock *next_idle;
};

struct ReturnToPool {
    void operator()(PoolBlock *block) const {
        block->next_idle = *block->idle_list;
        *block->idle_list = block;
    }
};

using Buffer = std::unique_ptr<PoolBlock, ReturnToPool>;

// Payloads up to this size stay in a buffer that their user keeps, as going to the pool would be a good part of the
// call.
constexpr int64_t small_bytes = 256;

// Blocks come in powers of two, and the one returned last is taken first, as it is the likeliest to be in cache.
class BufferPool {
public:
    explicit BufferPool(Machine &machine) : machine_(machine) {}
    BufferPool(const BufferPool &) = delete;
    BufferPool &operator=(const BufferPool &) = delete;
    ~BufferPool() {
        // After a fault, MPI may still be writing to the blocks.
        if (std::uncaught_exceptions() > 0) {
            return;
        }
        for (const PoolBlock &block : blocks_) {
            machine_.release(block.data, block.capacity);
        }
    }

    Buffer take(size_t bytes) {
        const int power = 64 - __builtin_clzll((bytes - (bytes > 0 ? 1 : 0)) | (smallest - 1));
        PoolBlock *block = idle_[power];
        if (block == nullptr || block->committed < bytes) {
            block = grow(power, bytes);
        }
        idle_[power] = block->next_idle;
        return Buffer(block);
    }

private:
    static constexpr size_t smallest = 64;

    [[gnu::noinline]] PoolBlock *grow(int power, size_t bytes) {
        if (idle_[power] == nullptr) {
            const size_t capacity = size_t{1} << std::min(power, 63);
            idle_[power] =
                &blocks_.emplace_back(PoolBlock{machine_.allocate(capacity), capacity, 0, &idle_[power], nullptr});
        }
        PoolBlock *block = idle_[power];
        machine_.commit(block->data + block->committed, bytes - block->committed);
        block->committed = bytes;
        return block;
    }

    Machine &machine_;
    std::array<PoolBlock *, 65> idle_{};
    std::deque<PoolBlock> blocks_;
};

} // namespace motifdeck
