// One-sided calls as messages. Their target makes no call, so a first pass tells it what to post.
#pragma once

#include "deck/events/comms.hpp"
#include "lower/passes.hpp"
#include "lower/spool.hpp"

namespace motifdeck {

struct WindowEpoch {
    // Both are the same on every member. An epoch runs from one fence to the next.
    uint64_t id = 0;
    uint64_t epoch = 0;
    Comm comm;
};

// Follows one rank's windows through its events.
class WindowEpochs {
public:
    // Call with every one-sided event in order. Returns the window that it is on.
    const WindowEpoch &follow(const Event &event, const Comms &comms);

private:
    std::vector<WindowEpoch> slots_;
    std::unordered_map<uint64_t, uint64_t> made_on_comm_;
};

constexpr bool writes_to_target(Op op) { return op == Op::put || op == Op::accumulate || op == Op::get_accumulate; }
constexpr bool reads_from_target(Op op) { return op == Op::get || op == Op::get_accumulate; }

struct WindowAccess {
    uint64_t epoch;
    int64_t bytes;
    int32_t origin;
    Op op;
};

// Each rank's list of the accesses that have it as their target.
Spool<WindowAccess> survey_windows(const Source &source, const Progress &progress);

} // namespace motifdeck
