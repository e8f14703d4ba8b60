// The recorder's clock: the cycle counter where it runs at a constant rate, or else CLOCK_MONOTONIC.
#pragma once

#include <cstdint>

namespace motifdeck::pmpi {

class Clock {
public:
    static int64_t ticks() {
#ifdef __x86_64__
        if (__builtin_expect(counts_cycles, 1)) {
            return static_cast<int64_t>(__builtin_ia32_rdtsc());
        }
#endif
        return monotonic_ns();
    }
    static int64_t to_ns(uint64_t ticks) {
        return static_cast<int64_t>(__uint128_t{ticks << 4U} * ns_per_2_60_ticks >> 64U);
    }
    // What one reading adds to an interval.
    static int64_t reading_ticks() { return cost_ticks; }

    // The rate is measured between these two calls, which MPI_Init lies between.
    static void begin_calibration();
    static void end_calibration();

private:
    static int64_t monotonic_ns();

    static inline bool counts_cycles = false;
    static inline uint64_t ns_per_2_60_ticks = uint64_t{1} << 60U;
    static inline int64_t cost_ticks = 0;
};

} // namespace motifdeck::pmpi
