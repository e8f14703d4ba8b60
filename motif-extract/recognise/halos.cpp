// Finds the order and the habits of a halo on a given grid.
#include "recognise/grid_search.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::extract::recognise {
namespace {

using library::Call;
using library::Direction;
using library::Grid;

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

// An axis of one rank could stand anywhere in the grid; it belongs where the code visits it.
bool in_axis_order(const Statement &line) {
    const std::string *order = line.find("order");
    return order == nullptr || std::string("tzyx").find(*order) != std::string::npos;
}

// The keys that give the directions. Returns whether they have a name.
bool name_order(const GridProbe &probe, const Habit &habit, const Directions &found, int64_t events, Statement &line) {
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
            if (!habit.arrivals.empty() || named.size() != found.size() || !probe.follow(walks, habit, named) ||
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

void propose_halo(const GridGuess &guess, const Habit &habit, const Directions &order, int64_t least,
                  std::vector<Proposal> &proposals) {
    const GridProbe &probe = guess.probe;
    const Grid &grid = probe.grid();
    if (!guess.suits(order)) {
        return;
    }
    GridProbe::Walks walks = probe.start();
    if (!probe.follow(walks, habit, order) || probe.events(walks) < least) {
        return;
    }
    // Two ranks that have a communicator to themselves and swap twice are transposing twice. Two that compute and
    // then make the same swap again are in the next step of a loop.
    if (order.size() == 2 && grid.twin(order[0]) && habit.style->passes.size() == 1 &&
        (guess.in_pairs || probe.computes_and_repeats(walks))) {
        return;
    }
    const size_t axes = grid.axes();
    Proposal proposal = guess.proposal(axes == 2 ? "halo2d" : (axes == 3 ? "halo3d" : "stencil"), probe.events(walks));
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
    Directions sides;
    for (const size_t arrival : habit.arrivals) {
        sides.push_back(library::reversed(order[arrival]));
    }
    add(habit.same || !sides.empty(), "receive", habit.same ? "same" : library::directions_text(sides));
    add(guess.self, "self", "yes");
    add(habit.twins_once, "twins", "once");
    const auto yes = [](bool odd) { return odd ? int64_t{1} : 0; };
    library::append(proposal.oddness,
                    {yes(habit.twins_once), yes(!named), yes(!two_sided(order)), habit.style - styles().data(),
                     yes(habit.by_axis), yes(habit.same), __builtin_popcount(grid.periodic),
                     yes(line.find("first") != nullptr), yes(!in_axis_order(line))});
    const Statement shape = line;
    proposal.candidate = with_open_keys(shape, axes);
    proposals.push_back(proposal);
    if (shape.find("receive") != nullptr && grid.periodic != 0) {
        proposal.candidate = with_open_keys(Statement(shape).with("tag", 0), axes);
        proposal.oddness.push_back(1);
        proposals.push_back(proposal);
    }
}

// Where receives and sends are posted in passes of their own, each may have its own order.
void propose_unpaired(const GridGuess &guess, const Style &style, int64_t least, std::vector<Proposal> &proposals) {
    if (style.passes.size() < 2 || style.passes[0].size() > 1 || style.passes[1].size() > 1 ||
        style.has(Call::counts)) {
        return;
    }
    auto [sent, received] = guess.probe.find_two_orders(style, guess.live);
    if (received.size() != sent.size() || !regular(sent)) {
        return;
    }
    if (!library::call_sends(style.passes[0][0])) {
        std::swap(sent, received);
    }
    Habit habit{&style};
    for (const Direction &direction : received) {
        habit.arrivals.push_back(std::find(sent.begin(), sent.end(), direction) - sent.begin());
    }
    if (sent != received) {
        propose_halo(guess, habit, sent, least, proposals);
    }
}

} // namespace

void propose_halos(const GridGuess &guess, const Style &style, int64_t least, std::vector<Proposal> &proposals) {
    const Grid &grid = guess.probe.grid();
    const bool twins =
        std::any_of(guess.live.begin(), guess.live.end(), [&](const Direction &one) { return grid.twin(one); });
    const size_t before = proposals.size();
    for (unsigned variant = 0; variant < 8; ++variant) {
        const Habit habit{&style, (variant & 2U) != 0, (variant & 1U) != 0, (variant & 4U) != 0};
        // All round a longer periodic axis, each rank would wait for the one before it.
        const bool hangs = habit.same && grid.periodic != 0 && (style.passes.size() == 1 || style.has(Call::counts));
        if (hangs || (habit.by_axis && style.passes.size() == 1) || (habit.twins_once && !twins)) {
            continue;
        }
        Directions order = guess.probe.find_order(habit, guess.live);
        while (!order.empty() &&
               (!regular(order) || (habit.same && !two_sided(order)) || runs_on(grid, habit, order))) {
            order.pop_back();
        }
        propose_halo(guess, habit, order, least, proposals);
    }
    if (proposals.size() == before) {
        propose_unpaired(guess, style, least, proposals);
    }
}

} // namespace motifdeck::extract::recognise
