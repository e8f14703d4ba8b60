#pragma once

#include "deck/source.hpp"

namespace motifdeck::trace {

struct Trace {
    std::shared_ptr<Source> source;
    // Whether each call has its site's mean time in place of its own.
    bool summary_timing = false;
    std::vector<int64_t> unfinished_ranks;
};

// Checks every file of the trace in `folder`, which has files for these ranks, in order. Throws Error.
Trace open_trace(const std::string &folder, const std::vector<int64_t> &ranks);

} // namespace motifdeck::trace
