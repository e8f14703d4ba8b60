// Writes a model as a job's statements.
#pragma once

#include "emit/times.hpp"
#include "model/model.hpp"

namespace motifdeck::extract {

// Times are left for `times` to fill in; without it, each is kept as it was.
std::vector<Statement> write_body(Model &model, Sizes &sizes, Times *times, Tables &tables);

// Moves statements that come several times into procedures, where that makes fewer of them. Values that differ between
// the places become parameters.
void make_procedures(std::vector<Statement> &body);

} // namespace motifdeck::extract
