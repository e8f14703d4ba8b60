// Halos and sweeps: graphs whose messages go in a few directions on a grid.
//
// On each grid that the ranks might form, every message is given a direction. A grid is proposed if each direction is
// used by all the ranks that have a neighbour there. On 12 ranks that send to the ranks 1 and 4 away, where there are
// such:
//
//   grid 4x3   -x +x -y +y, each from all who can      halo2d grid=4,3
//   grid 12    +1 lacks ranks 3 and 7                  not proposed
#include "recognise/namer.hpp"
#include "recognise/turns.hpp"

#include <numeric>
#include <set>

namespace motifdeck::extract {
namespace {

using namespace library;
using Directions = std::vector<Direction>;

std::string letters(const std::vector<size_t> &axes) {
    std::string text;
    std::transform(axes.begin(), axes.end(), std::back_inserter(text), [](size_t axis) { return axis_letters[axis]; });
    return text;
}

std::vector<size_t> all_axes(const Grid &grid) {
    std::vector<size_t> axes(grid.axes());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

bool is_face(const Direction &direction) { return __builtin_popcount(crossed_axes(direction)) == 1; }

// A step along a periodic axis of one rank comes back to the sender, so no graph shows it.
Direction seen_as(Direction direction, const Grid &grid) {
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        direction[axis] = grid.extents[axis] == 1 ? int8_t{0} : direction[axis];
    }
    return direction;
}

Statement line_on(const Placement &placement, std::string name) {
    Statement line = motif_line(std::move(name)).with("grid", listed(placement.grid.extents));
    return placement.members.empty() ? line : line.with("members", RankSet(placement.members).text());
}

// The directions in an order that agrees with every rank's calls, as far as they agree with each other.
Directions order_seen(const Graph &graph, const Placement &placement, const Directions &all, bool with_receives) {
    const auto number = [&](const Direction &way) { return std::find(all.begin(), all.end(), way) - all.begin(); };
    // By the numbers of two directions: whether some rank takes the first before the second.
    std::vector<std::vector<bool>> before(all.size() + 1, std::vector<bool>(all.size() + 1));
    for (const size_t part : graph.distinct) {
        const int64_t rank = graph.parts[part].rank;
        std::set<ptrdiff_t> seen;
        for (const Action *action : graph.actions(part)) {
            if (action->event.sends() || (with_receives && action->event.receives())) {
                const Direction way = action->event.sends() ? placement.direction(rank, rank + action->to_offset)
                                                            : placement.direction(rank + action->from_offset, rank);
                if (const ptrdiff_t own = number(way); seen.insert(own).second) {
                    std::for_each(seen.begin(), seen.end(), [&](ptrdiff_t earlier) { before[earlier][own] = true; });
                }
            }
        }
    }
    Directions ordered;
    std::vector<size_t> left(all.size());
    std::iota(left.begin(), left.end(), 0);
    const auto waiting_for = [&](size_t way) {
        return std::count_if(left.begin(), left.end(),
                             [&](size_t other) { return before[other][way] && !before[way][other]; });
    };
    while (!left.empty()) {
        const auto next = std::min_element(left.begin(), left.end(),
                                           [&](size_t a, size_t b) { return waiting_for(a) < waiting_for(b); });
        ordered.push_back(all[*next]);
        left.erase(next);
    }
    return ordered;
}

// The keys that give these directions: a count or nothing where the order is a usual one, and else the list.
std::vector<Arg> neighbor_keys(const Directions &directions, const Grid &grid) {
    std::vector<size_t> order = all_axes(grid);
    do {
        for (size_t most = 1; most <= grid.axes(); ++most) {
            for (const int first : {-1, 1}) {
                if (directions_in_order(order, most, first) != directions) {
                    continue;
                }
                std::vector<Arg> keys;
                for (const auto &[wanted, key] :
                     {std::pair<bool, Arg>(most > 1, {"neighbors", std::to_string(directions.size())}),
                      {order != all_axes(grid), {"order", letters(order)}},
                      {first > 0, {"first", "plus"}}}) {
                    keys.insert(keys.end(), wanted ? 1 : 0, key);
                }
                return keys;
            }
        }
    } while (std::next_permutation(order.begin(), order.end()));
    return {{"neighbors", directions_text(directions)}};
}

Statement halo_on(const Placement &placement, unsigned periodic) {
    const Grid &grid = placement.grid;
    Statement line = line_on(placement, grid.axes() == 2 ? "halo2d" : grid.axes() == 3 ? "halo3d" : "stencil");
    std::string flags;
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        flags += std::string(axis == 0 ? "" : ",") + ((periodic >> axis & 1U) != 0 ? "yes" : "no");
    }
    return periodic == 0 ? line : line.with("periodic", periodic + 1 == 1U << grid.axes() ? "yes" : flags);
}

bool propose_halo(const Graph &graph, const Placement &placement, const std::set<Direction> &wanted, int64_t messages,
                  unsigned periodic, const Accept &accept) {
    const Grid &grid = placement.grid;
    Statement base = halo_on(placement, periodic);
    if (std::any_of(wanted.begin(), wanted.end(),
                    [&](const Direction &way) { return seen_as(way, grid) == Direction{}; })) {
        base.with("self", "yes");
    }
    const bool has_diagonals = !std::all_of(wanted.begin(), wanted.end(), is_face);
    Directions usual = directions_in_order(all_axes(grid), has_diagonals ? grid.axes() : 1, -1);
    usual.erase(
        std::remove_if(usual.begin(), usual.end(), [&](const Direction &way) { return wanted.count(way) == 0; }),
        usual.end());
    std::copy_if(wanted.begin(), wanted.end(), std::back_inserter(usual),
                 [&](const Direction &way) { return std::find(usual.begin(), usual.end(), way) == usual.end(); });
    const bool in_turn = graph.parts[graph.distinct[0]].size() > 1;
    std::vector<Directions> orders = {usual};
    for (const bool with_receives : {true, false}) {
        const Directions seen = order_seen(graph, placement, usual, with_receives);
        orders.insert(orders.end(), std::count(orders.begin(), orders.end(), seen) == 0 ? 1 : 0, seen);
    }
    for (const bool same_side : {false, true}) {
        for (const Directions &order : orders) {
            for (const bool by_axis : {false, true}) {
                Statement line = base;
                library::append(line.args, neighbor_keys(order, grid));
                for (const auto &[is_wanted, key] :
                     {std::pair<bool, Arg>(messages > 1, {"messages", std::to_string(messages)}),
                      {by_axis, {"by_axis", "yes"}},
                      {same_side, {"receive", "same"}}}) {
                    line.args.insert(line.args.end(), is_wanted ? 1 : 0, key);
                }
                if ((in_turn || !by_axis) && accept(line)) {
                    return true;
                }
            }
        }
    }
    return false;
}

// On an axis of two ranks, twice the messages may be one each way round a periodic axis.
bool propose_halos(const Graph &graph, const Placement &placement, const std::map<Direction, int64_t> &directions,
                   const Accept &accept) {
    const Grid &grid = placement.grid;
    unsigned short_axes = 0;
    unsigned used = 0;
    std::set<Direction> wanted;
    for (const auto &[direction, count] : directions) {
        wanted.insert(direction);
        used |= crossed_axes(direction);
    }
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        short_axes |= grid.extents[axis] == 2 ? 1U << axis : 0U;
    }
    short_axes &= used;
    for (unsigned twins = short_axes;; twins = (twins - 1) & short_axes) {
        std::set<int64_t> counts;
        for (const auto &[direction, count] : directions) {
            const int64_t ways = int64_t{1} << __builtin_popcount(crossed_axes(direction) & twins);
            counts.insert(count % ways == 0 ? count / ways : 0);
        }
        // Axes that no message crosses follow the others.
        const unsigned periodic = (grid.periodic | twins) == used ? (1U << grid.axes()) - 1 : grid.periodic | twins;
        const int64_t count = *counts.begin();
        if (counts.size() == 1 && count > 0 &&
            (propose_halo(graph, placement, wanted, count, periodic, accept) ||
             (count == 2 && propose_halo(graph, placement, wanted, 1, periodic, accept)))) {
            return true;
        }
        if (twins == 0) {
            return false;
        }
    }
}

// Ranks that send to themselves are their own neighbours, on axes of one rank. Each direction that is seen stands for
// all that look like it: on 4x1 ranks with diagonals, three messages to +x are +x-y, +x and +x+y.
bool propose_with_self(const Graph &graph, Placement placement, const Accept &accept) {
    const auto seen = directions_of(graph.edges, placement, 1);
    if (!seen) {
        return false;
    }
    Grid &grid = placement.grid;
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        grid.periodic |= grid.extents[axis] == 1 ? 1U << axis : 0U;
    }
    for (const size_t most_crossed : {size_t{1}, grid.axes()}) {
        std::multimap<Direction, Direction> ways;
        for (const Direction &way : directions_in_order(all_axes(grid), most_crossed, -1)) {
            ways.emplace(seen_as(way, grid), way);
        }
        std::map<Direction, int64_t> directions;
        bool is_even = true;
        for (const auto &[direction, count] : *seen) {
            const auto shares = static_cast<int64_t>(ways.count(direction));
            is_even = is_even && shares > 0 && count % shares == 0;
            for (auto [way, end] = ways.equal_range(direction); way != end; ++way) {
                directions[way->second] = count / shares;
            }
        }
        if (is_even && propose_halos(graph, placement, directions, accept)) {
            return true;
        }
    }
    return false;
}

// The grid itself if it has an axis of one rank. Else all those with such axes added, up to three axes.
std::vector<std::vector<int64_t>> with_thin_axes(const std::vector<int64_t> &extents) {
    if (std::count(extents.begin(), extents.end(), 1) > 0) {
        return {extents};
    }
    std::vector<std::vector<int64_t>> all = {extents};
    for (size_t at = 0; at < all.size() && all[at].size() < 3; ++at) {
        for (size_t place = all[at].size() + 1; place-- > 0;) {
            std::vector<int64_t> wider = all[at];
            wider.insert(wider.begin() + static_cast<ptrdiff_t>(place), 1);
            all.insert(all.end(), std::count(all.begin(), all.end(), wider) == 0 ? 1 : 0, wider);
        }
    }
    all.erase(all.begin());
    return all;
}

// Rank 0 is in a corner, so for each block it either sends or receives along each axis, which gives the direction.
std::pair<Directions, int64_t> sweeps_seen(const Graph &graph, const Placement &placement) {
    const int64_t corner = placement.members.empty() ? 0 : placement.members[0];
    Directions blocks;
    std::array<size_t, max_axes> counts{};
    for (const Action *action : graph.parts.find(corner) < graph.parts.size() ? graph.actions(graph.parts.find(corner))
                                                                              : std::vector<const Action *>()) {
        if (const bool sends = action->event.sends(); sends || action->event.receives()) {
            const size_t axis =
                leading_axis(placement.direction(corner, corner + (sends ? action->to_offset : action->from_offset)));
            blocks.resize(std::max(blocks.size(), counts[axis] + 1));
            blocks[counts[axis]++][axis] = sends ? 1 : -1;
        }
    }
    size_t each = 0;
    for (size_t at = 1; at <= blocks.size(); ++at) {
        each = at == blocks.size() || blocks[at] != blocks[at - 1] ? std::gcd(each, at) : each;
    }
    Directions sweeps;
    for (size_t at = 0; at < blocks.size(); at += each) {
        sweeps.push_back(blocks[at]);
    }
    return {sweeps, each};
}

bool propose_sweeps(const Graph &graph, const Placement &placement, const std::map<Direction, int64_t> &directions,
                    const Accept &accept) {
    const Grid &grid = placement.grid;
    if (grid.periodic != 0 || grid.axes() > 3 ||
        !std::all_of(directions.begin(), directions.end(), [](const auto &way) { return is_face(way.first); })) {
        return false;
    }
    Statement base = line_on(placement, grid.axes() == 1 ? "sweep2d" : "sweep3d");
    if (graph.is_reactive) {
        Directions corners;
        for (const Direction &way : directions_in_order(all_axes(grid), grid.axes(), 1)) {
            corners.insert(corners.end(), crossed_axes(way) + 1 == 1U << grid.axes() ? 1 : 0, way);
        }
        const auto blocks = 2 * directions.begin()->second / static_cast<int64_t>(corners.size());
        return accept(base.with("directions", directions_text(corners)).with("together", "yes").with("blocks", blocks));
    }
    const auto [sweeps, blocks] = sweeps_seen(graph, placement);
    if (sweeps.empty()) {
        return false;
    }
    base.with("directions", directions_text(sweeps));
    if (sweeps.size() > 1 || blocks > 1) {
        // Blocks that can be told apart are steps of their own.
        const bool is_one_burst = graph.parts[graph.distinct[0]].size() < sweeps.size() * blocks;
        base.with("blocks", blocks);
        return is_one_burst &&
               (accept(Statement(base).with("late", "next")) || accept(Statement(base).with("late", "end")));
    }
    std::vector<size_t> order = all_axes(grid);
    do {
        std::vector<size_t> send_order = all_axes(grid);
        do {
            Statement line = base;
            for (const auto &[wanted, key] : {std::pair<bool, Arg>(order != all_axes(grid), {"order", letters(order)}),
                                              {send_order != order, {"send_order", letters(send_order)}}}) {
                line.args.insert(line.args.end(), wanted ? 1 : 0, key);
            }
            if (accept(line)) {
                return true;
            }
        } while (std::next_permutation(send_order.begin(), send_order.end()));
    } while (std::next_permutation(order.begin(), order.end()));
    return false;
}

// Whether it only crosses axes of two ranks, and not all of them: that is a butterfly's stages, on no grid.
bool is_hypercube(const std::map<Direction, int64_t> &directions, const Grid &grid) {
    unsigned crossed = 0;
    for (const auto &way : directions) {
        crossed |= crossed_axes(way.first);
    }
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        if ((crossed >> axis & 1U) != 0 && grid.extents[axis] > 2) {
            return false;
        }
    }
    return crossed + 1 != 1U << grid.axes();
}

} // namespace

bool propose_on_grid(const Graph &graph, Placement placement, int farthest, const Accept &accept) {
    const auto directions = directions_of(graph.edges, placement, farthest);
    if (!directions) {
        return false;
    }
    if (directions->count(Direction{}) != 0) {
        const auto grids = with_thin_axes(placement.grid.extents);
        return !graph.is_reactive && std::any_of(grids.begin(), grids.end(), [&](const auto &extents) {
            return propose_with_self(graph, {extents, placement.members}, accept);
        });
    }
    // A wavefront's ranks receive before they send. On 2x2 ranks that is also a halo in turn, but less plainly.
    const std::vector<const Action *> busiest = graph.actions(graph.distinct[0]);
    const bool may_sweep = directions->size() > 1 && busiest[0]->event.request == none &&
                           directions->count(reversed(directions->begin()->first)) == 0;
    return (may_sweep && propose_sweeps(graph, placement, *directions, accept)) ||
           (!graph.is_reactive && propose_halos(graph, placement, *directions, accept)) ||
           (!may_sweep && propose_sweeps(graph, placement, *directions, accept));
}

bool propose_in_turns(const Graph &graph, Placement placement, const Accept &accept) {
    const auto directions = directions_of(graph.edges, placement, 1);
    const auto turns = directions && directions->count(Direction{}) == 0 ? turns_seen(graph, placement) : std::nullopt;
    if (!turns) {
        return false;
    }
    const Grid &grid = placement.grid;
    unsigned periodic = grid.periodic;
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        const auto crosses = [&](const Direction &way) { return way[axis] != 0; };
        const bool is_hidden =
            grid.extents[axis] == 2 || std::none_of(turns->neighbors.begin(), turns->neighbors.end(), crosses);
        periodic |= is_hidden ? 1U << axis : 0U;
    }
    Statement line = halo_on(placement, periodic).with("neighbors", directions_text(turns->neighbors));
    return accept(line) || accept(line.with("calls", turns->calls));
}

bool propose_renumbered(const Graph &graph, const Accept &accept) {
    std::vector<std::vector<int64_t>> neighbors(graph.tape.size());
    for (const Edge &edge : graph.edges) {
        neighbors[edge.src].push_back(edge.dst);
        neighbors[edge.dst].push_back(edge.src);
    }
    for (std::vector<int64_t> &own : neighbors) {
        std::sort(own.begin(), own.end());
        own.erase(std::unique(own.begin(), own.end()), own.end());
    }
    const auto is_taken = [&](std::optional<Placement> placement) {
        return placement && propose_on_grid(graph, std::move(*placement), 1, accept);
    };
    return is_taken(embed_in_ring(neighbors)) || is_taken(embed_in_grid(neighbors));
}

bool propose_on_any_grid(const Graph &graph, const Accept &accept) {
    const std::vector<int64_t> &ranks = graph.parts.ranks();
    const bool has_all = static_cast<int64_t>(ranks.size()) == graph.tape.size();
    std::multimap<size_t, Placement> by_directions;
    for (std::vector<int64_t> &extents : ranks.size() > 2 || has_all ? factorings(static_cast<int64_t>(ranks.size()))
                                                                     : std::vector<std::vector<int64_t>>()) {
        Placement placement(std::move(extents), has_all ? std::vector<int64_t>() : ranks);
        // Any graph is some set of directions on a grid that is small enough.
        if (const auto directions = directions_of(graph.edges, placement, 1);
            directions && 2 * directions->size() <= graph.edges.size() && !is_hypercube(*directions, placement.grid)) {
            by_directions.emplace(directions->size(), std::move(placement));
        }
    }
    int tries = 3;
    return std::any_of(by_directions.begin(), by_directions.end(), [&](const auto &found) {
        return tries-- > 0 && propose_on_grid(graph, found.second, 1, accept);
    });
}

} // namespace motifdeck::extract
