// Runs the launch's jobs, together and alone, as often as asked.
#pragma once

#include "machine.hpp"
#include "workload/launch.hpp"

namespace motifdeck {

struct TimedPass {
    Tallies tallies;
    int64_t rounds = 1;
};

// One rank's measurements. The lists have an entry for each repeat, and are empty where the rank did not run.
struct RankRecord {
    std::vector<TimedPass> together;
    std::vector<int64_t> alone_ns;
    int64_t verified_payload_bytes = 0;
    FileReport files;
    std::set<std::string> notes;
};

// Collective over the launch. Throws Error on the ranks that find a fault.
RankRecord run_passes(const Options &options, const Launch &launch, Machine &machine);

int64_t total_ns(const Tallies &tallies);

} // namespace motifdeck
