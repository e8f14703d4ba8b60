#pragma once

#include "machine.hpp"

namespace motifdeck {

// One rank's progress, on cache lines of its own in memory that the host's ranks share.
struct alignas(128) Vitals {
    Pulse pulse;
    // In a long stretch of compute or the like.
    std::atomic<bool> working;
    std::atomic<int64_t> buffer_bytes;
    // Set on the host's first rank by whichever rank reports a fault.
    std::atomic<bool> failed;
    int64_t job;
    int64_t job_rank;
};

// How often the watchdog's thread looks. Ticks are counted, not timed, so that a launch that was suspended is not
// taken for a stalled one.
constexpr double tick_seconds = 0.1;

} // namespace motifdeck
