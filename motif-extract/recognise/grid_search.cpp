#include "recognise/grid_search.hpp"

#include <algorithm>

namespace motifdeck::extract::recognise {

using library::crossed_axes;
using library::Direction;
using library::Grid;

bool lists(const Directions &directions, const Direction &direction) {
    return std::find(directions.begin(), directions.end(), direction) != directions.end();
}

bool is_face(const Direction &direction) { return __builtin_popcount(crossed_axes(direction)) == 1; }

bool two_sided(const Directions &directions) {
    return std::all_of(directions.begin(), directions.end(),
                       [&](const Direction &one) { return lists(directions, library::reversed(one)); });
}

bool regular(const Directions &directions) {
    std::map<unsigned, int> counts;
    Direction side{};
    bool one_sided = true;
    for (const Direction &direction : directions) {
        ++counts[crossed_axes(direction)];
        for (size_t axis = 0; axis < side.size(); ++axis) {
            one_sided = one_sided && side[axis] * direction[axis] >= 0;
            side[axis] = direction[axis] != 0 ? direction[axis] : side[axis];
        }
    }
    return std::all_of(counts.begin(), counts.end(), [&](const auto &entry) {
        bool faces = true;
        for (unsigned axis = 1; axis <= entry.first; axis *= 2) {
            faces = faces && ((entry.first & axis) == 0 || counts.count(axis) != 0);
        }
        return faces && (one_sided || entry.second == 1 << __builtin_popcount(entry.first));
    });
}

std::string axes_text(const std::vector<size_t> &order) {
    std::string text;
    for (const size_t axis : order) {
        text += axis_letters[axis];
    }
    return text;
}

bool GridGuess::suits(const Directions &directions) const {
    const Grid &grid = probe.grid();
    unsigned idle = (1U << grid.axes()) - 1;
    for (const Direction &direction : directions) {
        idle &= ~crossed_axes(direction);
    }
    bool plainest = (idle & grid.periodic) == 0 && (idle & idle >> 1U) == 0;
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        plainest = plainest && (grid.extents[axis] > 1 || (idle >> axis & 1U) == 0);
    }
    return !directions.empty() && (usual || plainest);
}

Proposal GridGuess::proposal(const char *name, int64_t events) const {
    const Grid &grid = probe.grid();
    Statement line = motif_line(name).with("grid", listed(grid.extents));
    if (!members.empty()) {
        line.with("members", members);
    }
    return {{line, {}}, events, {on_grid, usual ? 0 : 1, static_cast<int64_t>(grid.axes())}, grid};
}

} // namespace motifdeck::extract::recognise
