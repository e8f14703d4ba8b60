// Finds the shortest summary of a run's times and sizes that passes the check. Each try writes a whole deck, expands
// it, and compares its calls, sizes and critical paths with the run's. What is wrong decides the next try:
//
//   The paths are                                  The next deck has
//   too long, or too short                         less noise in its times, or more
//   too short on the slow network                  the compute of an exchange placed among its calls
//   too long with no noise                         the same
//   wrong only on the slow network                 every size
//   too short with any noise                       the longest pauses listed
//   wrong still                                    a table of times for one key, then two, four and so on
#pragma once

#include "emit/times.hpp"
#include "model/critical_path.hpp"

#include <future>

namespace motifdeck::extract {

// It runs on the leader, while the followers are in `serve_search`.
class DeckSearch {
public:
    static constexpr const char *other_path = "its critical path has another length";

    // `job` has all but the statements. With `has_path`, the run's own path is found meanwhile.
    DeckSearch(const Tape &run, Job job, bool has_path, const Progress &progress, Team &team);

    // Gives what is wrong with the best deck of this model. If nothing is, `text` is that deck.
    std::string fault_of(Model &model, bool exact);
    std::string text;

private:
    struct Draft;
    struct Verdict;

    bool is_right_with_pauses(Model &model, const Draft &plain);
    Verdict search_noise(const Draft &draft, size_t kept);
    Verdict try_placing_gaps(const Draft &draft, Times::Detail &detail);
    Verdict try_deck(const Draft &draft, const Times::Detail *detail);
    std::vector<double> set_paces(const Tape &expanded, Job &job, Tables &tables, Verdict &verdict) const;

    const Tape &run_;
    Job job_;
    const Progress &progress_;
    Team &team_;
    std::shared_future<CriticalPath> path_;
    int64_t calls_ = 0;
    double mean_compute_ns_ = 0;
    // Whether an earlier try was the better for it.
    bool places_gaps_ = false;
    // Whether noise has been searched for with this model.
    bool has_searched_ = false;
    // Whether the last try was too long even with no noise.
    bool needs_no_noise_ = false;
};

// Expands this process's ranks of each deck that the leader tries. Ends by throwing Dismissed.
[[noreturn]] void serve_search(const Tape &run, const Progress &progress, Team &team);

} // namespace motifdeck::extract
