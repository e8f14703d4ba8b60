#pragma once

#include "deck/source.hpp"
#include "read/rank_file.hpp"

#include <unordered_map>

namespace motifdeck::trace {

// The job's file numbers, by the key of their path.
using FileNumbers = std::unordered_map<int64_t, int64_t>;

// One rank's calls as events: with ranks of the job, and lowest-free slots for the recorder's ids.
std::unique_ptr<EventStream> rank_events(const RankFile &file, const FileNumbers &files);

} // namespace motifdeck::trace
