// Finds transposes, rings, ping-pongs, and the communicators of a grid's rows and columns.
#include "recognise/proposals.hpp"
#include "recognise/walk.hpp"

#include <algorithm>

namespace motifdeck::extract::recognise {
namespace {

// The ranks `stride` apart, `size` in all, among which a rank exchanges.
struct RankLine {
    int64_t stride;
    int64_t size;
};

constexpr const char *pairings[] = {"shift", "back", "xor", "ascending", "sum"};

// The partner in each round, for the rank at place `own` of the line that begins with rank 0.
std::vector<int64_t> round_partners(size_t pairing, const RankLine &line, int64_t own, bool self) {
    std::vector<int64_t> partners;
    for (int64_t round = 0; round < line.size || (pairing == 2 && (round & (round - 1)) != 0); ++round) {
        const int64_t places[] = {(own + round) % line.size, (own + line.size - round % line.size) % line.size,
                                  own ^ round, round, (round + line.size - own) % line.size};
        const int64_t place = places[pairing];
        partners.push_back(place >= line.size || (place == own && !self) ? none : place * line.stride);
    }
    return partners;
}

std::vector<int64_t> probed_places(const RankLine &line) { return {1, 0, line.size / 2, line.size - 1}; }

// Whether the probed ranks' next sends, or receives, go round in this order.
bool goes_round(Front &front, const RankLine &line, size_t pairing, bool self, int64_t Event::*side) {
    for (const int64_t own : probed_places(line)) {
        size_t ahead = 0;
        // A round may have two messages, as when counts go before the data.
        int64_t previous = none;
        for (const int64_t partner : round_partners(pairing, line, own, self)) {
            const Event *event = nullptr;
            while (partner != none && (event == nullptr || event->*side == none || event->*side == previous)) {
                event = front.peek(own * line.stride, ahead++);
                if (event == nullptr || (!is_transfer(event->op) && event->op != Op::wait)) {
                    return false;
                }
            }
            if (partner != none && event->*side != partner) {
                return false;
            }
            previous = partner == none ? previous : partner;
        }
    }
    return true;
}

// Gives a statement the keys `grid` and `along`, on the run's usual grid if the line is some of its axes.
void place_on_grid(Statement &statement, const RankLine &line, int64_t ranks, const library::Grid &usual) {
    if (line.size == ranks) {
        statement.with("grid", ranks).with("along", 0);
        return;
    }
    std::vector<int64_t> along;
    int64_t size = 1;
    for (size_t axis = 0; axis < usual.axes() && size < line.size; ++axis) {
        if (usual.strides[axis] == line.stride * size && usual.extents[axis] > 1) {
            along.push_back(static_cast<int64_t>(axis));
            size *= usual.extents[axis];
        }
    }
    std::vector<int64_t> extents = usual.extents;
    if (size != line.size) {
        extents = {line.stride, line.size, ranks / line.stride / line.size};
        along = {line.stride == 1 ? 0 : 1};
        extents.erase(std::remove(extents.begin(), extents.end(), 1), extents.end());
    }
    statement.with("grid", listed(extents)).with("along", listed(along));
}

// On a few ranks, a transpose and a halo can be the same calls. A communicator for the line, or equal
// sizes to all of four ranks or more, speaks for the transpose.
Precedence transpose_precedence(Front &front, const RankLine &line, size_t events) {
    if (line.size < front.ranks() && front.comm(0, front.peek(0, 0)->comm).members.size() == line.size) {
        return distinctive;
    }
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (size_t ahead = 0; ahead < events; ++ahead) {
        if (const Event *event = front.peek(0, ahead); event->to > 0) {
            least = std::min(least, event->bytes);
            most = std::max(most, event->bytes);
        }
    }
    return line.size > 3 && most <= 2 * least ? distinctive : coincidental;
}

struct RoundOrder {
    size_t sends;
    size_t receives;
    bool self;
};

// The events that rank 0 passes, or 0 if a probed rank does not go round in this style.
size_t follow_rounds(Front &front, const RankLine &line, const RoundOrder &order, const Style &style) {
    size_t events = 0;
    for (const int64_t own : probed_places(line)) {
        const std::vector<int64_t> to = round_partners(order.sends, line, own, order.self);
        const std::vector<int64_t> from = round_partners(order.receives, line, own, order.self);
        std::vector<Partners> legs;
        for (size_t round = 0; round < to.size() && to.size() == from.size(); ++round) {
            legs.push_back({to[round], from[round], own * line.stride < to[round]});
        }
        Walk walk(front, own * line.stride);
        if (legs.empty() || !walk.stage(style.passes, legs)) {
            return 0;
        }
        events = own == 0 ? walk.events() : events;
    }
    return events;
}

void propose_rounds(Front &front, const RankLine &line, const RoundOrder &order, const library::Grid &usual,
                    std::vector<Proposal> &proposals) {
    for (const Style &style : styles()) {
        const size_t events = style.sweeps ? 0 : follow_rounds(front, line, order, style);
        if (events == 0) {
            continue;
        }
        Statement statement = motif_line("transpose");
        if (line.size < front.ranks()) {
            place_on_grid(statement, line, front.ranks(), usual);
        }
        statement.with("calls", style.text);
        const bool mirrored = order.receives == (order.sends < 2 ? 1 - order.sends : order.sends);
        if (order.sends != 0) {
            statement.with("pairing", pairings[order.sends]);
        }
        if (!mirrored) {
            statement.with("recv_pairing", pairings[order.receives]);
        }
        if (order.self) {
            statement.with("self", "yes");
        }
        proposals.push_back({with_open_keys(statement, 1),
                             static_cast<int64_t>(events) * front.ranks(),
                             {transpose_precedence(front, line, events), mirrored ? 0 : 1, &style - styles().data(),
                              static_cast<int64_t>(order.sends), static_cast<int64_t>(order.receives)}});
    }
}

} // namespace

std::vector<Proposal> propose_transposes(Front &front, const library::Grid &usual) {
    std::vector<Proposal> proposals;
    for (const std::vector<int64_t> &extents : factorings(front.ranks(), 3, 1)) {
        const RankLine line{extents[0], extents[1]};
        for (const bool self : {false, true}) {
            for (size_t sends = 0; sends < std::size(pairings) && line.size > 1; ++sends) {
                if (!goes_round(front, line, sends, self, &Event::to)) {
                    continue;
                }
                for (size_t receives = 0; receives < std::size(pairings); ++receives) {
                    if (goes_round(front, line, receives, self, &Event::from)) {
                        propose_rounds(front, line, {sends, receives, self}, usual, proposals);
                    }
                }
            }
        }
    }
    return proposals;
}

std::vector<Proposal> propose_rings(Front &front) {
    const int64_t ranks = front.ranks();
    int64_t shift = none;
    for (size_t ahead = 0; ahead < 3 && shift == none && front.peek(0, ahead) != nullptr; ++ahead) {
        shift = front.peek(0, ahead)->to;
    }
    std::vector<Proposal> proposals;
    for (const Style &style : styles()) {
        for (const bool token : {false, true}) {
            const bool neighbors = shift == 1 || shift == ranks - 1;
            bool good = shift > 0 && (neighbors || !token);
            int64_t events = 0;
            for (int64_t rank = 0; rank < ranks && good; ++rank) {
                const int64_t to = (rank + shift) % ranks;
                const int64_t from = (rank + ranks - shift) % ranks;
                const Partners out{to, none, true};
                const Partners in{none, from, true};
                Walk walk(front, rank);
                good = token ? walk.stage(style.passes, {rank == 0 ? out : in}) &&
                                   walk.stage(style.passes, {rank == 0 ? in : out})
                             : walk.stage(style.passes, {{to, from, neighbors ? rank % 2 == 0 : rank < to}});
                events += static_cast<int64_t>(walk.events());
            }
            if (!good) {
                continue;
            }
            Statement line = motif_line("ring");
            if (shift != 1) {
                line.with("shift", 2 * shift > ranks ? shift - ranks : shift);
            }
            if (token) {
                line.with("token", "yes");
            }
            if (style.text != "sendrecv") {
                line.with("calls", style.text);
            }
            // Ranks that swap in pairs are on an axis of two.
            const Precedence precedence = 2 * shift == ranks && !token ? coincidental : distinctive;
            proposals.push_back({with_open_keys(line, 1), events, {precedence, 2, &style - styles().data()}});
        }
    }
    return proposals;
}

std::vector<Proposal> propose_pingpongs(Front &front) {
    const Event *events = front.next(0, 2);
    if (events == nullptr || events[0].op != Op::send || events[0].to < 1 || events[1].from != events[0].to) {
        return {};
    }
    Statement line = motif_line("pingpong");
    if (events[0].to != 1) {
        line.with("peer", events[0].to);
    }
    return {{with_open_keys(line, 1), 4, {distinctive}}};
}

std::vector<Proposal> propose_splits(Front &front, const library::Grid &usual) {
    const Event *split = front.peek(0, 0);
    if (split == nullptr || split->op != Op::comm_split || split->list.empty()) {
        return {};
    }
    const auto size = static_cast<int64_t>(split->list.size());
    const RankLine line{size > 1 ? split->list[1] : 1, size};
    if (line.stride < 1 || front.ranks() % (line.stride * size) != 0) {
        return {};
    }
    Statement statement = op("comm_split");
    if (split->comm != world) {
        statement.with("comm", split->comm);
    }
    statement.with("new", split->made);
    if (size == 1 && front.ranks() > 1) {
        statement.with("grid", listed({1, front.ranks()})).with("along", 0);
    } else {
        place_on_grid(statement, line, front.ranks(), usual);
    }
    return {{{statement, {}}, front.ranks(), {distinctive}}};
}

} // namespace motifdeck::extract::recognise
