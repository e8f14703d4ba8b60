#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace motifdeck {

// Apart, so that the look-up below is inlined.
template <typename T, typename... Fill>
__attribute__((noinline)) void grow(std::vector<T> &items, size_t size, const Fill &...fill) {
    items.resize(size, fill...);
}

// The item for a slot, in a table that grows as slots appear.
template <typename T, typename... Fill>
inline T &grown_to(std::vector<T> &items, int64_t index, const Fill &...fill) {
    if (__builtin_expect(static_cast<size_t>(index) >= items.size(), 0)) {
        grow(items, index + 1, fill...);
    }
    return items[index];
}

// Hands out the lowest free number, as the event vocabulary asks of every source.
class SlotPool {
public:
    int64_t take() {
        while (first_open_ < used_.size() && used_[first_open_] == ~uint64_t{0}) {
            ++first_open_;
        }
        if (first_open_ == used_.size()) {
            used_.push_back(0);
        }
        const int bit = __builtin_ctzll(~used_[first_open_]);
        used_[first_open_] |= uint64_t{1} << bit;
        return static_cast<int64_t>(first_open_ * 64) + bit;
    }

    void release(int64_t slot) {
        const auto word = static_cast<size_t>(slot / 64);
        used_[word] &= ~(uint64_t{1} << (slot % 64));
        first_open_ = std::min(first_open_, word);
    }

private:
    std::vector<uint64_t> used_;
    size_t first_open_ = 0;
};

} // namespace motifdeck
