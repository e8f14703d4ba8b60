#pragma once

#include "deck/syntax/deck.hpp"

namespace motifdeck {

std::string print_table(const Table &table);

} // namespace motifdeck
