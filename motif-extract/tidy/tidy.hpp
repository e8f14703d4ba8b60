// Turns a run as recorded into a run that can be replayed anywhere.
#pragma once

#include "model/tape_writer.hpp"

namespace motifdeck::extract {

// The events that a deck of this run must give back:
// - one thread to a rank, with no failed polls and no compute event but a last one;
// - cut back until every message, collective and request is complete (`omitted` counts the rest);
// - loops of waits whose order varies put in the order of posting;
// - sends that relied on MPI's buffering marked as detached;
// - tags and files renumbered, keeping every match, to a few small numbers that repeat with the loops.
// Wait lists are sorted. See canonical_tags for the tags.
//
// Most runs need nothing put right that only other ranks could show. So `tape`, if given, reads the ranks while they
// are matched, and is left with those that came out as the result has them.
std::shared_ptr<Source> tidy(const std::shared_ptr<const Source> &run, bool exact, const Progress &progress, Team &team,
                             TapeMaker *tape = nullptr);

} // namespace motifdeck::extract
