// Finds the corners and the blocks of a sweep on a given grid.
#include "recognise/grid_search.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace motifdeck::extract::recognise {
namespace {

using library::Direction;
using library::Grid;

constexpr size_t longest_sweep = longest_instance / 4;

bool near_limit(const GridProbe::Walks &walks) {
    return std::any_of(walks.begin(), walks.end(), [](const Walk &walk) { return walk.events() > longest_sweep; });
}

// Passes all the blocks of a sweep in these directions, and counts them.
int64_t follow_blocks(const GridProbe &probe, const Habit &habit, const Directions &steps, GridProbe::Walks &walks) {
    int64_t blocks = 0;
    for (GridProbe::Walks next = walks; probe.follow(next, habit, steps); ++blocks) {
        walks = next;
    }
    return blocks;
}

Direction travel(const Directions &steps) {
    Direction sum{};
    for (const Direction &step : steps) {
        sum[library::leading_axis(step)] = step[library::leading_axis(step)];
    }
    return sum;
}

// The sweeps from further corners that follow with as many blocks each.
Directions follow_corners(const GridProbe &probe, const Habit &habit, const Directions &first, int64_t blocks,
                          GridProbe::Walks &walks) {
    Directions corners = {travel(first)};
    for (unsigned flips = 1; flips < 1U << first.size(); ++flips) {
        Directions steps = first;
        for (size_t index = 0; index < steps.size(); ++index) {
            steps[index] = (flips >> index & 1U) != 0 ? library::reversed(steps[index]) : steps[index];
        }
        GridProbe::Walks next = walks;
        if (!lists(corners, travel(steps)) && follow_blocks(probe, habit, steps, next) == blocks && !near_limit(next)) {
            corners.push_back(travel(steps));
            walks = std::move(next);
            flips = 0;
        }
    }
    return corners;
}

// The axes of these steps in order, and then those that the sweep does not cross.
std::string order_text(const Directions &steps, size_t axes) {
    std::vector<size_t> order;
    std::transform(steps.begin(), steps.end(), std::back_inserter(order), library::leading_axis);
    for (size_t axis = 0; axis < axes; ++axis) {
        if (std::count(order.begin(), order.end(), axis) == 0) {
            order.push_back(axis);
        }
    }
    return axes_text(order);
}

// `steps` are in the order of the sends.
void propose_sweep(const GridGuess &guess, const Habit &habit, const Directions &steps,
                   std::vector<Proposal> &proposals) {
    const GridProbe &probe = guess.probe;
    const size_t axes = probe.grid().axes();
    GridProbe::Walks walks = probe.start();
    int64_t blocks = follow_blocks(probe, habit, steps, walks);
    if (blocks == 0) {
        return;
    }
    Directions corners = {travel(steps)};
    if (near_limit(walks)) {
        // Each block is then a line, and the blocks make a loop.
        blocks = 1;
        probe.follow(walks = probe.start(), habit, steps);
    } else {
        corners = follow_corners(probe, habit, steps, blocks, walks);
    }
    Proposal proposal = guess.proposal(axes == 1 ? "sweep2d" : "sweep3d", probe.events(walks));
    Statement line = proposal.candidate.line;
    line.with("directions", library::directions_text(corners)).with("blocks", blocks);
    const std::string order =
        order_text(habit.arrivals.empty() ? steps : Directions(steps.rbegin(), steps.rend()), axes);
    if (order != axis_letters.substr(0, axes)) {
        line.with("order", order);
    }
    if (!habit.arrivals.empty()) {
        line.with("send_order", order_text(steps, axes));
    }
    if (habit.style->text != "recv,send") {
        line.with("calls", habit.style->text);
    }
    // A single block with nothing to pass on is as much a halo.
    library::append(proposal.oddness, {0, 0, 0, habit.style - styles().data()});
    proposal.candidate = with_open_keys(line, axes);
    proposals.push_back(std::move(proposal));
}

} // namespace

void propose_sweeps(const GridGuess &guess, const Style &style, std::vector<Proposal> &proposals) {
    if (guess.probe.grid().periodic != 0 || guess.probe.grid().axes() > 3) {
        return;
    }
    Directions faces;
    std::copy_if(guess.live.begin(), guess.live.end(), std::back_inserter(faces), is_face);
    GridProbe::Walks walks = guess.probe.start();
    Directions steps = guess.probe.find_pass_order(walks, style.passes[0], faces);
    if (!guess.suits(steps) || !regular(steps) || two_sided(steps)) {
        return;
    }
    Habit habit{&style};
    propose_sweep(guess, habit, steps, proposals);
    if (steps.size() > 1) {
        // The code may send in the reverse of the order in which it receives.
        habit.arrivals.resize(steps.size());
        std::iota(habit.arrivals.rbegin(), habit.arrivals.rend(), 0);
        std::reverse(steps.begin(), steps.end());
        propose_sweep(guess, habit, steps, proposals);
    }
}

} // namespace motifdeck::extract::recognise
