// A deck's jobs for the simulators that run them from the deck itself: SimGrid, and SST through an Ember motif.
//
// Both start one MPI world for all jobs, whose ranks are called seats here. The file `plan` (export/plan.py writes it)
// says which job's rank takes each seat:
//
//     compute FACTOR
//     job INDEX RANKS ENDLESS SEATS LINES "RULES"
//
// The deck has been printed afresh. LINES gives its statements their first line numbers, on which random draws depend.
#pragma once

#include "deck/events/source.hpp"

#include <unordered_map>

namespace motifdeck {

struct PlannedJob {
    int64_t index = 0;
    // A congestor repeats until the simulation ends.
    bool endless = false;
    // By rank, the storage servers' last.
    std::vector<int64_t> seats;
    std::shared_ptr<const Source> events;
};

// One rank's lowered events, with seats for peers.
class SeatedRank {
public:
    SeatedRank(const PlannedJob &job, int64_t rank) : job_(job), rank_(rank), stream_(job.events->events(rank)) {}

    const PlannedJob &job() const { return job_; }
    int64_t rank() const { return rank_; }
    const Event *next();
    // "end JOB RANK NS COMPUTE_NS", which predict/outputs.py reads.
    std::string end_line(int64_t ns) const;

private:
    const PlannedJob &job_;
    int64_t rank_;
    std::unique_ptr<EventStream> stream_;
    Event event_;
    int64_t compute_ns_ = 0;
};

class Plan {
public:
    // Reads the files `plan` and `deck` in the current folder. Throws Error.
    Plan();

    const std::vector<PlannedJob> &jobs() const { return jobs_; }
    // Null for an empty seat.
    std::unique_ptr<SeatedRank> rank_at(int64_t seat) const;

private:
    std::vector<PlannedJob> jobs_;
    // Places in `jobs_`, and ranks.
    std::unordered_map<int64_t, std::pair<size_t, int64_t>> taken_;
};

} // namespace motifdeck
