// From a deck file on rank 0 to each rank's job.
#pragma once

#include "player/tally.hpp"
#include "together.hpp"
#include "workload/options.hpp"
#include "workload/plan.hpp"

namespace motifdeck {

struct Launch {
    OwnedComm comm;
    // Beyond rank 0, it has only the table rows that this rank uses.
    std::shared_ptr<const Deck> deck;
    // For each job.
    std::vector<Sections> sections;

    // none and null on a rank with no job.
    int64_t job = none;
    OwnedComm job_comm;

    // For a time limit: see can_stop_between_iterations.
    bool job_stops_between_iterations = false;

    // Only on rank 0.
    std::unique_ptr<const Workload> plan;
};

// For messages.
inline std::string rank_name(const Deck &deck, int64_t job, int64_t rank) {
    return "rank " + std::to_string(rank) + (deck.jobs.size() > 1 ? " of job " + deck.jobs[job].name : "");
}

// Collective over MPI_COMM_WORLD. Rank 0 reads, places and checks the deck. Throws SharedError.
Launch launch_deck(const Options &options, bool split_single_host);

} // namespace motifdeck
