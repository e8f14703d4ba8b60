// A quick proof that a dry run would find nothing to put right, which reads each rank by itself.
//
// A rank's clock ticks between a call that blocks and its next message or collective, and restarts after each blocking
// collective of all ranks. If both ends of every message, and all members of every collective, read the same time, then
// the rank that is furthest behind waits only for calls that have been made, and so no rank waits for ever.
#pragma once

#include "team/team.hpp"

namespace motifdeck::extract {

// Takes a rank's events, on the thread of that number, and may stop before their end.
using RankReader = std::function<void(EventStream &events, int64_t rank, size_t thread)>;

// Also requires each pair's messages to match in order, with equal sizes. False proves nothing. If it is true,
// `read_along` has been given all the events of each of this process's ranks.
bool runs_in_lockstep(const Source &run, const RankReader &read_along, const Progress &progress, Team &team);

} // namespace motifdeck::extract
