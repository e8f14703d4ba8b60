// Nanoseconds from the cycle counter where it is invariant, as that is about twice as quick to read.
#pragma once

#include <chrono>
#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace motifdeck {

class Clock {
public:
    Clock() {
#ifdef __x86_64__
        unsigned unused = 0;
        unsigned features = 0;
        constexpr unsigned invariant_counter = 1U << 8U;
        if (__get_cpuid(0x80000007, &unused, &unused, &unused, &features) == 0 || (features & invariant_counter) == 0) {
            return;
        }
        constexpr int64_t calibration_ns = 2000000;
        const Reading first = reading();
        while (system_ns() - first.ns < calibration_ns) {
        }
        const Reading last = reading();
        origin_ = first.ticks;
        ns_per_tick_ = static_cast<double>(last.ns - first.ns) / static_cast<double>(last.ticks - first.ticks);
#endif
    }

    int64_t now_ns() const {
        return ns_per_tick_ > 0 ? static_cast<int64_t>(static_cast<double>(ticks() - origin_) * ns_per_tick_)
                                : system_ns();
    }

private:
    struct Reading {
        int64_t ticks;
        int64_t ns;
    };

    static int64_t system_ns() {
        return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    }

    static int64_t ticks() {
#ifdef __x86_64__
        return static_cast<int64_t>(__builtin_ia32_rdtsc());
#else
        return 0;
#endif
    }

    // Both clocks at one moment: the tightest of several tries, as any one may be interrupted.
    static Reading reading() {
        Reading best{};
        int64_t tightest = INT64_MAX;
        for (int attempt = 0; attempt < 16; ++attempt) {
            const int64_t before = ticks();
            const int64_t ns = system_ns();
            const int64_t width = ticks() - before;
            if (width < tightest) {
                tightest = width;
                best = {before + width / 2, ns};
            }
        }
        return best;
    }

    int64_t origin_ = 0;
    double ns_per_tick_ = 0;
};

} // namespace motifdeck
