#include "recognise/turns.hpp"

#include <set>

namespace motifdeck::extract {
namespace {

// One call for one partner, which goes by its place among the neighbours.
struct Turn {
    std::string call;
    size_t partner;
};
// Posts, waits, or blocking calls of one kind, in a row. Their order among themselves does not count.
using TurnGroup = std::vector<Turn>;

// Both ways along an axis of two ranks lead to the same rank.
Direction travel(const Placement &placement, int64_t from, int64_t to) {
    Direction direction = placement.direction(from, to);
    for (size_t axis = 0; axis < placement.grid.axes(); ++axis) {
        direction[axis] = placement.grid.extents[axis] == 2 && direction[axis] != 0 ? int8_t{-1} : direction[axis];
    }
    return direction;
}

// Such as "irecv+isend:0-2", or "irecv:0,irecv:2,isend:1".
std::string passes_of(const TurnGroup &group, size_t partners) {
    std::vector<std::pair<std::string, std::set<size_t>>> calls;
    for (const Turn &turn : group) {
        const auto known =
            std::find_if(calls.begin(), calls.end(), [&](const auto &own) { return own.first == turn.call; });
        (known != calls.end() ? *known : calls.emplace_back(turn.call, std::set<size_t>())).second.insert(turn.partner);
    }
    const auto is_made_once = [](const auto &own) { return own.first == "wait" || own.first.back() == 's'; };
    if (calls.size() == 2 && calls[0].second == calls[1].second && group[0].call != group[1].call &&
        std::none_of(calls.begin(), calls.end(), is_made_once)) {
        calls = {{calls[0].first + "+" + calls[1].first, calls[0].second}};
    }
    std::string text;
    for (const auto &[call, own] : calls) {
        for (auto first = own.begin(); first != own.end();) {
            size_t last = *first;
            for (; own.count(last + 1) != 0;) {
                ++last;
            }
            const std::string range = std::to_string(*first) + (last > *first ? "-" + std::to_string(last) : "");
            text += "," + call + (own.size() == partners ? "" : ":" + range);
            first = own.upper_bound(last);
        }
    }
    return text;
}

} // namespace

std::optional<Turns> turns_seen(const Graph &graph, const Placement &placement) {
    const size_t part = graph.distinct[0];
    const int64_t rank = graph.parts[part].rank;
    const std::vector<const Action *> actions = graph.actions(part);
    if (graph.parts[part].size() > 1 || graph.is_reactive) {
        return std::nullopt;
    }
    Turns turns;
    std::multimap<Direction, size_t> unreceived;
    for (const Action *action : actions) {
        if (action->event.sends()) {
            const size_t partner = turns.neighbors.size();
            unreceived.emplace(turns.neighbors.emplace_back(travel(placement, rank, rank + action->to_offset)),
                               partner);
        }
    }
    std::vector<TurnGroup> groups;
    // By slot, the wait that ends it.
    std::map<int64_t, Turn> open;
    size_t sent = 0;
    for (size_t at = 0; at < actions.size(); ++at) {
        const Event &event = actions[at]->event;
        if (at == 0 || group_of(event) != group_of(actions[at - 1]->event)) {
            groups.emplace_back();
        }
        if (event.op == Op::wait && actions[at]->waits_for_all && actions[at]->list.size() > 1) {
            for (size_t partner = 0; partner < turns.neighbors.size(); ++partner) {
                groups.back().push_back({"wait", partner});
            }
            continue;
        }
        if (event.op == Op::wait) {
            for (const int64_t slot : actions[at]->list) {
                groups.back().push_back(
                    {open[slot].call + (actions[at]->list.size() > 1 ? "s" : ""), open[slot].partner});
            }
            continue;
        }
        const Direction way = travel(placement, rank + actions[at]->from_offset, rank);
        if (event.op != Op::send && (event.op != Op::recv || unreceived.count(way) == 0)) {
            return std::nullopt;
        }
        const size_t partner = event.sends() ? sent++ : unreceived.extract(unreceived.lower_bound(way)).mapped();
        const std::string call = event.sends() ? "send" : "recv";
        groups.back().push_back({(event.request != none ? "i" : "") + call, partner});
        open[event.request] = {"wait_" + call, partner};
    }
    for (const TurnGroup &group : groups) {
        turns.calls += passes_of(group, turns.neighbors.size());
    }
    turns.calls.erase(0, 1);
    return unreceived.empty() ? std::optional(turns) : std::nullopt;
}

} // namespace motifdeck::extract
