// Finds the grid of ranks on which messages go to neighbours.
//
// An axis of two ranks hides the direction and often the periodicity, and one of a single rank shows only if ranks send
// to themselves. On 2x2 ranks, a transpose along the rows is also a halo. Of such equal descriptions, the one on the
// run's own grid is taken.
#pragma once

#include "deck/motifs/grid.hpp"
#include "recognise/graph.hpp"

#include <optional>

namespace motifdeck::extract {

using library::Direction;
using library::Grid;

// Ranks on a grid.
struct Placement {
    Grid grid;
    // The rank at each place; empty if that is the place itself.
    std::vector<int64_t> members;
    // The reverse, where there are members.
    std::map<int64_t, int64_t> places;

    Placement(std::vector<int64_t> extents, std::vector<int64_t> ranks);
    // None for a rank that is not on the grid.
    int64_t place_of(int64_t rank) const;
    // The way from one rank to another, round the periodic axes where that is shorter.
    Direction direction(int64_t from, int64_t to) const;
};

// The ways to write `ranks` as a product of up to four extents above 1, those with fewer axes first.
std::vector<std::vector<int64_t>> factorings(int64_t ranks);
// Those with this many axes, of `least` ranks or more each.
std::vector<std::vector<int64_t>> factorings(int64_t ranks, size_t axes, int64_t least);

// The directions in which every rank that has a neighbour there sends, and how many messages each time; nothing if
// some message is in no such direction. A message to the sender itself has a direction of no steps. It sets which of
// the grid's axes are periodic, but for those of two ranks.
std::optional<std::map<Direction, int64_t>> directions_of(const std::vector<Edge> &edges, Placement &placement,
                                                          int farthest);

// How well a whole run's traffic goes between neighbours on a grid.
struct GridFit {
    Placement placement;
    // Of the bytes; and of those that cross one axis only.
    double share;
    double face_share;
    size_t directions;
};

// The grids on which each axis has traffic, the best first. Ranks are renumbered only if no other grid will do.
std::vector<GridFit> find_grids(const Tape &tape);

// The ranks in the order that makes this symmetric graph the faces of a grid, if it is that.
std::optional<Placement> embed_in_grid(const std::vector<std::vector<int64_t>> &neighbors);
// The same for one ring, which on four ranks the above takes for a square.
std::optional<Placement> embed_in_ring(const std::vector<std::vector<int64_t>> &neighbors);

} // namespace motifdeck::extract
