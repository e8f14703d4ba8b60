// Halo exchanges on a grid of ranks: halo2d, halo3d and stencil.
#include "deck/base/text.hpp"
#include "deck/events/tags.hpp"
#include "deck/motifs/exchange.hpp"
#include "deck/motifs/grid.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace motifdeck {
namespace library {
namespace {

unsigned read_periodic(const MotifCall &call, size_t axes) {
    const std::vector<int64_t> flags = call.integers("periodic");
    if (flags.size() > axes) {
        call.fail("periodic has more items than the grid has axes");
    }
    unsigned periodic = 0;
    for (size_t axis = 0; axis < axes; ++axis) {
        periodic |= item_of(call, "periodic", flags, axis) != 0 ? 1U << axis : 0U;
    }
    return periodic;
}

std::vector<Direction> read_neighbors(const MotifCall &call, size_t axes) {
    const std::string word = lower(call.word("neighbors"));
    if (word.find_first_of("+-") == 0) {
        return read_directions(call, "neighbors", axes);
    }
    const std::vector<size_t> order = read_axis_order(call, "order", axes);
    std::string counts;
    for (size_t most = 1; most <= axes; ++most) {
        std::vector<Direction> directions = directions_in_order(order, most, call.word("first") == "plus" ? 1 : -1);
        const std::string count = std::to_string(directions.size());
        if (word == count || (word == "faces" && most == 1) || (word == "edges" && most == std::min<size_t>(2, axes)) ||
            (word == "all" && most == axes)) {
            return directions;
        }
        counts += count + ", ";
    }
    call.fail("neighbors must be faces, edges, all, " + counts + "or a list of directions such as -x,+x");
    return {};
}

// The size of the message that travels in each direction, from `bytes` or from the domain's cells.
class HaloSizes {
public:
    HaloSizes(const MotifCall &call, const PlacedGrid &grid)
        : call_(call), grid_(grid), cells_(read_cells(call, grid.axes(), grid)), forward_(call.values("bytes")),
          back_(call.has("back_bytes") ? call.values("back_bytes") : forward_) {}

    std::string operator()(const Direction &direction) const {
        if (cells_.empty()) {
            const bool back = direction[leading_axis(direction)] < 0 && call_.has("back_bytes");
            return item_of(call_, back ? "back_bytes" : "bytes", back ? back_ : forward_,
                           size_class(direction, grid_.axes()));
        }
        // Both ends have the same share of every axis that the message does not cross.
        std::string bytes = call_.value("cell_bytes") + "*" + call_.value("fields");
        for (size_t axis = 0; axis < grid_.axes(); ++axis) {
            bytes += "*" + (direction[axis] != 0 ? item_of(call_, "depth", call_.values("depth"), axis)
                                                 : std::to_string(grid_.share(cells_[axis], axis)));
        }
        return bytes;
    }

private:
    const MotifCall &call_;
    const PlacedGrid &grid_;
    std::vector<int64_t> cells_;
    std::vector<std::string> forward_;
    std::vector<std::string> back_;
};

struct HaloShape {
    std::vector<Direction> directions;
    // For each of those, the direction in which the message that is received with it travels.
    std::vector<Direction> arriving;
    bool by_axis = false;
    bool self = false;
    bool twins_once = false;
};

struct HaloMessage {
    // A place on the grid, or none.
    int64_t peer;
    Direction travel;
    int64_t tag = 0;
};

struct HaloLeg {
    HaloMessage out;
    HaloMessage in;
};

std::vector<Direction> read_arriving(const MotifCall &call, const std::vector<Direction> &directions, size_t axes) {
    const std::string word = lower(call.word("receive"));
    if (word == "opposite") {
        return directions;
    }
    std::vector<Direction> sorted = directions;
    std::sort(sorted.begin(), sorted.end());
    if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
        call.fail("neighbors lists " + directions_text({*twice}) + " twice, which needs receive=opposite");
    }
    const bool given = word.find_first_of("+-") == 0;
    if (given ? call.word("twins") == "once" || call.word("by_axis") == "yes" : word != "same") {
        call.fail("receive must be opposite, same, or (without by_axis and twins) a list of directions such as -x,+x");
    }
    std::set<Direction> sent(sorted.begin(), sorted.end());
    std::vector<Direction> arriving = given ? read_directions(call, "receive", axes) : directions;
    for (Direction &side : arriving) {
        side = reversed(side);
        if (sent.erase(side) == 0) {
            call.fail("receiving from " + directions_text({reversed(side)}) + " needs " + directions_text({side}) +
                      " among the neighbors, once for each time");
        }
    }
    if (!sent.empty()) {
        call.fail("receive must also list " + directions_text({reversed(*sent.begin())}));
    }
    return arriving;
}

// On a short periodic axis one rank is several neighbours. Tags keep each message to the receive that is
// meant for its direction, where order alone would not.
void tag_by_direction(std::vector<HaloLeg> &legs, const Exchange &exchange) {
    const std::vector<int64_t> sent_at = exchange.turns(legs.size(), true);
    const std::vector<int64_t> received_at = exchange.turns(legs.size(), false);
    // The nth message that is sent in a direction is the nth that is received from it.
    std::multimap<Direction, size_t> unmet;
    for (size_t leg = 0; leg < legs.size(); ++leg) {
        unmet.emplace(legs[leg].in.travel, leg);
    }
    // For each side, by peer and the turn of the send: the message, and the turn of its receive.
    std::map<int64_t, std::map<int64_t, std::pair<HaloMessage *, int64_t>>> sides[2];
    for (size_t leg = 0; leg < legs.size(); ++leg) {
        const size_t met = unmet.extract(unmet.lower_bound(legs[leg].out.travel)).mapped();
        sides[0][legs[leg].out.peer][sent_at[leg]] = {&legs[leg].out, received_at[met]};
        sides[1][legs[met].in.peer][sent_at[leg]] = {&legs[met].in, received_at[met]};
    }
    for (auto &channels : sides) {
        channels.erase(none);
        for (const auto &[peer, messages] : channels) {
            std::vector<int64_t> places;
            for (const auto &[turn, message] : messages) {
                places.push_back(message.second);
            }
            const std::vector<int64_t> tags = canonical_tags(places);
            auto tag = tags.begin();
            for (const auto &[turn, message] : messages) {
                message.first->tag = *tag++;
            }
        }
    }
}

std::vector<std::vector<HaloLeg>> halo_stages(const HaloShape &shape, const Grid &grid, int64_t place,
                                              const Exchange &exchange) {
    const auto peer = [&](const Direction &towards) {
        const int64_t other = grid.neighbor(place, towards);
        return other == place && !shape.self ? none : other;
    };
    std::vector<HaloLeg> legs;
    std::set<Direction> done;
    for (size_t turn = 0; turn < shape.directions.size(); ++turn) {
        const Direction &direction = shape.directions[turn];
        const bool once = shape.twins_once && grid.twin(direction);
        if (!once || done.count(reversed(direction)) == 0) {
            const Direction arriving = once ? direction : shape.arriving[turn];
            legs.push_back({{peer(direction), direction}, {peer(reversed(arriving)), arriving}});
            if (once) {
                done.insert(direction);
            }
        }
    }
    if (grid.periodic != 0 || exchange.takes_turns()) {
        tag_by_direction(legs, exchange);
    }
    std::vector<std::vector<HaloLeg>> stages;
    for (const HaloLeg &leg : legs) {
        if (stages.empty() ||
            (shape.by_axis && crossed_axes(stages.back()[0].out.travel) != crossed_axes(leg.out.travel))) {
            stages.emplace_back();
        }
        stages.back().push_back(leg);
    }
    return stages;
}

// `axes` is 0 for any number.
template <size_t axes>
std::vector<Statement> expand_halo(const MotifCall &call) {
    PlacedGrid grid = read_grid(call);
    if (axes != 0 && grid.axes() != axes) {
        call.fail("this motif needs a grid of " + std::to_string(axes) + " axes; stencil takes any number");
    }
    grid.periodic = read_periodic(call, grid.axes());
    HaloShape shape;
    shape.directions = read_neighbors(call, grid.axes());
    shape.arriving = read_arriving(call, shape.directions, grid.axes());
    shape.by_axis = call.word("by_axis") == "yes";
    shape.self = call.word("self") == "yes";
    shape.twins_once = call.word("twins") == "once";
    const HaloSizes sizes(call, grid);
    const int64_t messages = bounded(call, "messages", 1, most_messages_each);
    Exchange exchange(call);
    if (grid.place == none) {
        return {};
    }
    const auto message = [&](const HaloMessage &planned) {
        return planned.peer == none ? Message()
                                    : Message{grid.rank_at(planned.peer), sizes(planned.travel),
                                              size_class(planned.travel, grid.axes()), planned.tag};
    };
    std::vector<Statement> body;
    for (const std::vector<HaloLeg> &stage : halo_stages(shape, grid, grid.place, exchange)) {
        std::vector<Leg> legs;
        legs.reserve(stage.size() * messages);
        for (const HaloLeg &leg : stage) {
            const bool even = grid.coordinate(grid.place, leading_axis(leg.out.travel)) % 2 == 0;
            legs.insert(legs.end(), messages, {message(leg.out), message(leg.in), even ? "1" : "0"});
        }
        append(body, exchange.stage(legs));
    }
    append(body, exchange.finish());
    return body;
}

std::vector<MotifKey> halo_keys(std::string_view grid, size_t axes) {
    std::vector<MotifKey> keys = {
        {"periodic", Meaning::number, "no"},
        {"neighbors", Meaning::phrase, "faces", {"faces", "edges", "all", axis_letters}},
        {"first", Meaning::word, "minus", {"minus", "plus"}},
        {"by_axis", Meaning::word, "no", {"no", "yes"}},
        {"receive", Meaning::phrase, "opposite", {"opposite", "same", axis_letters}},
        {"self", Meaning::word, "no", {"no", "yes"}},
        {"twins", Meaning::word, "both", {"both", "once"}},
        {"bytes", Meaning::size, "1KiB"},
        {"back_bytes", Meaning::size, ""},
        {"messages", Meaning::count, "1"},
        {"depth", Meaning::count, "1"},
    };
    append(keys, grid_keys(grid));
    append(keys, cell_keys(axes));
    append(keys, exchange_keys("irecv,isend,wait"));
    return keys;
}

} // namespace
} // namespace library

std::vector<Motif> halo_motifs() {
    using namespace library;
    return {
        {"halo2d", halo_keys("grid(ranks,2)", 2), expand_halo<2>},
        {"halo3d", halo_keys("grid(ranks,3)", 3), expand_halo<3>},
        {"stencil", halo_keys("ranks", max_axes), expand_halo<0>},
    };
}

} // namespace motifdeck
