// Grids of ranks, and directions on them.
#pragma once

#include "deck/events/event.hpp"
#include "deck/motifs/families.hpp"

#include <array>

namespace motifdeck::library {

constexpr size_t max_axes = axis_letters.size();

// The steps along each axis, from -99 to 99.
using Direction = std::array<int8_t, max_axes>;

Direction reversed(Direction direction);
// The lowest axis that the direction crosses.
size_t leading_axis(const Direction &direction);
// One bit for each axis that it crosses.
unsigned crossed_axes(const Direction &direction);
// Its place in a list of sizes: x, y, z, xy, xz, yz, xyz on three axes.
size_t size_class(const Direction &direction, size_t axes);
// Every direction that crosses at most `most` axes. Faces go axis by axis; with diagonals, the first
// axis of `order` changes fastest. `first` is the step (-1 or 1) that comes first.
std::vector<Direction> directions_in_order(const std::vector<size_t> &order, size_t most, int first);
// As in a deck: 4,3,2.
std::string listed(const std::vector<int64_t> &numbers);
// As in a deck: -x,+x,-x+y.
std::string directions_text(const std::vector<Direction> &directions);

// Places are numbered with the first axis varying fastest, unless `strides` is set otherwise.
struct Grid {
    Grid() = default;
    explicit Grid(std::vector<int64_t> sizes);

    std::vector<int64_t> extents;
    std::vector<int64_t> strides;
    // One bit for each axis that wraps around.
    unsigned periodic = 0;

    size_t axes() const { return extents.size(); }
    int64_t coordinate(int64_t place, size_t axis) const { return place / strides[axis] % extents[axis]; }
    // None beyond an open edge.
    int64_t neighbor(int64_t place, const Direction &direction) const;
    // Whether the direction and its reverse lead to the same other place.
    bool twin(const Direction &direction) const;
};

// A line's grid, and where this rank is on it.
struct PlacedGrid : Grid {
    // Empty if the places are the job's ranks.
    RankSet members;
    // None if the rank is not a member.
    int64_t place = none;

    // As a value in a plain operation; empty for none.
    std::string rank_at(int64_t other) const;
    // This rank's share of `cells` along an axis. The first ranks take the remainder.
    int64_t share(int64_t cells, size_t axis) const;
};

// The key `grid`, which must hold `ranks` ranks.
Grid read_extents(const MotifCall &call, int64_t ranks);
// grid, fastest, members and order, with this default for the first.
std::vector<MotifKey> grid_keys(std::string_view fallback);
PlacedGrid read_grid(const MotifCall &call);
// The axes as the key lists them.
std::vector<size_t> read_axis_order(const MotifCall &call, std::string_view key, size_t axes);
std::vector<Direction> read_directions(const MotifCall &call, std::string_view key, size_t axes);

// cells, and x, y and z as far as there are axes.
std::vector<MotifKey> cell_keys(size_t axes);
// The domain's cells along `axes` axes, or nothing if the line gives none. Each rank must get a cell.
std::vector<int64_t> read_cells(const MotifCall &call, size_t axes, const Grid &grid);

} // namespace motifdeck::library
