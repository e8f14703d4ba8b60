// Writes when a branch is taken: on which ranks, and in which iterations.
//
// The iterations are covered greedily by a few evenly spaced stretches, of those that take the branch or of those that
// do not, whichever is shorter to write. What no such stretches cover gets a table.
//
//   0 0 0 1 0 0 0 1 0 0 0 1      [EVERY] 4
//   1 0 0 0 0 0 0 0 0 0 0 0      i==0
//   1 0 0 1 0 0 1 0 0 1 0 0 0 0  i%3==0&&i<10
#pragma once

#include "emit/formulas.hpp"

namespace motifdeck::extract {

// Gives statements that run `taken` where the column is not 0, and `otherwise` where it is.
std::vector<Statement> write_branch(const Column &column, std::vector<Statement> taken,
                                    std::vector<Statement> otherwise, Nest &nest, Formulas &formulas);

} // namespace motifdeck::extract
