#include "capture/polls.hpp"

#include <utility>

namespace motifdeck::pmpi {
namespace {

// Two readings of the clock take about 26 ns, which is 5% of this.
constexpr int64_t quick_period_ns = 500;
// A program that tests each of 26 neighbours' requests between pieces of work is timed in full.
constexpr int32_t least_streak = 32;
// Odd, so that a loop over a few places is sampled at all of them.
constexpr int32_t most_polls_a_sample = 61;

} // namespace

void time_failed_poll(int64_t entry_ticks) {
    const int64_t exit_ticks = Clock::ticks();
    entry_ticks = entry_ticks != 0 ? entry_ticks : exit_ticks;
    Polls &polls = this_thread.polls;
    const int64_t untimed = polls.count - std::exchange(polls.timed_count, polls.count) - 1;
    const int64_t measured = std::max<int64_t>(exit_ticks - entry_ticks, 0);
    polls.untimed_left = 0;
    polls.inside_ticks += measured + Clock::reading_ticks();
    if (polls.count == 1) {
        polls.first_entry_ticks = entry_ticks;
        this_thread.caught_up = false;
    } else {
        const int64_t between = std::max<int64_t>(entry_ticks - polls.last_exit_ticks, 0);
        polls.each_ticks = std::max<int64_t>(measured - Clock::reading_ticks(), 0);
        polls.inside_ticks += std::min(untimed * polls.each_ticks, between);
        polls.period_ticks = (between + measured) / (untimed + 1);
        const bool quick = Clock::to_ns(polls.period_ticks) < quick_period_ns;
        polls.streak = quick ? std::min<int32_t>(polls.streak + untimed + 1, 1 << 20) : 0;
        if (polls.streak >= least_streak) {
            polls.untimed_left = std::min(polls.streak / 4, most_polls_a_sample - 1);
        }
    }
    polls.last_exit_ticks = exit_ticks;
}

PollRun take_polls(Call &call) {
    Polls &polls = this_thread.polls;
    const int64_t untimed = polls.count - polls.timed_count;
    const int64_t latest = call.entry_ticks != 0 ? call.entry_ticks : Clock::ticks();
    const PollRun run = {
        polls.count,
        polls.first_entry_ticks - Clock::reading_ticks(),
        std::max(polls.last_exit_ticks, std::min(polls.last_exit_ticks + untimed * polls.period_ticks, latest)),
        polls.inside_ticks + untimed * polls.each_ticks,
        (polls.places & call.caller.bit()) == 0,
    };
    call.entry_ticks = call.entry_ticks != 0 ? call.entry_ticks : run.end_ticks;
    const int32_t streak = polls.streak;
    polls = {};
    polls.streak = streak;
    return run;
}

} // namespace motifdeck::pmpi
