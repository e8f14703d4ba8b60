#include "recognise/grid_probe.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::extract::recognise {

using library::crossed_axes;
using library::Direction;
using library::reversed;

namespace {

// Enough for 80 neighbours, with counts and a wait for each message.
constexpr size_t probed_events = 512;

GridProbe::Directions every_direction(size_t axes) {
    std::vector<size_t> order(axes);
    std::iota(order.begin(), order.end(), 0);
    GridProbe::Directions all = library::directions_in_order(order, axes, -1);
    // Faces first, each with its opposite, so that short axes give the plainest description.
    std::stable_sort(all.begin(), all.end(), [&](const Direction &a, const Direction &b) {
        return library::size_class(a, axes) < library::size_class(b, axes);
    });
    return all;
}

const GridProbe::Directions &directions_on(size_t axes) {
    static const GridProbe::Directions all[] = {every_direction(1), every_direction(2), every_direction(3),
                                                every_direction(4)};
    return all[axes - 1];
}

} // namespace

bool NearPeers::talks(int64_t rank, int64_t peer) {
    const auto [entry, fresh] = sorted_peers_.try_emplace(rank);
    std::vector<int64_t> &peers = entry->second;
    if (fresh) {
        for (size_t ahead = 0; ahead < probed_events; ++ahead) {
            const Event *event = front_.peek(rank, ahead);
            if (event == nullptr || (!is_transfer(event->op) && event->op != Op::wait)) {
                break;
            }
            peers.insert(peers.end(), {event->to, event->from});
        }
        std::sort(peers.begin(), peers.end());
    }
    return std::binary_search(peers.begin(), peers.end(), peer);
}

GridProbe::GridProbe(Front &front, const std::vector<int64_t> &members, library::Grid grid, bool self)
    : front_(front), members_(members), grid_(std::move(grid)), self_(self), probes_{{0, 1}} {
    for (size_t axis = 0; axis < grid_.axes(); ++axis) {
        const int64_t last = grid_.extents[axis] - 1;
        std::vector<Probe> more;
        for (const Probe &probe : probes_) {
            // The interior comes first, as it has the most to disagree with.
            if (last > 1) {
                more.push_back({probe.place + grid_.strides[axis], probe.weight * (last - 1)});
            }
            if (last > 0) {
                more.push_back({probe.place + last * grid_.strides[axis], probe.weight});
            }
            more.push_back(probe);
        }
        probes_ = std::move(more);
    }
}

int64_t GridProbe::peer(const Probe &probe, const Direction &direction) const {
    const int64_t place = grid_.neighbor(probe.place, direction);
    return place == none || (place == probe.place && !self_) ? none : members_[place];
}

bool GridProbe::plausible() const {
    const Directions &all = directions_on(grid_.axes());
    return std::any_of(all.begin(), all.end(), [&](const Direction &direction) {
        bool any = false;
        for (const Probe &probe : probes_) {
            const int64_t other = peer(probe, direction);
            const Event *event = front_.peek(members_[probe.place], 0);
            // Where ranks take turns, half of them begin on the other side.
            const int64_t behind = peer(probe, reversed(direction));
            const auto reaches = [&](int64_t rank) {
                return rank != none && (event->to == rank || event->from == rank);
            };
            if (other != none && (event == nullptr || (!reaches(other) && !reaches(behind)))) {
                return false;
            }
            any = any || other != none;
        }
        return any;
    });
}

GridProbe::Directions GridProbe::live_directions(NearPeers &peers) const {
    Directions live;
    for (const Direction &direction : directions_on(grid_.axes())) {
        bool any = false;
        const bool all = std::all_of(probes_.begin(), probes_.end(), [&](const Probe &probe) {
            const int64_t other = peer(probe, direction);
            any = any || other != none;
            return other == none || peers.talks(members_[probe.place], other);
        });
        if (any && all) {
            live.push_back(direction);
        }
    }
    return live;
}

GridProbe::Walks GridProbe::start() const {
    Walks walks;
    walks.reserve(probes_.size());
    for (const Probe &probe : probes_) {
        walks.emplace_back(front_, members_[probe.place]);
    }
    return walks;
}

bool GridProbe::computes_and_repeats(const Walks &walks) const {
    constexpr int64_t longest_call_ns = 10000;
    constexpr int64_t slowest_packing_ns_per_byte = 8;
    for (size_t index = 0; index < probes_.size(); ++index) {
        const size_t half = walks[index].events() / 2;
        const Event *first = half > 0 ? front_.next(members_[probes_[index].place], 2 * half) : nullptr;
        const auto is_same = [](const Event &a, const Event &b) {
            return a.site == b.site && a.bytes == b.bytes && a.recv_bytes == b.recv_bytes;
        };
        if (first == nullptr || !std::equal(first, first + half, first + half, is_same)) {
            return false;
        }
        int64_t packing_ns = longest_call_ns;
        for (size_t at = 0; at < half; ++at) {
            packing_ns += slowest_packing_ns_per_byte * (first[at].bytes + first[at].recv_bytes) / 2;
        }
        if (first[half].gap_ns <= packing_ns) {
            return false;
        }
    }
    return true;
}

int64_t GridProbe::events(const Walks &walks) const {
    int64_t total = 0;
    for (size_t index = 0; index < probes_.size(); ++index) {
        total += probes_[index].weight * static_cast<int64_t>(walks[index].events());
    }
    return total;
}

Partners GridProbe::partners(const Probe &probe, const Habit &habit, const Direction &direction) const {
    return {peer(probe, direction), peer(probe, habit.same ? direction : reversed(direction)),
            grid_.coordinate(probe.place, library::leading_axis(direction)) % 2 == 0};
}

bool GridProbe::finish_stage(Walks &walks, const Habit &habit) const {
    return std::all_of(walks.begin(), walks.end(), [&](Walk &walk) { return walk.finish_stage(habit.style->passes); });
}

bool GridProbe::follow(Walks &walks, const Habit &habit, const Directions &directions) const {
    for (size_t index = 0; index < probes_.size(); ++index) {
        for (auto at = directions.begin(); at != directions.end(); ++at) {
            const bool skipped =
                habit.twins_once && grid_.twin(*at) && std::find(directions.begin(), at, reversed(*at)) != at;
            const bool last = at + 1 == directions.end() || (habit.by_axis && crossed_axes(at[1]) != crossed_axes(*at));
            Partners leg = partners(probes_[index], habit, *at);
            if (!habit.arrivals.empty()) {
                leg.from = peer(probes_[index], reversed(directions[habit.arrivals[at - directions.begin()]]));
            }
            if ((!skipped && !walks[index].add_leg(habit.style->passes[0], leg)) ||
                (last && !walks[index].finish_stage(habit.style->passes))) {
                return false;
            }
        }
    }
    return true;
}

bool GridProbe::try_leg(Walks &walks, const library::Pass &pass, const Habit &habit, const Direction &direction) const {

    for (size_t index = 0; index < probes_.size(); ++index) {
        if (!walks[index].could_add_leg(pass, partners(probes_[index], habit, direction))) {
            return false;
        }
    }
    Walks next = walks;
    for (size_t index = 0; index < probes_.size(); ++index) {
        if (!next[index].add_leg(pass, partners(probes_[index], habit, direction))) {
            return false;
        }
    }
    walks = std::move(next);
    return true;
}

GridProbe::Directions GridProbe::find_pass_order(Walks &walks, const library::Pass &pass, Directions choices) const {
    Directions order;
    for (auto at = choices.begin(); at != choices.end();) {
        if (try_leg(walks, pass, {}, *at)) {
            order.push_back(*at);
            choices.erase(at);
            at = choices.begin();
        } else {
            ++at;
        }
    }
    return order;
}

const std::pair<GridProbe::Directions, GridProbe::Directions> &
GridProbe::find_two_orders(const Style &style, const Directions &choices) const {
    const auto [entry, fresh] = two_orders_.try_emplace({style.passes[0], style.passes[1]});
    if (fresh) {
        Walks walks = start();
        entry->second.first = find_pass_order(walks, style.passes[0], choices);
        entry->second.second = find_pass_order(walks, style.passes[1], entry->second.first);
    }
    return entry->second;
}

// Whether the first requests are few enough to be those of the two faces on one axis.
bool GridProbe::waits_early() const {
    int posted = 0;
    for (size_t ahead = 0; ahead < 8; ++ahead) {
        const Event *event = front_.peek(members_[probes_[0].place], ahead);
        if (event == nullptr || event->op == Op::wait) {
            break;
        }
        posted += event->request != none ? 1 : 0;
    }
    return posted <= 4;
}

GridProbe::Directions GridProbe::find_order(const Habit &habit, const Directions &choices) const {
    if (habit.by_axis) {
        return waits_early() ? find_stages(habit, choices) : Directions();
    }
    const auto [entry, fresh] = first_orders_.try_emplace({habit.style->passes[0], habit.same, habit.twins_once});
    if (fresh) {
        entry->second = find_stages(habit, choices);
    }
    return entry->second;
}

GridProbe::Directions GridProbe::find_stages(const Habit &habit, Directions choices) const {
    Walks walks = start();
    Directions order;
    for (;;) {
        const size_t settled = order.size();
        for (auto at = choices.begin(); at != choices.end();) {
            const bool elsewhere =
                habit.by_axis && order.size() > settled && crossed_axes(*at) != crossed_axes(order.back());
            if (elsewhere || !try_leg(walks, habit.style->passes[0], habit, *at)) {
                ++at;
                continue;
            }
            order.push_back(*at);
            choices.erase(at);
            const auto twin = std::find(choices.begin(), choices.end(), reversed(order.back()));
            if (habit.twins_once && grid_.twin(order.back()) && twin != choices.end()) {
                order.push_back(*twin);
                choices.erase(twin);
            }
            at = choices.begin();
        }
        if (!habit.by_axis) {
            return order;
        }
        if (order.size() == settled || !finish_stage(walks, habit)) {
            order.resize(settled);
            return order;
        }
    }
}

} // namespace motifdeck::extract::recognise
