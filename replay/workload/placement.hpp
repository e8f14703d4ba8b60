// Gives each job its ranks of the launch.
#pragma once

#include "deck/syntax/deck.hpp"

#include <set>

namespace motifdeck {

struct JobPlace {
    // Ranks of the launch, in the job's order.
    std::vector<int64_t> ranks;
    std::vector<int64_t> nodes;
    int64_t most_on_one_host = 0;
};

struct Placement {
    std::vector<JobPlace> jobs;
    int64_t ranks = 0;
    int64_t hosts = 0;
    int64_t nodes = 0;
    std::set<std::string> notes;
};

// To begin a sentence.
inline std::string job_title(const Deck &deck, size_t job) {
    return deck.jobs.size() == 1 ? "The deck" : "Job " + deck.jobs[job].name;
}

// Hosts are numbered in the order of their lowest ranks. Throws Error.
Placement place_jobs(const Deck &deck, const std::vector<std::string> &host_of_rank, bool split_single_host);

} // namespace motifdeck
