// Events as rows of numbers, for pandas.
#pragma once

#include "deck/events/source.hpp"

#include <array>

namespace motifdeck::summary {

constexpr std::array event_columns = {"rank",        "thread", "op",      "site", "start_ns", "gap_ns",
                                      "duration_ns", "comm",   "to",      "tag",  "bytes",    "source",
                                      "recv_bytes",  "root",   "request", "file", "offset"};

// Appends at most `max_events` of the rank's events, with the job's ranks numbered from `first_rank`.
void append_event_rows(std::vector<int64_t> &rows, const Source &source, int64_t rank, int64_t first_rank,
                       int64_t max_events);

} // namespace motifdeck::summary
