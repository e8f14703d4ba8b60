// Wavefronts that cross a grid of ranks block by block: sweep2d and sweep3d.
#include "deck/motifs/exchange.hpp"
#include "deck/motifs/grid.hpp"

#include <algorithm>

namespace motifdeck {
namespace library {
namespace {

constexpr size_t most_sweeps = 256;

// Octants that differ only along an axis that the ranks do not share out follow one another.
std::vector<Direction> read_sweeps(const MotifCall &call, size_t domain_axes, size_t grid_axes) {
    if (call.has("directions")) {
        std::vector<Direction> sweeps = read_directions(call, "directions", grid_axes);
        if (call.has("octants") || sweeps.size() > most_sweeps) {
            call.fail("give either octants or up to " + std::to_string(most_sweeps) + " directions");
        }
        return sweeps;
    }
    std::vector<Direction> sweeps(bounded(call, "octants", 1, int64_t{1} << domain_axes));
    for (size_t octant = 0; octant < sweeps.size(); ++octant) {
        for (size_t axis = 0; axis < grid_axes; ++axis) {
            sweeps[octant][axis] = (octant >> (domain_axes - grid_axes + axis) & 1U) != 0 ? -1 : 1;
        }
    }
    return sweeps;
}

// The blocks of one sweep, numbered by `_b`, and the size of the message across each axis.
struct SweepBlocks {
    std::string count;
    std::vector<std::string> bytes;
};

// The domain's last axis is cut into blocks of planes, and the angles into blocks too.
SweepBlocks blocks_of_cells(const MotifCall &call, const PlacedGrid &grid, const std::vector<int64_t> &cells) {
    const size_t last = cells.size() - 1;
    if (grid.axes() > last || call.has("blocks")) {
        call.fail(call.has("blocks") ? "with cells, k_block and angle_block decide the blocks; leave out blocks"
                                     : "with cells, the grid has one axis fewer than the domain; or give bytes");
    }
    const auto cut = [&](int64_t whole, const char *key, const std::string &index) {
        const int64_t size = call.has(key) ? bounded(call, key, 1) : whole;
        const std::string each = std::to_string(size);
        return std::pair{std::to_string((whole + size - 1) / size),
                         "min(" + each + "," + std::to_string(whole) + "-" + each + "*" + index + ")"};
    };
    const std::string k_blocks = cut(cells[last], "k_block", "").first;
    const std::string planes = cut(cells[last], "k_block", "(_b%" + k_blocks + ")").second;
    const auto [angle_blocks, angles] = cut(bounded(call, "angles", 1), "angle_block", "(_b//" + k_blocks + ")");
    SweepBlocks blocks{k_blocks + "*" + angle_blocks, {}};
    for (size_t axis = 0; axis < grid.axes(); ++axis) {
        std::string bytes = call.value("cell_bytes") + "*" + call.value("fields") + "*" + planes + "*" + angles;
        for (size_t other = 0; other < last; ++other) {
            if (other != axis) {
                bytes += "*" + std::to_string(other < grid.axes() ? grid.share(cells[other], other) : cells[other]);
            }
        }
        blocks.bytes.push_back(bytes);
    }
    return blocks;
}

SweepBlocks read_blocks(const MotifCall &call, const PlacedGrid &grid, size_t domain_axes) {
    const std::vector<int64_t> cells = read_cells(call, domain_axes, grid);
    if (!cells.empty()) {
        return blocks_of_cells(call, grid, cells);
    }
    if (call.has("k_block") || call.has("angles") || call.has("angle_block")) {
        call.fail("k_block, angles and angle_block need the domain's cells; with bytes, give blocks");
    }
    return {call.value("blocks"), call.values("bytes")};
}

// The first pass that sends. Every receive must be complete by then.
size_t first_sending_pass(const MotifCall &call, const std::vector<Pass> &passes) {
    bool received = false;
    bool posted = false;
    for (size_t at = 0; at < passes.size(); ++at) {
        if (received && call_sends(passes[at].calls[0])) {
            return at;
        }
        for (const PassCall step : passes[at].calls) {
            posted = posted || step == PassCall::irecv;
            received =
                received || step == PassCall::recv ||
                (posted && (step == PassCall::wait || step == PassCall::wait_recv || step == PassCall::wait_recvs));
        }
    }
    call.fail("a sweep completes its receives before it sends, as in calls=recv,send or calls=irecv,wait,isend,wait");
    return 0;
}

Statement only_if(std::string condition, std::vector<Statement> body) {
    Statement block;
    block.kind = Kind::when;
    block.head = std::move(condition);
    block.body = std::move(body);
    return block;
}

// A recording shows a block's compute before the next call: its first send, or else the next block's receive.
void add_block_gap(const MotifCall &call, bool opens_line, std::vector<Statement> &receives,
                   std::vector<Statement> &sends) {
    if (!call.has("block_gap") || (sends.empty() && receives.empty())) {
        return;
    }
    std::vector<Statement> &after = sends.empty() ? receives : sends;
    Statement timed = after[0];
    timed.with("gap", call.value("block_gap"));
    if (!opens_line || (!sends.empty() && !receives.empty())) {
        after[0] = timed;
        return;
    }
    // The line's own `gap` stands before its first call.
    Statement choice = only_if("_b", {timed});
    choice.otherwise = {after[0]};
    after[0] = choice;
}

// Blocks whose requests outlive them. Sweep `lane` of `lanes` that run together has its own tag and request names.
class LooseBlocks {
public:
    LooseBlocks(const MotifCall &call, size_t lanes) : call_(call), exchange_(call), lanes_(lanes) {}

    std::vector<Statement> post(const std::vector<Leg> &legs, size_t lane, bool sends) const {
        std::vector<Statement> posts;
        for (size_t at = 0; at < legs.size(); ++at) {
            if (Message message = sends ? legs[at].out : legs[at].in; !message.peer.empty()) {
                message.tag = static_cast<int64_t>(lane);
                posts.push_back(exchange_.transfer(sends ? "isend" : "irecv", message, sends));
                if (!sends || call_.word("late") == "next") {
                    posts.back().with("request", name(lane, at, sends));
                }
            }
        }
        return posts;
    }

    Statement wait(size_t lane, bool sends) const {
        std::string names = name(lane, 0, sends);
        for (size_t at = 1; at < most_legs; ++at) {
            names += "," + name(lane, at, sends);
        }
        return op("wait").with("requests", names).with("polled", lanes_ > 1 ? "yes" : call_.word("polled"));
    }

    // One block, up to its sends.
    std::vector<Statement> block(const std::vector<Leg> &legs, size_t lane, bool posts_receives) const {
        std::vector<Statement> body = posts_receives ? post(legs, lane, false) : std::vector<Statement>();
        body.push_back(wait(lane, false));
        if (call_.has("time")) {
            body.push_back(op("compute").with("time", call_.value("time")));
        }
        if (call_.word("late") == "next") {
            body.push_back(wait(lane, true));
        }
        append(body, post(legs, lane, true));
        return body;
    }

private:
    static constexpr size_t most_legs = 3;
    static std::string name(size_t lane, size_t leg, bool sends) {
        return std::to_string(2 * (lane * most_legs + leg) + (sends ? 1 : 0));
    }

    const MotifCall &call_;
    Exchange exchange_;
    size_t lanes_;
};

// Each rank takes the sweeps' blocks in the order in which they would reach it if all took equally long: block b of a
// sweep that starts d hops away has turn d + b. All ranks go by the same turns, so none waits for a later one.
std::vector<Statement> sweep_together(const MotifCall &call, const PlacedGrid &grid,
                                      const std::vector<Direction> &sweeps, const std::vector<std::vector<Leg>> &legs,
                                      const std::string &blocks) {
    const LooseBlocks loose(call, sweeps.size());
    std::vector<Statement> body;
    std::vector<Statement> turn;
    int64_t farthest = 0;
    for (size_t lane = 0; lane < sweeps.size(); ++lane) {
        int64_t hops = 0;
        for (size_t axis = 0; axis < grid.axes(); ++axis) {
            const int64_t at = grid.coordinate(grid.place, axis);
            hops += sweeps[lane][axis] > 0 ? at : sweeps[lane][axis] < 0 ? grid.extents[axis] - 1 - at : 0;
        }
        farthest = std::max(farthest, hops);
        append(body, loose.post(legs[lane], lane, false));
        std::vector<Statement> block = loose.block(legs[lane], lane, false);
        block.push_back(only_if("_b+1<" + blocks, loose.post(legs[lane], lane, false)));
        turn.push_back(let("_b", "_t-" + std::to_string(hops), {only_if("_b>=0&&_b<" + blocks, block)}));
    }
    body.push_back(loop(std::to_string(farthest) + "+" + blocks, "_t", turn));
    body.push_back(op("wait"));
    return body;
}

std::vector<Statement> sweep_waiting_late(const MotifCall &call, const std::vector<std::vector<Leg>> &legs,
                                          const std::string &blocks) {
    const LooseBlocks loose(call, 1);
    const bool blocking = Exchange(call).passes()[0].calls[0] == PassCall::recv;
    std::vector<Statement> body;
    for (const std::vector<Leg> &sweep : legs) {
        std::vector<Statement> block = blocking ? Exchange(call).stage(sweep, 0, 1) : std::vector<Statement>();
        append(block, loose.block(sweep, 0, !blocking));
        body.push_back(loop(blocks, "_b", block));
    }
    body.push_back(op("wait"));
    return body;
}

template <size_t domain_axes>
std::vector<Statement> expand_sweep(const MotifCall &call) {
    const PlacedGrid grid = read_grid(call);
    if (grid.axes() > domain_axes) {
        call.fail("this motif takes a grid of at most " + std::to_string(domain_axes) + " axes");
    }
    const std::vector<Direction> sweeps = read_sweeps(call, domain_axes, grid.axes());
    const std::vector<size_t> order = read_axis_order(call, "order", grid.axes());
    const std::vector<size_t> send_order =
        call.has("send_order") ? read_axis_order(call, "send_order", grid.axes()) : order;
    Exchange exchange(call);
    const size_t sending = first_sending_pass(call, exchange.passes());
    if (grid.place == none) {
        return {};
    }
    const SweepBlocks blocks = read_blocks(call, grid, domain_axes);
    std::vector<std::vector<Leg>> all_legs;
    for (const Direction &sweep : sweeps) {
        const auto message = [&](size_t axis, int way) {
            Direction step{};
            step[axis] = static_cast<int8_t>(way * sweep[axis]);
            const int64_t peer = step[axis] != 0 ? grid.neighbor(grid.place, step) : none;
            return peer == none ? Message()
                                : Message{grid.rank_at(peer), item_of(call, "bytes", blocks.bytes, axis), axis};
        };
        std::vector<Leg> &legs = all_legs.emplace_back();
        for (size_t turn = 0; turn < order.size(); ++turn) {
            legs.push_back({message(send_order[turn], 1), message(order[turn], -1)});
        }
    }
    if (call.word("together") == "yes") {
        return sweep_together(call, grid, sweeps, all_legs, blocks.count);
    }
    if (call.word("late") != "no") {
        return sweep_waiting_late(call, all_legs, blocks.count);
    }
    std::vector<Statement> body;
    for (const std::vector<Leg> &legs : all_legs) {
        std::vector<Statement> block = exchange.stage(legs, 0, sending);
        std::vector<Statement> sends = exchange.stage(legs, sending);
        add_block_gap(call, body.empty(), block, sends);
        if (call.has("time")) {
            block.push_back(op("compute").with("time", call.value("time")));
        }
        append(block, std::move(sends));
        if (!block.empty()) {
            body.push_back(loop(blocks.count, "_b", block));
        }
    }
    return body;
}

std::vector<MotifKey> sweep_keys(std::string_view grid, std::string_view octants, size_t domain_axes) {
    std::vector<MotifKey> keys = {
        {"octants", Meaning::count, octants}, {"directions", Meaning::phrase, "", {axis_letters}},
        {"blocks", Meaning::count, "1"},      {"bytes", Meaning::size, "1KiB"},
        {"k_block", Meaning::count, ""},      {"angles", Meaning::count, "1"},
        {"angle_block", Meaning::count, ""},  {"time", Meaning::time, ""},
        {"block_gap", Meaning::time, ""},     {"send_order", Meaning::phrase, "", {axis_letters}},
    };
    append(keys,
           {{"together", Meaning::word, "no", {"no", "yes"}}, {"late", Meaning::word, "no", {"no", "next", "end"}}});
    append(keys, grid_keys(grid));
    append(keys, cell_keys(domain_axes));
    append(keys, exchange_keys("recv,send"));
    return keys;
}

} // namespace
} // namespace library

std::vector<Motif> sweep_motifs() {
    using namespace library;
    return {
        {"sweep2d", sweep_keys("ranks", "4", 2), expand_sweep<2>},
        {"sweep3d", sweep_keys("grid(ranks,2)", "8", 3), expand_sweep<3>},
    };
}

} // namespace motifdeck
