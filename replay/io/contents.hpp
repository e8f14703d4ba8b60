// What the replay's files hold: noise that no file system can compress, and that follows from file and offset alone.
#pragma once

#include "deck/base/random.hpp"

#include <cstring>
#include <vector>

namespace motifdeck::io {

class Contents {
public:
    // The `bytes` bytes from `offset` in the files with this salt. They stay valid for as long as this object.
    const char *at(uint64_t salt, int64_t offset, int64_t bytes) {
        reserve(bytes);
        return pools_.back().data() + (salt % period_bytes + static_cast<uint64_t>(offset)) % period_bytes;
    }

    void reserve(int64_t bytes) {
        const size_t needed = period_bytes + static_cast<size_t>(bytes);
        if (!pools_.empty() && pools_.back().size() >= needed) {
            return;
        }
        // A non-blocking write may still be using the old pool.
        const size_t spare = pools_.empty() ? 0 : pools_.back().size() - period_bytes;
        std::vector<char> &pool = pools_.emplace_back(needed + spare + sizeof(uint64_t));
        for (size_t done = 0; done < period_bytes; done += sizeof(uint64_t)) {
            const uint64_t noise = mix(1, done);
            std::memcpy(&pool[done], &noise, sizeof noise);
        }
        for (size_t done = period_bytes; done < pool.size(); done += period_bytes) {
            std::memcpy(&pool[done], pool.data(), std::min(period_bytes, pool.size() - done));
        }
    }

private:
    // Longer than a compressor's window, and odd, so that no two aligned blocks are the same.
    static constexpr size_t period_bytes = (size_t{1} << 23U) + 4099;

    std::vector<std::vector<char>> pools_;
};

} // namespace motifdeck::io
