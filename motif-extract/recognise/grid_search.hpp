// The search for halos and sweeps: neighbor_motifs.cpp tries each grid, and asks halos.cpp and sweeps.cpp.
#pragma once

#include "recognise/grid_probe.hpp"
#include "recognise/proposals.hpp"

namespace motifdeck::extract::recognise {

using Directions = GridProbe::Directions;

// One grid that the traffic may be on.
struct GridGuess {
    const GridProbe &probe;
    // The directions that are used, faces first.
    Directions live;
    // Whether ranks send to themselves.
    bool self;
    // Whether it is the grid of most of the run's traffic.
    bool usual;
    // The key `members`, or empty.
    const std::string &members;
    // Whether its ranks begin on communicators of two, and are more than two.
    bool in_pairs;

    // An axis that no message crosses only says that the pattern is repeated, and one such axis does for two.
    bool suits(const Directions &directions) const;
    Proposal proposal(const char *name, int64_t events) const;
};

// Adds the halos in this style that cover at least `least` events.
void propose_halos(const GridGuess &guess, const Style &style, int64_t least, std::vector<Proposal> &proposals);
void propose_sweeps(const GridGuess &guess, const Style &style, std::vector<Proposal> &proposals);

bool lists(const Directions &directions, const library::Direction &direction);
bool is_face(const library::Direction &direction);
bool two_sided(const Directions &directions);
// Whether the directions could be a stencil's: every side or one side of each axis, and diagonals only
// between faces. On short axes, any traffic at all is some set of directions.
bool regular(const Directions &directions);
std::string axes_text(const std::vector<size_t> &order);

} // namespace motifdeck::extract::recognise
