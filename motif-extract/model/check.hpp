// Holds a deck's expansion against the run (the promises are in docs/converting.md).
#pragma once

#include "model/tape.hpp"

namespace motifdeck::extract {

// Collective. Each process compares its own ranks as it expands them, with its ranks of `run`. The tape that the leader
// gets has only what `difference` and the critical path need. Times count only with `exact`. Throws Error.
Tape compared_tape(const Source &deck, const Tape &run, bool exact, const Progress &progress, Team &team);

// How the first rank that is wrong differs; or nothing.
std::string difference(const Tape &compared);

} // namespace motifdeck::extract
