// Writes a column as a value that gives every number in it: a constant, an expression of the rank and the
// loop indices, or else a table.
//
//   on rank r, in iterations 0 1 2      value
//   r+1 r+1 r+1, wrapping               (rank+1)%ranks          rank_formulas.hpp
//   100r 100r+500 100r+1000             100*rank+500*i          advancing
//   r^1 r^2 r^4                         xor(rank,2^i)           pairing
//   9 18 17                             pick(i,9,18,17)         by_iteration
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
