// Labels call sites by the stack that leads to them, in a way that is the same on every rank.
#pragma once

#include "record/call.hpp"

#include <array>

namespace motifdeck::pmpi {

struct Site {
    // Never 0.
    uint32_t label;
    // The program's innermost frame, as "file+0xoffset".
    std::array<char, 128> name;
};

// Unwinds once for each pair of return address and frame. Threads share it without a lock.
class Sites {
public:
    // 0 if the caller is new.
    static uint32_t known_label(Caller caller) {
        const uint64_t key = key_of(caller);
        for (const std::atomic<uint64_t> &cell : sets[key >> (64 - set_bits)]) {
            const uint64_t content = cell.load(std::memory_order_relaxed);
            if (content >> label_bits == (key & key_mask)) {
                return content & label_mask;
            }
        }
        return 0;
    }

    // Takes the loader's lock, so the recorder's must not be held.
    static Site learn(Caller caller);

private:
    static constexpr unsigned label_bits = 20;
    static constexpr unsigned set_bits = 12;
    static constexpr uint64_t label_mask = (1U << label_bits) - 1;
    static constexpr uint64_t key_mask = ~uint64_t{0} >> label_bits;

    static uint64_t key_of(Caller caller) {
        return (reinterpret_cast<uintptr_t>(caller.address) * 0xff51afd7ed558ccdU +
                reinterpret_cast<uintptr_t>(caller.frame) * 0x9e3779b97f4a7c15U);
    }

    static inline std::array<std::array<std::atomic<uint64_t>, 4>, 1U << set_bits> sets{};
};

} // namespace motifdeck::pmpi
