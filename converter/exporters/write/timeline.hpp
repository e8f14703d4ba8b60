// A deck has no waiting in it, but a viewer must not show a message arrive before it is sent.
#pragma once

#include "deck/events/source.hpp"
#include "lower/spool.hpp"

namespace motifdeck {

// When each event of a lowered run ends, in ns, on a network without contention. Throws Error on deadlock.
Spool<int64_t> end_times(const Source &source, double latency_ns, double bytes_per_ns, const Progress &progress);
// When the last of them ends.
int64_t ideal_time(const Source &source, double latency_ns, double bytes_per_ns, const Progress &progress);

} // namespace motifdeck
