// Writes when a branch is taken: on which ranks, and in which iterations.
#pragma once

#include "emit/formulas.hpp"

namespace motifdeck::extract {

// Gives statements that run `taken` where the column is not 0, and `otherwise` where it is.
std::vector<Statement> write_branch(const Column &column, std::vector<Statement> taken,
                                    std::vector<Statement> otherwise, Nest &nest, Formulas &formulas);

} // namespace motifdeck::extract
