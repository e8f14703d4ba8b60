// Tries every grid, periodicity and style that a halo or a sweep could have.
#include "recognise/grid_search.hpp"

#include <algorithm>
#include <set>

namespace motifdeck::extract::recognise {
namespace {

using library::Call;
using library::Grid;

constexpr size_t most_grid_axes = 4;

// The styles that begin with a call that some rank makes first.
std::vector<const Style *> opening_styles(Front &front, const std::vector<int64_t> &members) {
    std::set<Call> calls;
    for (const int64_t rank : members) {
        const Event *first = front.peek(rank, 0);
        if (first != nullptr && first->op == Op::sendrecv) {
            calls.insert({Call::sendrecv, Call::counts, Call::evenodd});
        } else if (first != nullptr && first->op == Op::send) {
            calls.insert(first->request == none ? Call::send : Call::isend);
        } else if (first != nullptr && first->op == Op::recv) {
            calls.insert(first->request == none ? Call::recv : Call::irecv);
        }
    }
    // Two ranks that take turns are a ping-pong.
    if (calls.count(Call::send) != 0 && members.size() > 2) {
        calls.insert(Call::evenodd);
    }
    std::vector<const Style *> opening;
    for (const Style &style : styles()) {
        if (calls.count(style.passes[0][0]) != 0) {
            opening.push_back(&style);
        }
    }
    return opening;
}

// Far shorter proposals are parts of the longest, and naming their order is costly.
int64_t least_worthwhile(const std::vector<Proposal> &proposals) {
    int64_t least = 1;
    for (const Proposal &proposal : proposals) {
        least = std::max(least, proposal.events / 4);
    }
    return least;
}

} // namespace

std::vector<Proposal> propose_neighbor_motifs(Front &front, const std::vector<int64_t> &members, const Grid &usual) {
    const std::vector<const Style *> opening = opening_styles(front, members);
    const auto size = static_cast<int64_t>(members.size());
    const bool everyone = size == front.ranks() && std::is_sorted(members.begin(), members.end());
    const std::string listed_members = everyone ? "" : RankSet(members).text();
    const Event *first = front.peek(members[0], 0);
    const bool in_pairs = size > 2 && first != nullptr && front.comm(members[0], first->comm).members.size() == 2;
    NearPeers peers(front);
    // An axis of one rank shows only where ranks send to themselves.
    const bool selfish = peers.talks(members[0], members[0]);
    std::vector<Proposal> proposals;
    for (size_t axes = 1; axes <= most_grid_axes; ++axes) {
        for (const std::vector<int64_t> &extents : factorings(size, axes, selfish && axes < most_grid_axes ? 1 : 2)) {
            const bool self = std::count(extents.begin(), extents.end(), 1) != 0;
            for (Grid grid(extents); grid.periodic < 1U << axes; ++grid.periodic) {
                const GridProbe probe(front, members, grid, self);
                const GridGuess guess{probe,          probe.plausible() ? probe.live_directions(peers) : Directions(),
                                      self,           extents == usual.extents && grid.periodic == usual.periodic,
                                      listed_members, in_pairs};
                if (!guess.suits(guess.live)) {
                    continue;
                }
                for (const Style *style : opening) {
                    if (style->sweeps) {
                        propose_sweeps(guess, *style, proposals);
                    } else {
                        propose_halos(guess, *style, least_worthwhile(proposals), proposals);
                    }
                }
            }
        }
    }
    return proposals;
}

} // namespace motifdeck::extract::recognise
