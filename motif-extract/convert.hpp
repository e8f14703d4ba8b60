// Events to deck (docs/converting.md).
#pragma once

#include "deck/deck.hpp"
#include "deck/source.hpp"

namespace motifdeck::extract {

struct ConvertOptions {
    // Keep every size and every gap.
    bool exact = false;
    // See make_recogniser.
    std::vector<Statement> hints;
    // For the job, beside those that the run gives.
    std::vector<Arg> notes;
    std::string comment;
};

struct Conversion {
    std::string text;
    // After tidying, so that `omitted` has all that the deck leaves out.
    RunInfo run;
    int64_t events = 0;
    // Point-to-point traffic, and the part of it that is in motifs.
    int64_t messages = 0;
    int64_t bytes = 0;
    int64_t motif_messages = 0;
    int64_t motif_bytes = 0;
    // The motif lines in the deck, without their sizes and times.
    std::vector<Statement> shapes;
    // Each shorter form that failed its check, and why.
    std::vector<std::string> fallbacks;
};

// The deck has been expanded and compared with the tidied run. Throws Error.
Conversion convert(const std::shared_ptr<const Source> &run, const ConvertOptions &options, const Progress &progress);

} // namespace motifdeck::extract
