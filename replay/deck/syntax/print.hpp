// A deck as text, in lines of at most 120 characters where its values allow.
#pragma once

#include "deck/syntax/deck.hpp"

namespace motifdeck {

std::string print_table(const Table &table);

} // namespace motifdeck
