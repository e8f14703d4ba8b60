// The ways of finding loops. Each rewrites all the sequences of one block together, so that ranks and
// iterations which do the same thing get the same loops.
#pragma once

#include "structure/terms.hpp"

namespace motifdeck::extract {

// Keeps decks within the language's limit on nested blocks.
constexpr int deepest_loop = 10;

enum class Likeness : uint8_t {
    same_sites,
    // Calls of one kind, wherever they come from.
    same_kinds,
    // The same, but not for iterations long enough to be phases of the program.
    same_kinds_if_short,
};

// Repeats, innermost first. Iterations may differ in the counts of their inner loops.
void fold_repeats(Terms &terms, std::vector<Sequence> &sequences, Likeness likeness);

// Joins the pieces of a loop that periodic extras, such as output every 50th step, have cut up.
void join_steps(Terms &terms, std::vector<Sequence> &sequences);

// Loops whose iterations only resemble each other, cut at a term that comes once in each.
// `are_ranks` says that the sequences are whole ranks, and not the iterations of a loop.
void fold_at_anchors(Terms &terms, std::vector<Sequence> &sequences, bool are_ranks);

} // namespace motifdeck::extract
