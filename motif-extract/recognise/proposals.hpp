// Guesses, for each family of motifs, at what the events at the front are. Only Line::verify accepts one.
#pragma once

#include "deck/motifs/grid.hpp"
#include "recognise/front.hpp"
#include "recognise/pattern.hpp"

namespace motifdeck::extract::recognise {

struct Proposal {
    Candidate candidate;
    // How many events it would cover, over all ranks, or 0 if only its expansion can tell.
    int64_t events = 0;
    // Decides between proposals that cover the same events; the lowest wins.
    std::vector<int64_t> oddness;
    // No axes, unless the line says something about the run's grid.
    library::Grid grid = {};
    // Whether the line is to have `back_bytes` even if this run does not need it.
    bool lopsided = false;
};

// The first number of `oddness`.
enum Precedence : uint8_t { distinctive, on_grid, coincidental };

// Halos and sweeps among these ranks. `usual` is the grid of most of the run's traffic, if that is known.
std::vector<Proposal> propose_neighbor_motifs(Front &front, const std::vector<int64_t> &members,
                                              const library::Grid &usual);
std::vector<Proposal> propose_transposes(Front &front, const library::Grid &usual);
std::vector<Proposal> propose_rings(Front &front);
std::vector<Proposal> propose_pingpongs(Front &front);
std::vector<Proposal> propose_incasts(Front &front);
std::vector<Proposal> propose_checkpoints(Front &front);
// A communicator split into the rows, columns or planes of a grid.
std::vector<Proposal> propose_splits(Front &front, const library::Grid &usual);
// Another run's line, on each grid that this run could have.
std::vector<Proposal> propose_like(const Statement &hint, Front &front, const library::Grid &usual);

// What the proposers share.
Statement motif_line(std::string name);
using library::listed;
// Every way to write `ranks` as a product of `axes` extents, each at least `least`.
std::vector<std::vector<int64_t>> factorings(int64_t ranks, size_t axes, int64_t least);
// The open keys of a line on a grid of this many axes, which follow from its other keys.
Candidate with_open_keys(Statement line, size_t axes);

} // namespace motifdeck::extract::recognise
