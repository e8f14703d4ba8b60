// Holds a deck's expansion against the run (the promises are in docs/converting.md).
#pragma once

#include "model/tape.hpp"

namespace motifdeck::extract {

// How the deck's calls and sizes fall short of the run's; empty if they do not. Times count only with `exact`.
std::string difference(const Tape &run, const Tape &deck, bool exact);

} // namespace motifdeck::extract
