// Partners that follow from the digits of a rank, as in hand-written collectives: butterfly, mirror and tree.
#include "deck/motifs/exchange.hpp"
#include "deck/motifs/grid.hpp"

#include <algorithm>

namespace motifdeck {
namespace library {
namespace {

// Stage k swaps with the rank whose place in a line of `width` ranks, `stride` apart, differs in bit k.
std::vector<Statement> expand_butterfly(const MotifCall &call) {
    const int64_t width = bounded(call, "width", 1, call.ranks());
    const int64_t stride = bounded(call, "stride", 1, call.ranks());
    const int64_t place = call.rank() / stride % width;
    const std::vector<std::string> sizes = call.values("bytes");
    std::vector<Leg> stages;
    for (int64_t bit = 1; bit < width; bit *= 2) {
        const int64_t peer = call.rank() + ((place ^ bit) - place) * stride;
        const Message message{std::to_string(peer), item_of(call, "bytes", sizes, stages.size()), stages.size()};
        const bool exists = (place ^ bit) < width && peer < call.ranks();
        stages.push_back(exists ? Leg{message, message, "rank<" + message.peer} : Leg());
    }
    if (call.word("first") == "far") {
        std::reverse(stages.begin(), stages.end());
    }
    Exchange exchange(call);
    std::vector<Statement> body;
    for (const Leg &leg : stages) {
        append(body, exchange.stage(std::vector{leg}));
    }
    append(body, exchange.finish());
    return body;
}

std::vector<Statement> expand_mirror(const MotifCall &call) {
    const Grid grid = read_extents(call, call.ranks());
    const size_t last = grid.axes() - 1;
    if (last == 0 || grid.extents[last] != grid.extents[last - 1]) {
        call.fail("mirror needs a grid whose last two axes are equally long, as in grid=4,4 or grid=2,4,4");
    }
    const int64_t apart = grid.coordinate(call.rank(), last) - grid.coordinate(call.rank(), last - 1);
    const int64_t peer = call.rank() + apart * (grid.strides[last - 1] - grid.strides[last]);
    const std::vector<Message> swap(apart != 0 || call.word("self") == "yes" ? 1 : 0,
                                    {std::to_string(peer), call.value("bytes")});
    Exchange exchange(call);
    std::vector<Statement> body = exchange.stage(swap, swap);
    append(body, exchange.finish());
    return body;
}

// Rank 0 is the root.
std::vector<Statement> expand_tree(const MotifCall &call) {
    const std::string shape = call.word("shape");
    const std::string bytes = call.value("bytes");
    const bool down = call.word("direction") == "down";
    const bool far_first = call.word("first") == "far";
    const int64_t rank = call.rank();
    Exchange exchange(call);
    std::vector<Statement> body;
    if (shape == "flat" && rank == 0) {
        const Message child{far_first ? "ranks-1-_k" : "_k+1", bytes};
        body = exchange.rounds(call.ranks() - 1, {down ? Leg{child, {}} : Leg{{}, child}});
    } else {
        std::vector<Message> children;
        const auto add = [&](int64_t child) {
            if (child < call.ranks()) {
                children.insert(far_first ? children.begin() : children.end(), {std::to_string(child), bytes});
            }
        };
        for (int64_t bit = 1; shape == "binomial" && bit < call.ranks() && (rank & bit) == 0; bit *= 2) {
            add(rank + bit);
        }
        for (int64_t side = 1; shape == "binary" && side <= 2; ++side) {
            add(2 * rank + side);
        }
        const int64_t above = shape == "flat" ? 0 : shape == "binary" ? (rank - 1) / 2 : rank & (rank - 1);
        const std::vector<Message> parent(rank == 0 ? 0 : 1, {std::to_string(above), bytes});
        body = down ? exchange.stage(children, parent) : exchange.stage(parent, children);
    }
    append(body, exchange.finish());
    return body;
}

std::vector<MotifKey> tree_keys(std::vector<MotifKey> keys, std::string_view calls) {
    keys.push_back({"bytes", Meaning::size, "1KiB"});
    append(keys, exchange_keys(calls));
    return keys;
}

} // namespace
} // namespace library

std::vector<Motif> tree_motifs() {
    using namespace library;
    const MotifKey first{"first", Meaning::word, "near", {"near", "far"}};
    return {
        {"butterfly",
         tree_keys({{"width", Meaning::number, "ranks"}, {"stride", Meaning::number, "1"}, first}, "sendrecv"),
         expand_butterfly},
        {"mirror",
         tree_keys({{"grid", Meaning::number, "grid(ranks,2)"}, {"self", Meaning::word, "no", {"no", "yes"}}},
                   "sendrecv"),
         expand_mirror},
        {"tree",
         tree_keys({{"shape", Meaning::word, "binomial", {"binomial", "binary", "flat"}},
                    {"direction", Meaning::word, "up", {"up", "down"}},
                    first},
                   "recv,send"),
         expand_tree},
    };
}

} // namespace motifdeck
