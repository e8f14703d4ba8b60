// Writes the members of new communicators.
//
// Each call's group goes to the first line on which none of its ranks is taken. On 4 ranks, {0 1} {2 3} {0 2} {1 3}
// make two lines, `grid=2,2 along=0` and `along=1`; groups that are no lines of a grid are listed, as in
// `members=0,3|1-2`.
#pragma once

#include "model/column.hpp"

namespace motifdeck::extract {

// Groups with no rank in common, which one line can make.
struct GroupLine {
    // `members` and `remote`, or `grid` and `along`.
    std::vector<Arg> args;
    // 1 for the calls that are this line's.
    Column calls;
};

// The columns hold each call's members and remote group, as indices into `lists`.
std::vector<GroupLine> group_lines(const Column &members, const Column &remotes,
                                   const std::vector<std::vector<int64_t>> &lists, int64_t ranks, SeriesPool &pool);

} // namespace motifdeck::extract
