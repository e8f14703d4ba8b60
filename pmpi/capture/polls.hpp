// Tests and probes that find nothing. A run of them is one event, with their count and the time inside them.
//
// A poll can take less time than reading the clock does. Once a thread has made many in quick succession, only some are
// timed, and each stands for those since the last. The first that shows a pause puts an end to that.
#pragma once

#include "capture/call.hpp"

namespace motifdeck::pmpi {

__attribute__((always_inline)) inline int64_t poll_entry_ticks() {
    return this_thread.polls.untimed_left > 0 ? 0 : Clock::ticks();
}

void time_failed_poll(int64_t entry_ticks);

// It takes no lock.
__attribute__((always_inline)) inline void poll_failed(const Call &call) {
    Polls &polls = this_thread.polls;
    ++polls.count;
    polls.places |= call.caller.bit();
    if (--polls.untimed_left < 0) {
        time_failed_poll(call.entry_ticks);
    }
}

struct PollRun {
    int64_t count;
    int64_t start_ticks;
    int64_t end_ticks;
    int64_t inside_ticks;
    // Whether none of them came from the place of the call that follows.
    bool aside;
};

// Ends the thread's run of polls at `call`, and gives that an entry time if it has none.
PollRun take_polls(Call &call);

} // namespace motifdeck::pmpi
