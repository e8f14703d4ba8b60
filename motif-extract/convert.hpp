// Events to deck. docs/architecture.md follows one run through it.
#pragma once

#include "deck/syntax/deck.hpp"
#include "team/team.hpp"

namespace motifdeck::extract {

struct ConvertOptions {
    // Keep every size, every gap and the order of all calls.
    bool exact = false;
    bool io = true;
    // The stretch to keep, by the first rank's clock.
    int64_t from_ns = 0;
    int64_t to_ns = INT64_MAX;
    // For the job, beside those that the run gives.
    std::vector<Arg> notes;
    std::string comment;
};

struct Conversion {
    std::string text;
    // After tidying, so that `omitted` has all that the deck leaves out.
    RunInfo run;
    int64_t events = 0;
    // Point-to-point traffic, and the part of it that is in named motifs.
    int64_t messages = 0;
    int64_t bytes = 0;
    int64_t motif_messages = 0;
    int64_t motif_bytes = 0;
    // Each shorter form that failed its check, and why.
    std::vector<std::string> fallbacks;
};

// The deck has been expanded and compared with the tidied run. Collective. Throws Error, or in a follower Dismissed.
Conversion convert(const std::shared_ptr<const Source> &run, const ConvertOptions &options, const Progress &progress,
                   Team &team);

} // namespace motifdeck::extract
