// Finds what ranks do together: one sequence of steps, each a collective or an exchange, that all ranks follow.
//
// Every rank has a next burst. Matching their messages joins bursts into a closed set, which sends just what it
// receives; closed sets from the same call sites are one step, as the rows of a grid are. Steps in a row that together
// make one motif are then joined. What is in no step stays with its rank, in the gap before its next step.
//
//   rank 0   [irecv isend wait] write [allreduce]        steps:  exchange 0-1 2-3, allreduce
//   rank 1   [irecv isend wait]       [allreduce]        gaps:   rank 0's write, before the allreduce
//   rank 2   [irecv isend wait]       [allreduce]
//   rank 3   [irecv isend wait]       [allreduce]
#pragma once

#include "recognise/namer.hpp"

namespace motifdeck::extract {

// What steps that repeat have in common.
struct Form {
    Parts parts;
    // Where its sends or collectives are called from, in order of value.
    std::vector<uint32_t> sites;
    // Null for a collective, and for an exchange that no line gives back.
    const Name *name = nullptr;
    // The hints that give it back.
    std::vector<Id> hints;
    bool is_collective = false;
};

struct Step {
    Id form;
    // A hash of the sizes that it sends, and their sum.
    uint32_t sizes;
    double bytes;
    // Whether one of its ranks has calls of its own just before it.
    bool follows_gap;
    // Whether no message is on its way and no collective half done as it begins.
    bool is_clean;
};

struct Steps {
    std::deque<Form> forms;
    std::vector<Step> sequence;
    // By rank and entry: whether that burst is in a step.
    std::vector<std::vector<bool>> is_shared;

    // The form with these parts, which is added and named if it is new.
    Id form_of(Parts parts, const Tape &tape, Namer *namer);

private:
    Numbering numbers_;
};

// A line that another run of the program has, which is tried first.
struct StepHint {
    Proposal line;
    std::vector<uint32_t> sites;
};

// Without a namer, only collectives are steps.
Steps find_steps(const Tape &tape, Namer *namer, const std::vector<StepHint> &hints, const Progress &progress);

// The second half of find_steps: joins steps into motifs, and gives up those that are better kept as plain calls.
void join_steps(Steps &steps, const Tape &tape, Namer &namer);

} // namespace motifdeck::extract
