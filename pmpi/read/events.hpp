// Turns a rank's records into events: the recorder's ids become slots, and peers become ranks of the job.
#pragma once

#include "read/index.hpp"

namespace motifdeck::trace {

// One rank's calls as events: with ranks of the job, and lowest-free slots for the recorder's ids.
// All ranks of a large communicator are given the same list of its members, at the same address.
std::unique_ptr<EventStream> rank_events(const TraceIndex &index, const RankTrace &rank);

} // namespace motifdeck::trace
