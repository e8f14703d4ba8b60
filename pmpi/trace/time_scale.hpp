// Times are kept on a grid that is even below a floor and logarithmic above it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace motifdeck::trace {

// 52 days.
constexpr int max_time_bits = 52;
constexpr int64_t max_time_ns = (int64_t{1} << max_time_bits) - 1;

class TimeScale {
public:
    // `step_bits(n)` is log2 of the grid's step for times from 2^n to 2^(n+1) ns.
    constexpr explicit TimeScale(int (*step_bits)(int)) {
        for (int octave = 0; octave < max_time_bits; ++octave) {
            octaves_[octave].shift = step_bits(octave);
            if (octave > 0) {
                const Octave &below = octaves_[octave - 1];
                const int64_t start = int64_t{1} << octave;
                octaves_[octave].base = below.base + static_cast<int32_t>((start >> below.shift) - //
                                                                          (start >> octaves_[octave].shift));
            }
        }
    }

    // Picks the grid point below or above `ns`, whichever keeps the series' sum nearer the truth.
    int32_t round(int64_t ns, int64_t &carry_ns) const {
        const Octave &octave = octaves_[63 - __builtin_clzll(ns | 1)];
        const int64_t step = int64_t{1} << octave.shift;
        const int64_t steps = (ns + std::min(std::max(carry_ns + (step >> 1), int64_t{0}), step - 1)) >> octave.shift;
        carry_ns += ns - (steps << octave.shift);
        return octave.base + static_cast<int32_t>(steps);
    }

    // The time of each code that round() gives.
    std::vector<int64_t> grid() const {
        std::vector<int64_t> times = {0};
        while (times.back() <= max_time_ns) {
            times.push_back(times.back() + (int64_t{1} << octaves_[63 - __builtin_clzll(times.back() | 1)].shift));
        }
        return times;
    }

private:
    struct Octave {
        int32_t shift = 0;
        int32_t base = 0;
    };
    std::array<Octave, max_time_bits> octaves_{};
};

// Gaps are replayed, and rounding the long ones coarsely would make balanced ranks wait for each other.
constexpr TimeScale gap_scale([](int octave) {
    return octave < 10 ? 7 : octave - (octave < 13 ? 2 : octave < 16 ? 3 : octave < 18 ? 4 : 5);
});
// Time inside calls is only ever added up.
constexpr TimeScale duration_scale([](int octave) {
    return octave < 10 ? 9 : octave - (octave < 18 ? 1 : octave < 20 ? 2 : 4);
});

} // namespace motifdeck::trace
