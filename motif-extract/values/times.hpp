// Writes the compute times of a default deck: few numbers, which keep each rank's total and the variation that
// makes ranks wait for each other.
#pragma once

#include "values/gaps.hpp"
#include "values/tables.hpp"

namespace motifdeck::extract {

struct TimeGoal {
    // What each rank's means must add up to.
    std::vector<double> totals_ns;
    bool with_noise = true;
};

// A value for each of the lines, which is empty where the time is too short to matter.
std::vector<std::string> write_times(const std::vector<const LineGaps *> &lines, const TimeGoal &goal, Tables &tables);

} // namespace motifdeck::extract
