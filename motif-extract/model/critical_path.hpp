// How long a run would take on two imagined networks. It tells whether a deck makes ranks wait as the run did.
//
// On the ideal network only compute takes time. The slow one has one link out of each rank, which messages that are
// posted together share. A collective holds its members until the last has come, and then takes log2(members) hops.
// File calls take no time. Where the machine chose the order of a burst, its compute comes first and its messages
// after.
#pragma once

#include "model/tape.hpp"

namespace motifdeck::extract {

// About gigabit Ethernet: a hundred times slower than a cluster's network, so that traffic decides the time.
constexpr double slow_latency_ns = 50'000;
constexpr double slow_ns_per_byte = 10;

struct CriticalPath {
    double ideal_ns = 0;
    double slow_ns = 0;
    // Whether every receive met a send of its size.
    bool is_matched = true;
};

// `paces`, unless empty, has a factor for each rank's compute.
CriticalPath critical_path(const Tape &tape, const std::vector<double> &paces, const Progress &progress);

} // namespace motifdeck::extract
