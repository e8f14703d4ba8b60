// Runs the launch's jobs, together and alone, as often as asked.
#pragma once

#include "machine.hpp"
#include "workload/launch.hpp"

namespace motifdeck {

struct TimedPass {
    Tallies tallies;
    int64_t rounds = 1;
    // On all ranks alike: the time limit ended some job part-way.
    bool cut = false;
};

// How much of what the options ask for was run; less only under a time limit. The same on all ranks.
struct Extent {
    int64_t warmup = 0;
    int64_t repeats = 0;
    bool alone = false;
    bool verified = false;
    bool partial = false;
    // The only timed pass was ended part-way.
    bool cut = false;
};

// One rank's measurements. The lists have an entry for each repeat, and are empty where the rank did not run.
struct RankRecord {
    std::vector<TimedPass> together;
    std::vector<int64_t> alone_ns;
    Extent extent;
    GpuReport gpu;
    int64_t verified_payload_bytes = 0;
    FileReport files;
    std::set<std::string> notes;
};

// Collective over the launch. A time limit counts from `start_ns`. Throws Error on the ranks that find a fault.
RankRecord run_passes(const Options &options, const Launch &launch, Machine &machine, int64_t start_ns);

int64_t total_ns(const Tallies &tallies);

} // namespace motifdeck
