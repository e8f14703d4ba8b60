// Lays a graph out as a grid, whatever the numbers of its ranks. From a corner it walks straight along each axis, and
// then fills in each other place as the fourth corner of a square:
//
//   0 - 4 - 1      The axes from rank 0 are 0 4 1 and 0 2. Rank 5 is the neighbour of 4 and 2 that is not 0,
//   |   |   |      and then 3 is that of 1 and 5 that is not 4.
//   2 - 5 - 3
#include "recognise/grids.hpp"

#include <set>
#include <utility>

namespace motifdeck::extract {
namespace {

using Neighbors = std::vector<std::vector<int64_t>>;

// A neighbour of both `a` and `b` other than `corner`, or none.
int64_t across(const Neighbors &neighbors, int64_t corner, int64_t a, int64_t b) {
    for (const int64_t rank : neighbors[a]) {
        if (rank != corner && std::binary_search(neighbors[b].begin(), neighbors[b].end(), rank)) {
            return rank;
        }
    }
    return none;
}

std::vector<int64_t> straight_line(const Neighbors &neighbors, int64_t corner, int64_t first) {
    std::vector<int64_t> line = {corner, first};
    while (line.size() <= neighbors.size()) {
        const int64_t here = line.back();
        const int64_t before = line[line.size() - 2];
        const auto next = std::find_if(neighbors[here].begin(), neighbors[here].end(), [&](int64_t rank) {
            return rank != before && across(neighbors, here, rank, before) == none;
        });
        if (next == neighbors[here].end() || *next == corner) {
            break;
        }
        line.push_back(*next);
    }
    return line;
}

} // namespace

std::optional<Placement> embed_in_ring(const Neighbors &neighbors) {
    std::vector<int64_t> members = {0};
    for (int64_t before = none; neighbors[members.back()].size() == 2 && members.size() <= neighbors.size();) {
        const std::vector<int64_t> &sides = neighbors[members.back()];
        const int64_t next = sides[sides[0] == std::exchange(before, members.back()) ? 1 : 0];
        if (next == 0) {
            const auto length = static_cast<int64_t>(members.size());
            return members.size() == neighbors.size() ? std::optional(Placement({length}, members)) : std::nullopt;
        }
        members.push_back(next);
    }
    return std::nullopt;
}

std::optional<Placement> embed_in_grid(const Neighbors &neighbors) {
    const auto by_degree = [](const auto &a, const auto &b) { return a.size() < b.size(); };
    if (std::max_element(neighbors.begin(), neighbors.end(), by_degree)->size() > 2 * library::max_axes) {
        return std::nullopt;
    }
    const int64_t corner = std::min_element(neighbors.begin(), neighbors.end(), by_degree) - neighbors.begin();
    std::vector<std::vector<int64_t>> axes;
    std::vector<int64_t> extents;
    size_t places = 1;
    for (const int64_t first : neighbors[corner]) {
        // A periodic axis comes back from the other side.
        if (std::none_of(axes.begin(), axes.end(), [&](const auto &axis) { return axis.back() == first; })) {
            extents.push_back(static_cast<int64_t>(axes.emplace_back(straight_line(neighbors, corner, first)).size()));
            places = std::min(places * axes.back().size(), neighbors.size() + 1);
        }
    }
    if (axes.empty() || places != neighbors.size()) {
        return std::nullopt;
    }
    const Grid grid(extents);
    std::vector<int64_t> members = {corner};
    for (int64_t place = 1; place < static_cast<int64_t>(places); ++place) {
        std::vector<size_t> moved;
        for (size_t axis = 0; axis < grid.axes(); ++axis) {
            if (grid.coordinate(place, axis) > 0) {
                moved.push_back(axis);
            }
        }
        const int64_t a = grid.strides[moved[0]];
        const int64_t b = grid.strides[moved.back()];
        members.push_back(moved.size() == 1
                              ? axes[moved[0]][grid.coordinate(place, moved[0])]
                              : across(neighbors, members[place - a - b], members[place - a], members[place - b]));
        if (members.back() == none) {
            return std::nullopt;
        }
    }
    return std::set(members.begin(), members.end()).size() == places ? std::optional(Placement(extents, members))
                                                                     : std::nullopt;
}

} // namespace motifdeck::extract
