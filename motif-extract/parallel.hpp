// Work on each rank, shared among a few threads.
#pragma once

#include "deck/source.hpp"

namespace motifdeck::extract {

// Conversions often run on a login node, which others need too.
constexpr size_t most_threads = 4;

// Calls work(rank, thread) for each rank, starting them in order, until one throws. Only the caller's thread reports.
void each_rank(int64_t ranks, bool in_parallel, const std::string &stage, const Progress &progress,
               const std::function<void(int64_t, size_t)> &work);

} // namespace motifdeck::extract
