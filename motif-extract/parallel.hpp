// Work on each rank, shared among threads.
#pragma once

#include "deck/source.hpp"

namespace motifdeck::extract {

// As many as the cores that this process may use.
size_t thread_count();

// Calls work(rank, thread) for each rank, starting them in order, until one throws. Only the caller's thread reports.
void each_rank(int64_t ranks, bool in_parallel, const std::string &stage, const Progress &progress,
               const std::function<void(int64_t, size_t)> &work);

} // namespace motifdeck::extract
