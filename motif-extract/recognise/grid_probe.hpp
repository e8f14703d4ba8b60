// A few ranks of a guessed grid (its corners, edges, faces and interior), followed through a guessed style.
#pragma once

#include "deck/motifs/grid.hpp"
#include "recognise/walk.hpp"

#include <map>
#include <tuple>

namespace motifdeck::extract::recognise {

// How a halo or a sweep makes its calls, but for its directions.
struct Habit {
    const Style *style;
    bool by_axis = false;
    bool same = false;
    bool twins_once = false;
    // If the receives have an order of their own: for each send, the place of the one whose direction of
    // travel is received with it.
    std::vector<size_t> arrivals = {};
};

// The ranks that each rank talks to in its next calls.
class NearPeers {
public:
    explicit NearPeers(Front &front) : front_(front) {}
    bool talks(int64_t rank, int64_t peer);

private:
    Front &front_;
    std::unordered_map<int64_t, std::vector<int64_t>> sorted_peers_;
};

class GridProbe {
public:
    using Directions = std::vector<library::Direction>;
    // One for each probed rank.
    using Walks = std::vector<Walk>;

    // `members` are the ranks at the grid's places; `self` is whether a rank sends to itself.
    GridProbe(Front &front, const std::vector<int64_t> &members, library::Grid grid, bool self);

    const library::Grid &grid() const { return grid_; }
    // Whether each probed rank begins with a call to its neighbour on some one side.
    bool plausible() const;
    // The directions along which every probed rank soon exchanges with its neighbour.
    Directions live_directions(NearPeers &peers) const;

    Walks start() const;
    // The events passed, on all the ranks that the probed ones stand for.
    int64_t events(const Walks &walks) const;
    // Whether the second half of each walk is the first again, after longer than it could take to pack its message.
    bool computes_and_repeats(const Walks &walks) const;
    // Goes through one instance with these directions. The walks are of no further use if it fails.
    bool follow(Walks &walks, const Habit &habit, const Directions &directions) const;
    // The longest order of `choices` that the events bear out, taking the earliest choice that fits at each turn.
    // Only `follow` checks the later passes of a single stage. The choices must be the same in every call.
    Directions find_order(const Habit &habit, const Directions &choices) const;
    // The orders of a style's first and second passes, each on its own, from those same choices.
    const std::pair<Directions, Directions> &find_two_orders(const Style &style, const Directions &choices) const;

    // The order of the next pass alone, which the walks then have passed.
    Directions find_pass_order(Walks &walks, const library::Pass &pass, Directions choices) const;

private:
    struct Probe {
        int64_t place;
        int64_t weight;
    };

    int64_t peer(const Probe &probe, const library::Direction &direction) const;
    Partners partners(const Probe &probe, const Habit &habit, const library::Direction &direction) const;
    bool try_leg(Walks &walks, const library::Pass &pass, const Habit &habit,
                 const library::Direction &direction) const;
    bool finish_stage(Walks &walks, const Habit &habit) const;
    bool waits_early() const;
    Directions find_stages(const Habit &habit, Directions choices) const;

    Front &front_;
    const std::vector<int64_t> &members_;
    library::Grid grid_;
    bool self_;
    std::vector<Probe> probes_;
    // Most styles differ only in how they wait, and share these.
    mutable std::map<std::tuple<library::Pass, bool, bool>, Directions> first_orders_;
    mutable std::map<std::pair<library::Pass, library::Pass>, std::pair<Directions, Directions>> two_orders_;
};

} // namespace motifdeck::extract::recognise
