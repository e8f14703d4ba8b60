#include "capture/clock.hpp"

#include "trace/file.hpp"

#include <algorithm>
#include <ctime>

namespace motifdeck::pmpi {
namespace {

constexpr int64_t min_calibration_ns = 1'000'000;

struct Instant {
    int64_t ticks = 0;
    int64_t ns = 0;
};
Instant calibration_start;

// Both clocks at once: the tightest of a few tries, as any one may be interrupted.
Instant read_both() {
    Instant best;
    int64_t least = INT64_MAX;
    for (int tries = 0; tries < 8; ++tries) {
        const int64_t before = Clock::ticks();
        const int64_t ns = Clock::monotonic_ns();
        const int64_t spread = Clock::ticks() - before;
        if (spread < least) {
            least = spread;
            best = {before + spread / 2, ns};
        }
    }
    return best;
}

} // namespace

int64_t Clock::monotonic_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void Clock::begin_calibration() {
    // The kernel offers the counter only if it is invariant and in step on all cores.
    const std::string path = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    const std::string sources = trace::exists(path) ? " " + trace::File(path, O_RDONLY).read(4096) : "";
    counts_cycles =
        sources.find(" tsc ") != std::string::npos || sources.find(" arch_sys_counter ") != std::string::npos;
    calibration_start = read_both();
}

void Clock::end_calibration() {
    if (counts_cycles) {
        Instant end;
        do {
            end = read_both();
        } while (end.ns - calibration_start.ns < min_calibration_ns);
        tick_rate.ns_per_2_56_ticks = static_cast<uint64_t>(
            (static_cast<__int128>(end.ns - calibration_start.ns) << 56) / (end.ticks - calibration_start.ticks));
    }
    cost_ticks = INT64_MAX;
    constexpr int readings = 16;
    for (int tries = 0; tries < 8; ++tries) {
        const int64_t first = ticks();
        int64_t last = first;
        for (int reading = 0; reading < readings; ++reading) {
            last = std::max(last, ticks());
        }
        cost_ticks = std::min(cost_ticks, (last - first) / readings);
    }
}

} // namespace motifdeck::pmpi
