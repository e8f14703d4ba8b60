// Times are kept on a grid that is even below a floor and logarithmic above it. A time's code is its place there:
//
//   gap_scale   ns    0  256  512  768  1024  1536  2048  3072  4096  5120 ...
//               code  0   1    2    3     4     5     6     7     8     9
//
// Three gaps of 1,200 ns get the codes 4, 5 and 4 (3,584 ns), as each rounding carries its error on to the next.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace motifdeck::trace {

// 52 days.
constexpr int max_time_bits = 52;
constexpr int64_t max_time_ns = (int64_t{1} << max_time_bits) - 1;

// A clock's rate. The default is that of a clock that counts nanoseconds.
struct TickRate {
    uint64_t ns_per_2_56_ticks = uint64_t{1} << 56U;

    int64_t to_ns(uint64_t ticks) const {
        return static_cast<int64_t>(__uint128_t{ticks << 8U} * ns_per_2_56_ticks >> 64U);
    }
    int64_t to_ticks(uint64_t ns) const { return static_cast<int64_t>((__uint128_t{ns} << 56U) / ns_per_2_56_ticks); }
};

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

// Below this both grids are even.
constexpr int64_t short_time_ns = 1024;
constexpr int short_gap_bits = 8;
constexpr int short_duration_bits = 10;

// Gaps are replayed, and rounding the long ones coarsely would make balanced ranks wait for each other.
constexpr TimeScale gap_scale([](int octave) {
    return octave < 10 ? short_gap_bits
                       : octave - (octave < 12   ? 1
                                   : octave < 14 ? 2
                                   : octave < 17 ? 3
                                   : octave < 20 ? 4
                                                 : 5);
});
// Time inside calls is only ever added up.
constexpr TimeScale duration_scale([](int octave) {
    return octave < 10 ? short_duration_bits : octave - (octave < 17 ? 0 : octave < 20 ? 1 : 3);
});

// A call's two codes: the gap's in the high half, and the duration's in the low half.
using Codes = uint32_t;
constexpr Codes pair_codes(uint32_t gap, uint32_t duration) { return (gap << 16U) + duration; }

// Follows the median of one pattern's codes, so that a call's times usually fit in one byte: their
// differences from the median, in four bits each. A call often serves two directions in turn, so
// its odd and its even occurrences have a median each. With medians of 8 and 2, codes of 9 and 1 give
// the byte 0x97, and move the medians to 9 and 1.
class TimeModel {
public:
    // The byte of a call that lies too far from the median.
    static constexpr uint8_t outlier = 0;

    Codes median() const { return medians_[0] & ~strayed; }

    uint8_t byte_for(Codes codes) const {
        const Codes differences = codes - median() + middle;
        return (differences & ~pair_codes(15, 15)) != 0 ? outlier
                                                        : static_cast<uint8_t>(differences >> 12U | differences);
    }
    Codes codes_for(uint8_t byte) const { return median() + pair_codes(byte >> 4U, byte & 15U) - middle; }

    void follow(uint8_t byte) { medians_ = {medians_[1], median() + moves[byte]}; }
    // One outlier is an interruption; two in a row are a change.
    void follow_outlier(Codes codes) {
        medians_ = {medians_[1], (medians_[0] & strayed) != 0 ? codes : medians_[0] | strayed};
    }

private:
    static constexpr Codes middle = pair_codes(8, 8);
    static constexpr Codes strayed = 1U << 31U;
    static constexpr std::array<Codes, 256> moves = [] {
        const auto sign = [](uint32_t half) { return half > 8 ? 1U : half < 8 ? ~0U : 0U; };
        std::array<Codes, 256> table{};
        for (uint32_t byte = 0; byte < table.size(); ++byte) {
            table[byte] = pair_codes(sign(byte >> 4U), sign(byte & 15U));
        }
        return table;
    }();

    // This occurrence's, then the next one's.
    std::array<Codes, 2> medians_ = {strayed, strayed};
};

} // namespace motifdeck::trace
