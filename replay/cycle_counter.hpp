// The processor's cycle counter, which is about twice as quick to read as the system's clock. The recorder uses it too.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>

namespace motifdeck::cycles {

// The kernel lists the counter in this file only if it runs at a constant rate, and in step on all cores.
constexpr const char *clock_sources_path = "/sys/devices/system/clocksource/clocksource0/available_clocksource";

inline bool is_usable(const std::string &clock_sources) {
    const std::string words = " " + clock_sources;
    return words.find(" tsc ") != std::string::npos || words.find(" arch_sys_counter ") != std::string::npos;
}

inline int64_t monotonic_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Nanoseconds on other processors.
[[gnu::always_inline]] inline int64_t ticks() {
#if defined(__x86_64__)
    return static_cast<int64_t>(__builtin_ia32_rdtsc());
#elif defined(__aarch64__)
    int64_t count = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#else
    return monotonic_ns();
#endif
}

struct Instant {
    int64_t ticks = 0;
    int64_t ns = 0;
};

// Both clocks at one moment: the tightest of several tries, as any one may be interrupted.
inline Instant read_both() {
    Instant best;
    int64_t tightest = INT64_MAX;
    for (int attempt = 0; attempt < 16; ++attempt) {
        const int64_t before = ticks();
        const int64_t ns = monotonic_ns();
        const int64_t width = ticks() - before;
        if (width < tightest) {
            tightest = width;
            best = {before + width / 2, ns};
        }
    }
    return best;
}

// The same, once enough time has passed since `first` for the two to give the counter's rate.
inline Instant read_both_after(const Instant &first) {
    // A reading is good to some 20 ns, which is then 1 part in 100,000.
    constexpr int64_t least_ns = 2'000'000;
    while (monotonic_ns() - first.ns < least_ns) {
    }
    return read_both();
}

} // namespace motifdeck::cycles
