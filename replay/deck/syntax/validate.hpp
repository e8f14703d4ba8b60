// Checks a parsed deck's names, keys and values, in every branch and before any rank count is known.
#pragma once

#include "deck/syntax/deck.hpp"

namespace motifdeck {

// Checks every name, key and value's form, in all branches and for any number of ranks. Throws Error.
void validate_deck(const Deck &deck);

} // namespace motifdeck
