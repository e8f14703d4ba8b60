// Where an exchange's compute lies among its later calls. Times of 1, 1, 16 and 2 us have a mean of 5 us, which would
// misplace 11 us; as tenths of it they are 2 2 32 4.
#pragma once

#include "emit/tables.hpp"
#include "model/model.hpp"

namespace motifdeck::extract {

// Over all ranks and uses.
double misplaced_ns(const LaterTimes &later);
// A row for each rank.
std::vector<TableEntry> tenths_of(const LaterTimes &later);

} // namespace motifdeck::extract
