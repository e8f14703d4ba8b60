// Reads off one rank's calls a halo that no usual style gives, such as one that posts more after its first waits:
//
//   irecv isend (-x)   irecv isend (-x)   wait wait (the first)   irecv isend (-y)   wait x4
//   neighbors=-x,-x,-y calls=irecv+isend:0-1,wait_recv+wait_send:0,irecv+isend:2,wait_recv+wait_send:1-2
#pragma once

#include "recognise/grids.hpp"

namespace motifdeck::extract {

struct Turns {
    std::vector<Direction> neighbors;
    std::string calls;
};

// From the busiest rank. Nothing unless it makes one burst, and receives as often as it sends in each direction.
std::optional<Turns> turns_seen(const Graph &graph, const Placement &placement);

} // namespace motifdeck::extract
