// Finds the grid, the style and the order of a halo or a sweep.
#include "recognise/grid_probe.hpp"
#include "recognise/proposals.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::extract::recognise {
namespace {

using library::Call;
using library::crossed_axes;
using library::Direction;
using library::Grid;
using Directions = GridProbe::Directions;

constexpr size_t most_grid_axes = 4;

bool lists(const Directions &directions, const Direction &direction) {
    return std::find(directions.begin(), directions.end(), direction) != directions.end();
}

bool is_face(const Direction &direction) { return __builtin_popcount(crossed_axes(direction)) == 1; }

bool two_sided(const Directions &directions) {
    return std::all_of(directions.begin(), directions.end(),
                       [&](const Direction &one) { return lists(directions, library::reversed(one)); });
}

unsigned axes_crossed(const Directions &directions) {
    return std::accumulate(directions.begin(), directions.end(), 0U,
                           [](unsigned axes, const Direction &one) { return axes | crossed_axes(one); });
}

// Whether the directions could be a stencil's: every side or one side of each axis, and diagonals only
// between faces. On short axes, any traffic at all is some set of directions.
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

// Whether the order goes on into what is rather the next exchange: back to an axis of two ranks after
// completing another, or to a further axis of one rank after beginning with one.
bool runs_on(const Grid &grid, const Habit &habit, const Directions &order) {
    if (!std::all_of(order.begin(), order.end(), is_face) || (!habit.by_axis && habit.style->passes.size() > 1)) {
        return false;
    }
    const auto extent = [&](size_t turn) { return grid.extents[library::leading_axis(order[turn])]; };
    for (size_t turn = 2; turn < order.size(); ++turn) {
        const auto before = order.begin() + static_cast<ptrdiff_t>(turn) - 1;
        const bool returns = std::find(order.begin(), before, library::reversed(order[turn])) != before;
        if ((returns && grid.twin(order[turn]) && extent(turn - 1) <= 2) ||
            (extent(0) == 1 && extent(turn - 1) > 1 && extent(turn) == 1)) {
            return true;
        }
    }
    return false;
}

// An axis that no message crosses only says that the pattern is repeated, and one such axis does for two.
bool plainest_grid(const Grid &grid, unsigned crossed) {
    const unsigned idle = ~crossed & ((1U << grid.axes()) - 1);
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        if (grid.extents[axis] == 1 && (idle >> axis & 1U) != 0) {
            return false;
        }
    }
    return (idle & grid.periodic) == 0 && (idle & idle >> 1U) == 0;
}

std::string axes_text(const std::vector<size_t> &order) {
    std::string text;
    for (const size_t axis : order) {
        text += library::axis_letters[axis];
    }
    return text;
}

class NeighborSearch {
public:
    NeighborSearch(Front &front, const std::vector<int64_t> &members, const Grid &usual)
        : front_(front), members_(members), usual_(usual), peers_(front) {
        for (const int64_t rank : members) {
            const Event *first = front.peek(rank, 0);
            if (first != nullptr && is_transfer(first->op)) {
                const bool blocks = first->request == none;
                opening_calls_ |= bit(first->op == Op::send   ? (blocks ? Call::send : Call::isend)
                                      : first->op == Op::recv ? (blocks ? Call::recv : Call::irecv)
                                                              : Call::sendrecv);
            }
        }
        opening_calls_ |= (opening_calls_ & bit(Call::sendrecv)) != 0 ? bit(Call::counts) | bit(Call::evenodd) : 0;
        // Two ranks that take turns are a ping-pong.
        opening_calls_ |= (opening_calls_ & bit(Call::send)) != 0 && members.size() > 2 ? bit(Call::evenodd) : 0;
    }

    std::vector<Proposal> run() {
        const bool self = sends_to_itself();
        for (size_t axes = 1; axes <= most_grid_axes; ++axes) {
            for (const std::vector<int64_t> &extents :
                 factorings(members_.size(), axes, self && axes < most_grid_axes ? 1 : 2)) {
                Grid grid(extents);
                const bool has_self = std::count(extents.begin(), extents.end(), 1) != 0;
                for (grid.periodic = 0; grid.periodic < 1U << axes; ++grid.periodic) {
                    search_grid(GridProbe(front_, members_, grid, has_self), has_self);
                }
            }
        }
        return std::move(proposals_);
    }

private:
    static unsigned bit(Call call) { return 1U << static_cast<unsigned>(call); }

    bool sends_to_itself() const {
        for (size_t ahead = 0; ahead < 256; ++ahead) {
            const Event *event = front_.peek(members_[0], ahead);
            if (event == nullptr || is_collective(event->op)) {
                break;
            }
            if (event->to == members_[0]) {
                return true;
            }
        }
        return false;
    }

    bool is_usual(const Grid &grid) const { return grid.extents == usual_.extents && grid.periodic == usual_.periodic; }

    void search_grid(const GridProbe &probe, bool self) {
        const Grid &grid = probe.grid();
        if (!probe.plausible()) {
            return;
        }
        const Directions live = probe.live_directions(peers_);
        if (live.empty() || (!is_usual(grid) && !plainest_grid(grid, axes_crossed(live)))) {
            return;
        }
        const bool twins = std::any_of(live.begin(), live.end(), [&](const Direction &one) { return grid.twin(one); });
        for (const Style &style : styles()) {
            if ((opening_calls_ & bit(style.passes[0][0])) == 0) {
                continue;
            }
            if (style.sweeps) {
                search_sweep(probe, {&style}, live);
                continue;
            }
            for (unsigned variant = 0; variant < 8; ++variant) {
                const Habit habit{&style, (variant & 2U) != 0, (variant & 1U) != 0, (variant & 4U) != 0};
                // All round a longer periodic axis, each rank would wait for the one before it.
                const bool hangs =
                    habit.same && grid.periodic != 0 && (style.passes.size() == 1 || style.has(Call::counts));
                if ((!habit.by_axis || style.passes.size() > 1) && (!habit.twins_once || twins) && !hangs) {
                    search_halo(probe, habit, live, self);
                }
            }
        }
    }

    Proposal begin_proposal(const char *name, const Grid &grid, int64_t events) const {
        Proposal proposal{{motif_line(name), {}}, events, {on_grid, is_usual(grid) ? 0 : 1}, grid};
        proposal.candidate.line.with("grid", listed(grid.extents));
        if (static_cast<int64_t>(members_.size()) != front_.ranks() ||
            !std::is_sorted(members_.begin(), members_.end())) {
            proposal.candidate.line.with("members", RankSet(members_).text());
        }
        proposal.oddness.push_back(static_cast<int64_t>(grid.axes()));
        return proposal;
    }

    // The keys that give the directions. Returns whether they have a name.
    static bool name_order(const GridProbe &probe, const Habit &habit, const Directions &found, int64_t events,
                           Statement &line) {
        std::vector<size_t> order(probe.grid().axes());
        std::iota(order.begin(), order.end(), 0);
        size_t most = 1;
        while (most < order.size() && library::directions_in_order(order, most, -1).size() < found.size()) {
            ++most;
        }
        for (const int first : {-1, 1}) {
            do {
                const Directions named = library::directions_in_order(order, most, first);
                GridProbe::Walks walks = probe.start();
                if (named.size() != found.size() || !probe.follow(walks, habit, named) ||
                    probe.events(walks) != events) {
                    continue;
                }
                if (most > 1) {
                    line.with("neighbors", static_cast<int64_t>(named.size()));
                }
                if (!std::is_sorted(order.begin(), order.end())) {
                    line.with("order", axes_text(order));
                }
                if (first > 0) {
                    line.with("first", "plus");
                }
                return true;
            } while (std::next_permutation(order.begin(), order.end()));
        }
        line.with("neighbors", library::directions_text(found));
        return false;
    }

    void search_halo(const GridProbe &probe, const Habit &habit, const Directions &live, bool self) {
        const Grid &grid = probe.grid();
        Directions order = probe.find_order(habit, live);
        while (!order.empty() &&
               (!regular(order) || (habit.same && !two_sided(order)) || runs_on(grid, habit, order))) {
            order.pop_back();
        }
        GridProbe::Walks walks = probe.start();
        if (order.empty() || (!is_usual(grid) && !plainest_grid(grid, axes_crossed(order))) ||
            !probe.follow(walks, habit, order) || !worth_proposing(probe.events(walks))) {
            return;
        }
        // Two ranks that have a communicator to themselves and swap twice are transposing twice.
        if (order.size() == 2 && grid.twin(order[0]) && members_.size() > 2 && habit.style->passes.size() == 1 &&
            front_.comm(members_[0], front_.peek(members_[0], 0)->comm).members.size() == 2) {
            return;
        }
        const size_t axes = grid.axes();
        Proposal proposal =
            begin_proposal(axes == 2 ? "halo2d" : (axes == 3 ? "halo3d" : "stencil"), grid, probe.events(walks));
        Statement &line = proposal.candidate.line;
        if (grid.periodic != 0) {
            std::string flags;
            for (size_t axis = 0; axis < axes; ++axis) {
                flags += std::string(axis == 0 ? "" : ",") + ((grid.periodic >> axis & 1U) != 0 ? "yes" : "no");
            }
            line.with("periodic", grid.periodic + 1 == 1U << axes ? "yes" : flags);
        }
        const bool named = name_order(probe, habit, order, proposal.events, line);
        const auto add = [&](bool wanted, const char *key, const std::string &word) {
            if (wanted) {
                line.with(key, word);
            }
        };
        add(habit.by_axis, "by_axis", "yes");
        add(habit.style->text != "irecv,isend,wait", "calls", habit.style->text);
        add(habit.same, "receive", "same");
        add(self, "self", "yes");
        add(habit.twins_once, "twins", "once");
        const auto yes = [](bool odd) { return odd ? int64_t{1} : 0; };
        library::append(proposal.oddness,
                        {yes(habit.twins_once), yes(!named), yes(!two_sided(order)), habit.style - styles().data(),
                         yes(habit.by_axis), yes(habit.same), __builtin_popcount(grid.periodic),
                         yes(line.find("first") != nullptr), yes(!in_axis_order(line))});
        const Statement shape = line;
        proposal.candidate = with_open_keys(shape, axes);
        proposals_.push_back(proposal);
        if (habit.same && grid.periodic != 0) {
            proposal.candidate = with_open_keys(Statement(shape).with("tag", 0), axes);
            proposal.oddness.push_back(1);
            proposals_.push_back(proposal);
        }
    }

    // An axis of one rank could stand anywhere in the grid; it belongs where the code visits it.
    static bool in_axis_order(const Statement &line) {
        const std::string *order = line.find("order");
        return order == nullptr || std::string("tzyx").find(*order) != std::string::npos;
    }

    // Passes all the blocks of a sweep in these directions, and counts them.
    static int64_t follow_blocks(const GridProbe &probe, const Habit &habit, const Directions &steps,
                                 GridProbe::Walks &walks) {
        int64_t blocks = 0;
        for (GridProbe::Walks next = walks; probe.follow(next, habit, steps); ++blocks) {
            walks = next;
        }
        return blocks;
    }

    static Direction travel(const Directions &steps) {
        Direction sum{};
        for (const Direction &step : steps) {
            sum[library::leading_axis(step)] = step[library::leading_axis(step)];
        }
        return sum;
    }

    // The sweeps from further corners that follow with as many blocks each.
    static Directions follow_corners(const GridProbe &probe, const Habit &habit, const Directions &first,
                                     int64_t blocks, GridProbe::Walks &walks) {
        Directions corners = {travel(first)};
        for (unsigned flips = 1; flips < 1U << first.size(); ++flips) {
            Directions steps = first;
            for (size_t index = 0; index < steps.size(); ++index) {
                steps[index] = (flips >> index & 1U) != 0 ? library::reversed(steps[index]) : steps[index];
            }
            GridProbe::Walks next = walks;
            if (!lists(corners, travel(steps)) && follow_blocks(probe, habit, steps, next) == blocks &&
                !near_limit(next)) {
                corners.push_back(travel(steps));
                walks = std::move(next);
                flips = 0;
            }
        }
        return corners;
    }

    static bool near_limit(const GridProbe::Walks &walks) {
        return std::any_of(walks.begin(), walks.end(), [](const Walk &walk) { return walk.events() > longest_sweep; });
    }

    void search_sweep(const GridProbe &probe, const Habit &habit, Directions live) {
        const Grid &grid = probe.grid();
        live.erase(std::remove_if(live.begin(), live.end(), std::not_fn(is_face)), live.end());
        const Directions steps = grid.periodic == 0 && grid.axes() <= 3 ? probe.find_order(habit, live) : Directions();
        if (steps.empty() || !regular(steps) || two_sided(steps) ||
            (!is_usual(grid) && !plainest_grid(grid, axes_crossed(steps)))) {
            return;
        }
        GridProbe::Walks walks = probe.start();
        int64_t blocks = follow_blocks(probe, habit, steps, walks);
        Directions corners = {travel(steps)};
        if (near_limit(walks)) {
            // Each block is then a line, and the blocks make a loop.
            blocks = 1;
            probe.follow(walks = probe.start(), habit, steps);
        } else {
            corners = follow_corners(probe, habit, steps, blocks, walks);
        }
        if (!worth_proposing(probe.events(walks))) {
            return;
        }
        Proposal proposal = begin_proposal(grid.axes() == 1 ? "sweep2d" : "sweep3d", grid, probe.events(walks));
        Statement &line = proposal.candidate.line;
        line.with("directions", library::directions_text(corners)).with("blocks", blocks);
        std::vector<size_t> order;
        for (const Direction &step : steps) {
            order.push_back(library::leading_axis(step));
        }
        if (!std::is_sorted(order.begin(), order.end())) {
            for (size_t axis = 0; axis < grid.axes(); ++axis) {
                if (corners[0][axis] == 0) {
                    order.push_back(axis);
                }
            }
            line.with("order", axes_text(order));
        }
        if (habit.style->text != "recv,send") {
            line.with("calls", habit.style->text);
        }
        // A single block with nothing to pass on is as much a halo.
        library::append(proposal.oddness, {0, 0, 0, habit.style - styles().data()});
        proposal.candidate = with_open_keys(Statement(line), grid.axes());
        proposals_.push_back(std::move(proposal));
    }

    // Far shorter ones are parts of the longest, and naming their order is the costly step.
    bool worth_proposing(int64_t events) {
        longest_ = std::max(longest_, events);
        return events > 0 && events * 4 >= longest_;
    }

    static constexpr size_t longest_sweep = longest_instance / 4;

    Front &front_;
    const std::vector<int64_t> &members_;
    const Grid &usual_;
    NearPeers peers_;
    unsigned opening_calls_ = 0;
    int64_t longest_ = 0;
    std::vector<Proposal> proposals_;
};

} // namespace

std::vector<Proposal> propose_neighbor_motifs(Front &front, const std::vector<int64_t> &members, const Grid &usual) {
    return NeighborSearch(front, members, usual).run();
}

} // namespace motifdeck::extract::recognise
