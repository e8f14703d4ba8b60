// Writes a column as a value that gives every number in it: a constant, an expression of the rank and the
// loop indices, or else a table.
#pragma once

#include "emit/nest.hpp"
#include "emit/rank_formulas.hpp"
#include "emit/tables.hpp"

namespace motifdeck::extract {

class Formulas {
public:
    Formulas(int64_t ranks, Nest &nest, Tables &tables) : ranks_(ranks), nest_(nest), tables_(tables) {}

    // The column is not empty, and is used at the nest's present place. `key` names its table.
    std::string text(const Column &column, Number sort, std::string_view key);
    std::string table(const Column &column, std::string_view key);

private:
    std::string by_rank(const std::vector<RankValue> &values, Number sort, std::string_view key);
    std::optional<std::string> advancing(const Column &column, Number sort, int64_t modulus, std::string_view key);
    std::optional<std::string> pairing(const Column &column);
    std::optional<std::string> by_iteration(const Column &column, Number sort);

    int64_t ranks_;
    Nest &nest_;
    Tables &tables_;
};

} // namespace motifdeck::extract
