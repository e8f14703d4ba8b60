// Works out the members of communicators. A file has only its own rank's arguments, so the calls that
// make groups and communicators are run again, on all ranks together. Each creation is taken as a split by colour and
// key: MPI_Comm_split(world, rank % 2, -rank) on 4 ranks waits for all four calls, and then makes {2, 0} and {3, 1}.
#pragma once

#include "importers/log.hpp"

#include <array>

namespace motifdeck::importers::dumpi {

// One such call.
struct CommCall {
    size_t function = 0;
    // Indices into RankLog::comms. `made` is none on a rank that is left out.
    int64_t comm = none;
    int64_t peer_comm = none;
    int64_t made = none;
    // The record's numbers and first array.
    std::array<int64_t, 5> numbers{};
    std::vector<int64_t> values;
    // The rank's place in `made`, if a later call shows it.
    int64_t shown_rank = none;
};

// Fills in each rank's `comms`, leaving unknown those that the steps do not decide.
void resolve_communicators(Log &log, const std::vector<std::vector<CommCall>> &steps);

} // namespace motifdeck::importers::dumpi
