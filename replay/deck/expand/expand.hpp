// The one meaning of a deck: a job as each rank's events.
#pragma once

#include "deck/events/source.hpp"
#include "deck/syntax/deck.hpp"

namespace motifdeck {

// Factors for one [PHASE], or for everything if `phase` is empty. `iterations` multiplies the
// outermost loops there.
struct Scale {
    std::string phase;
    double compute = 1;
    double bytes = 1;
    double iterations = 1;
};

struct ExpandOptions {
    // From --set: NAME or JOB.NAME, and its value. See check_options.
    std::vector<Arg> set;
    std::vector<Scale> scales;
    // For surveys before a run: leave out all but I/O and communicators, or (if not 0) run only about
    // this many iterations of a longer loop (loop_sample.hpp). The ranks' calls then need not match.
    bool only_io = false;
    int64_t loop_cap = 0;
};

// `ranks` is the job's size; it must be the job's own if that is fixed. Each event's `site` is its
// deck line. Streams start at once, and their memory does not grow with loop counts. Throws Error.
std::shared_ptr<Source> expand_job(std::shared_ptr<const Deck> deck, size_t job, int64_t ranks,
                                   const ExpandOptions &options = {});

// Refuses a --set or a phase that the deck does not have. Throws Error.
void check_options(const Deck &deck, const ExpandOptions &options);

// Refuses, in bounded time, a job that cannot run on this many ranks: values out of range, grids that
// do not fit, and operations that cannot match. It needs all of the job's tables. Throws Error.
void check_job(const std::shared_ptr<const Deck> &deck, size_t job, int64_t ranks, const ExpandOptions &options = {});

} // namespace motifdeck
