// The recorder's clock: the cycle counter where it runs at a constant rate, or else CLOCK_MONOTONIC.
#pragma once

#include "trace/time_scale.hpp"

namespace motifdeck::pmpi {

class Clock {
public:
    // Never 0.
    __attribute__((always_inline)) static int64_t ticks() {
#if defined(__x86_64__)
        if (__builtin_expect(counts_cycles, 1)) {
            return static_cast<int64_t>(__builtin_ia32_rdtsc());
        }
#elif defined(__aarch64__)
        if (__builtin_expect(counts_cycles, 1)) {
            int64_t count = 0;
            __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
            return count;
        }
#endif
        return monotonic_ns();
    }
    static trace::TickRate rate() { return tick_rate; }
    static int64_t to_ns(uint64_t ticks) { return tick_rate.to_ns(ticks); }
    static int64_t to_ticks(uint64_t ns) { return tick_rate.to_ticks(ns); }
    // What one reading adds to an interval.
    static int64_t reading_ticks() { return cost_ticks; }

    // The rate is measured between these two calls, which MPI_Init lies between.
    static void begin_calibration();
    static void end_calibration();

    static int64_t monotonic_ns();

private:
    static inline bool counts_cycles = false;
    static inline trace::TickRate tick_rate;
    static inline int64_t cost_ticks = 0;
};

} // namespace motifdeck::pmpi
