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

enum class Lockstep : uint8_t {
    // Each pair's messages also match in order, with equal sizes.
    proven,
    // Only that, and each communicator's collectives agree. Ranks meet in no other way, so a tape shows all their
    // waits.
    in_order,
    // This proves nothing.
    unproven,
    // Nor does this; and `read_along` may have been given only some of a rank's events.
    given_up,
};

// Collective.
Lockstep check_lockstep(const Source &run, const RankReader &read_along, const Progress &progress, Team &team);

} // namespace motifdeck::extract
