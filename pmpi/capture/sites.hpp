// Labels call sites by the stack that leads to them, in a way that is the same on every rank.
#pragma once

#include "capture/call.hpp"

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
    // False if the caller is new, or is not the latest in its set.
    MOTIFDECK_INLINE static bool find_at_once(Caller caller, uint32_t &label) {
        const uint64_t key = key_of(caller);
        const uint64_t difference = set_of(key)[0].load(std::memory_order_relaxed) ^ key;
        label = static_cast<uint32_t>(difference);
        return difference <= label_mask;
    }
    // 0 if the caller is new.
    static uint32_t known_label(Caller caller);

    // Takes the loader's lock, so the recorder's must not be held.
    static Site learn(Caller caller);

private:
    static constexpr unsigned set_bits = 12;
    static constexpr uint64_t label_mask = (1U << 20U) - 1;

    // A cell holds a key with a label in its lowest bits. A call without a caller has the key and the label 0.
    static uint64_t key_of(Caller caller) {
        const auto frame = reinterpret_cast<uintptr_t>(caller.frame);
        return (reinterpret_cast<uintptr_t>(caller.address) ^ (frame << 32U | frame >> 32U)) * 0x9e3779b97f4a7c15U &
               ~label_mask;
    }
    static std::array<std::atomic<uint64_t>, 4> &set_of(uint64_t key) { return sets[key >> (64 - set_bits)]; }

    static inline std::array<std::array<std::atomic<uint64_t>, 4>, 1U << set_bits> sets{};
};

} // namespace motifdeck::pmpi
