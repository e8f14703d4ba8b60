#include "recognise/grids.hpp"

#include "deck/expand/scope.hpp"

#include <cmath>

namespace motifdeck::extract {
namespace {

// Lattice QCD has four. Each further axis multiplies the grids to try by the divisors of the rank count.
constexpr size_t most_axes = 4;
// Enough to meet every face of a grid, and so to tell a direction that only some ranks use.
constexpr int64_t sampled_ranks = 256;
// Below this, the grid is more likely an accident of the rank count.
constexpr double least_grid_share = 0.3;

int steps_in(const Direction &direction) {
    int most = 0;
    for (const int8_t step : direction) {
        most = std::max(most, std::abs(step));
    }
    return most;
}

// Whether a few ranks between them send along each axis, to a neighbour on the grid. That rules out most grids.
bool has_each_axis(const Tape &tape, const Placement &placement) {
    // Even on an axis of two ranks half of them send along it, so all of these miss it once in 2^24.
    constexpr int64_t few_ranks = 24;
    unsigned unused = (1U << placement.grid.axes()) - 1;
    for (int64_t draw = 0; draw < std::min(few_ranks, tape.size()) && unused != 0; ++draw) {
        const int64_t rank = permute(draw, tape.size(), 0, false);
        for (const RankTape::Traffic &traffic : tape.ranks[rank].sent) {
            for (size_t axis = 0; axis < placement.grid.axes(); ++axis) {
                unused &= std::abs(traffic.peer - rank) == placement.grid.strides[axis] ? ~(1U << axis) : ~0U;
            }
        }
    }
    return unused == 0;
}

std::optional<GridFit> fit_of(const Tape &tape, Placement placement) {
    if (placement.members.empty() && !has_each_axis(tape, placement)) {
        return std::nullopt;
    }
    const Grid open = placement.grid;
    for (size_t axis = 0; axis < open.axes(); ++axis) {
        placement.grid.periodic |= open.extents[axis] > 2 ? 1U << axis : 0U;
    }
    struct Use {
        double bytes = 0;
        int64_t inner_senders = 0;
    };
    std::map<Direction, Use> uses;
    std::vector<int64_t> places;
    double total = 0;
    for (int64_t draw = 0; draw < std::min(sampled_ranks, tape.size()); ++draw) {
        const int64_t rank = permute(draw, tape.size(), 0, false);
        places.push_back(placement.place_of(rank));
        for (const RankTape::Traffic &traffic : tape.ranks[rank].sent) {
            const Direction direction = placement.direction(rank, traffic.peer);
            const double bytes = traffic.peer == rank ? 0 : static_cast<double>(traffic.bytes + 1);
            total += bytes;
            if (steps_in(direction) == 1) {
                uses[direction].bytes += bytes;
                uses[direction].inner_senders += open.neighbor(places.back(), direction) != none ? 1 : 0;
            }
        }
    }
    GridFit fit{std::move(placement), 0, 0, 0};
    unsigned faces = 0;
    // The axes that some message crosses together with another.
    unsigned diagonals = 0;
    bool has_corners = false;
    for (const auto &[direction, use] : uses) {
        const Direction &way = direction;
        if (use.inner_senders > 0 &&
            use.inner_senders == std::count_if(places.begin(), places.end(),
                                               [&](int64_t place) { return open.neighbor(place, way) != none; })) {
            fit.share += use.bytes / total;
            ++fit.directions;
            const unsigned crossed = library::crossed_axes(direction);
            const bool is_face = (crossed & (crossed - 1)) == 0;
            (is_face ? faces : diagonals) |= crossed;
            fit.face_share += is_face ? use.bytes / total : 0;
            has_corners = has_corners || ((crossed & 1U) != 0 && crossed >> (open.axes() - 1) != 0);
        }
    }
    fit.placement.grid.periodic = 0;
    // Diagonals between some neighbouring axes alone are a transpose along one longer axis.
    if (diagonals != 0 && !has_corners) {
        return std::nullopt;
    }
    return faces + 1 == 1U << open.axes() && fit.share >= least_grid_share ? std::optional(std::move(fit))
                                                                           : std::nullopt;
}

// Faces carry far more than edges and corners do, so they end at one of the widest gaps between pairs' totals.
std::optional<GridFit> renumbered_grid(const Tape &tape) {
    std::vector<double> totals;
    for (const RankTape &rank : tape.ranks) {
        for (const RankTape::Traffic &traffic : rank.sent) {
            totals.push_back(static_cast<double>(traffic.bytes + 1));
        }
    }
    std::sort(totals.begin(), totals.end());
    std::multimap<double, double, std::greater<>> cuts = {{INFINITY, 0}};
    for (size_t at = 1; at < totals.size(); ++at) {
        if (totals[at] > 1.5 * totals[at - 1]) {
            cuts.emplace(totals[at] / totals[at - 1], totals[at]);
        }
    }
    int tries = 5;
    for (auto cut = cuts.begin(); cut != cuts.end() && tries-- > 0; ++cut) {
        std::vector<std::vector<int64_t>> neighbors(tape.size());
        for (int64_t rank = 0; rank < tape.size(); ++rank) {
            for (const RankTape::Traffic &traffic : tape.ranks[rank].sent) {
                if (traffic.peer != rank && static_cast<double>(traffic.bytes + 1) >= cut->second) {
                    neighbors[rank].push_back(traffic.peer);
                    neighbors[traffic.peer].push_back(rank);
                }
            }
        }
        for (std::vector<int64_t> &own : neighbors) {
            std::sort(own.begin(), own.end());
            own.erase(std::unique(own.begin(), own.end()), own.end());
        }
        std::optional<Placement> placement = embed_in_grid(neighbors);
        if (auto fit =
                placement && placement->grid.axes() <= most_axes ? fit_of(tape, std::move(*placement)) : std::nullopt) {
            return fit;
        }
    }
    return std::nullopt;
}

} // namespace

Graph::Graph(const Tape &run, const Parts &bursts) : tape(run), parts(bursts) {
    Numbering seen;
    std::vector<size_t> calls(parts.size());
    for (size_t at = 0; at < parts.size(); ++at) {
        const Parts::Part part = parts[at];
        uint64_t &essence = essences.emplace_back();
        for (const Id burst : part) {
            essence = chain(essence, tape.bursts[burst].essence);
            is_reactive = is_reactive || tape.bursts[burst].is_reactive;
        }
        each_action(tape, part, [&](const Action &action) {
            ++calls[at];
            if (action.event.sends()) {
                edges.push_back({part.rank, part.rank + action.to_offset});
            }
        });
        if (seen(essence).is_new) {
            distinct.push_back(at);
        }
    }
    std::stable_sort(distinct.begin(), distinct.end(), [&](size_t a, size_t b) { return calls[a] > calls[b]; });
}

std::vector<const Action *> Graph::actions(size_t part) const {
    std::vector<const Action *> all;
    each_action(tape, parts[part], [&](const Action &action) { all.push_back(&action); });
    return all;
}

Placement::Placement(std::vector<int64_t> extents, std::vector<int64_t> ranks)
    : grid(std::move(extents)), members(std::move(ranks)) {
    for (const int64_t rank : members) {
        places.emplace(rank, places.size());
    }
}

int64_t Placement::place_of(int64_t rank) const {
    const auto found = places.find(rank);
    return members.empty() ? rank : found == places.end() ? none : found->second;
}

Direction Placement::direction(int64_t from, int64_t to) const {
    Direction direction{};
    const int64_t start = place_of(from);
    const int64_t end = place_of(to);
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        int64_t steps = grid.coordinate(end, axis) - grid.coordinate(start, axis);
        if ((grid.periodic >> axis & 1U) != 0 && 2 * std::abs(steps) > grid.extents[axis]) {
            steps -= steps > 0 ? grid.extents[axis] : -grid.extents[axis];
        }
        direction[axis] = static_cast<int8_t>(std::clamp<int64_t>(steps, -INT8_MAX, INT8_MAX));
    }
    return direction;
}

std::vector<std::vector<int64_t>> factorings(int64_t ranks, size_t axes, int64_t least) {
    if (axes == 1) {
        return {{ranks}};
    }
    std::vector<std::vector<int64_t>> all;
    for (const int64_t extent : divisors_of(ranks)) {
        if (extent >= least && ranks / extent >= least) {
            for (std::vector<int64_t> &rest : factorings(ranks / extent, axes - 1, least)) {
                rest.insert(rest.begin(), extent);
                all.push_back(std::move(rest));
            }
        }
    }
    return all;
}

std::vector<std::vector<int64_t>> factorings(int64_t ranks) {
    std::vector<std::vector<int64_t>> all;
    for (size_t axes = 1; axes <= most_axes && ranks > 1; ++axes) {
        const std::vector<std::vector<int64_t>> more = factorings(ranks, axes, 2);
        all.insert(all.end(), more.begin(), more.end());
    }
    return all;
}

std::optional<std::map<Direction, int64_t>> directions_of(const std::vector<Edge> &edges, Placement &placement,
                                                          int farthest) {
    Grid &grid = placement.grid;
    grid.periodic = 0;
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        grid.periodic |= grid.extents[axis] > 2 ? 1U << axis : 0U;
    }
    // Most grids fail on a few edges from here and there.
    for (size_t draw = 0; draw < std::min<size_t>(edges.size(), sampled_ranks); ++draw) {
        const Edge &edge = edges[mix(draw, 0) % edges.size()];
        if (steps_in(placement.direction(edge.src, edge.dst)) > farthest) {
            return std::nullopt;
        }
    }
    std::map<Direction, int64_t> messages;
    unsigned wrapped = 0;
    for (const Edge &edge : edges) {
        const Direction direction = placement.direction(edge.src, edge.dst);
        ++messages[direction];
        for (size_t axis = 0; axis < grid.axes(); ++axis) {
            const int64_t next = grid.coordinate(placement.place_of(edge.src), axis) + direction[axis];
            wrapped |= next < 0 || next >= grid.extents[axis] ? 1U << axis : 0U;
        }
    }
    grid.periodic = wrapped;
    for (auto &[direction, count] : messages) {
        int64_t senders = 1;
        for (size_t axis = 0; axis < grid.axes(); ++axis) {
            senders *= grid.extents[axis] - ((wrapped >> axis & 1U) != 0 ? 0 : std::abs(direction[axis]));
        }
        if (steps_in(direction) > farthest || count % senders != 0) {
            return std::nullopt;
        }
        count /= senders;
    }
    return messages;
}

std::vector<GridFit> find_grids(const Tape &tape) {
    std::vector<GridFit> fits;
    for (std::vector<int64_t> &extents :
         tape.messages > 0 ? factorings(tape.size()) : std::vector<std::vector<int64_t>>()) {
        if (std::optional<GridFit> fit = fit_of(tape, {std::move(extents), {}})) {
            fits.push_back(std::move(*fit));
        }
    }
    const auto order = [](const GridFit &fit) {
        return std::tuple(-std::lround(50 * fit.share), fit.directions, -std::lround(10 * fit.face_share));
    };
    std::stable_sort(fits.begin(), fits.end(), [&](const GridFit &a, const GridFit &b) { return order(a) < order(b); });
    // With diagonals on periodic axes of three ranks, all are neighbours under any numbering. Only the faces tell.
    const bool is_small = !fits.empty() && *std::max_element(fits[0].placement.grid.extents.begin(),
                                                             fits[0].placement.grid.extents.end()) <= 3;
    const auto merit = [&](const GridFit &fit) {
        return is_small && fits[0].share >= 0.9 ? fit.face_share : fit.share;
    };
    if (tape.messages > 0 && (fits.empty() || merit(fits[0]) < 0.9)) {
        if (std::optional<GridFit> fit = renumbered_grid(tape);
            fit && (fits.empty() || merit(*fit) > merit(fits[0]) + 0.1)) {
            fits.insert(fits.begin(), std::move(*fit));
        }
    }
    return fits;
}

} // namespace motifdeck::extract
