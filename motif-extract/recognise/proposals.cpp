// Which motifs a graph might be. These need only be good guesses, as the namer checks each.
#include "recognise/namer.hpp"

#include <set>

namespace motifdeck::extract {
namespace {

using library::listed;

Statement &with_if(Statement &line, bool wanted, std::string key, std::string value) {
    return wanted ? line.with(std::move(key), std::move(value)) : line;
}

bool propose_pingpong(const Graph &graph, const Accept &accept) {
    const std::vector<int64_t> &ranks = graph.parts.ranks();
    if (ranks.size() != 2 || graph.edges.size() != 2) {
        return false;
    }
    Statement line = motif_line("pingpong");
    with_if(line, ranks[0] != 0, "root", std::to_string(ranks[0]));
    return accept(with_if(line, ranks[1] != 1, "peer", std::to_string(ranks[1])));
}

// The peers that rank 0 sends to, in order.
std::vector<int64_t> first_peers(const Graph &graph) {
    std::vector<int64_t> peers;
    for (size_t at = 0; at < graph.edges.size() && graph.edges[at].src == 0; ++at) {
        peers.push_back(graph.edges[at].dst);
    }
    return peers;
}

bool propose_transpose(const Graph &graph, const std::optional<Placement> &run_grid, const Accept &accept) {
    const int64_t ranks = graph.tape.size();
    const std::vector<int64_t> peers = first_peers(graph);
    std::set<int64_t> line_ranks(peers.begin(), peers.end());
    const bool with_self = !line_ranks.insert(0).second;
    const auto extent = static_cast<int64_t>(line_ranks.size());
    const int64_t stride = extent > 1 ? *++line_ranks.begin() : 1;
    // Two ranks that only swap are better called neighbours.
    if (extent < (with_self ? 2 : 3) || ranks % (stride * extent) != 0) {
        return false;
    }
    // Each pair has one message, or two where counts go first.
    const int64_t pairs = ranks * (extent - (with_self ? 0 : 1));
    if (const auto messages = static_cast<int64_t>(graph.edges.size()); messages != pairs && messages != 2 * pairs) {
        return false;
    }
    std::vector<int64_t> extents = {stride, extent, ranks / stride / extent};
    std::vector<int64_t> along = {stride > 1 ? 1 : 0};
    extents.erase(std::remove(extents.begin(), extents.end(), 1), extents.end());
    if (run_grid && run_grid->members.empty()) {
        std::vector<int64_t> axes;
        int64_t size = 1;
        for (size_t axis = 0; axis < run_grid->grid.axes(); ++axis) {
            if (line_ranks.count(run_grid->grid.strides[axis]) != 0) {
                axes.push_back(static_cast<int64_t>(axis));
                size *= run_grid->grid.extents[axis];
            }
        }
        std::tie(extents, along) = size == extent ? std::pair(run_grid->grid.extents, axes) : std::pair(extents, along);
    }
    const std::pair<const char *, const char *> pairings[] = {{"shift", ""},      {"ascending", ""}, {"xor", ""},
                                                              {"back", ""},       {"sum", ""},       {"tournament", ""},
                                                              {"shift", "shift"}, {"back", "back"}};
    return std::any_of(std::begin(pairings), std::end(pairings), [&](const auto &pairing) {
        Statement line = motif_line("transpose");
        with_if(line, extent < ranks, "grid", listed(extents));
        with_if(line, extent < ranks, "along", listed(along));
        with_if(line, &pairing != pairings, "pairing", pairing.first);
        with_if(line, *pairing.second != 0, "recv_pairing", pairing.second);
        return accept(with_if(line, with_self, "self", "yes"));
    });
}

bool propose_butterfly(const Graph &graph, size_t fewest_stages, const Accept &accept) {
    const std::vector<int64_t> peers = first_peers(graph);
    if (peers.size() < fewest_stages || peers.size() > 24 || graph.parts[0].size() < peers.size()) {
        return false;
    }
    const int64_t stride = std::min(peers[0], peers.back());
    if (stride == 0 || std::max(peers[0], peers.back()) != stride << (peers.size() - 1)) {
        return false;
    }
    Statement line = motif_line("butterfly").with("width", int64_t{1} << peers.size());
    with_if(line, stride > 1, "stride", std::to_string(stride));
    return accept(with_if(line, peers[0] > stride, "first", "far"));
}

bool propose_mirror(const Graph &graph, const Accept &accept) {
    const int64_t ranks = graph.tape.size();
    const bool with_self = graph.edges[0].src == graph.edges[0].dst;
    for (int64_t side = 2; side * side <= ranks; ++side) {
        const int64_t width = ranks / (side * side);
        if (ranks % (side * side) == 0 &&
            static_cast<int64_t>(graph.edges.size()) == ranks - (with_self ? 0 : width * side)) {
            Statement line = motif_line("mirror").with(
                "grid", listed(width > 1 ? std::vector{width, side, side} : std::vector{side, side}));
            if (accept(with_if(line, with_self, "self", "yes"))) {
                return true;
            }
        }
    }
    return false;
}

bool propose_ring(const Graph &graph, const Accept &accept) {
    const int64_t ranks = graph.tape.size();
    const int64_t shift = graph.edges[0].dst - graph.edges[0].src;
    if (static_cast<int64_t>(graph.edges.size()) != ranks || (ranks < 3 && shift != 0)) {
        return false;
    }
    Statement line = motif_line("ring");
    with_if(line, shift != 1, "shift", std::to_string(2 * shift > ranks ? shift - ranks : shift));
    return accept(with_if(line, shift == 0, "self", "yes")) || accept(line.with("token", "yes"));
}

bool propose_incast(const Graph &graph, const Accept &accept) {
    const int64_t ranks = graph.tape.size();
    const int64_t root = graph.parts[graph.distinct[0]].rank;
    int64_t senders = 0;
    bool handshake = false;
    for (const Edge &edge : graph.edges) {
        senders += edge.dst == root ? 1 : 0;
        handshake = handshake || edge.src == root;
    }
    const int64_t groups = (ranks + senders) / (senders + 1);
    if (senders < 2 || static_cast<int64_t>(graph.edges.size()) != (ranks - groups) * (handshake ? 2 : 1)) {
        return false;
    }
    for (const std::string receive : {"all", "recv", "irecv"}) {
        for (const bool posts : {false, true}) {
            Statement line = motif_line("incast");
            with_if(line, root != 0, "root", std::to_string(root));
            with_if(line, groups > 1, "group", std::to_string(senders + 1));
            with_if(line, receive != "all", "receive", receive);
            with_if(line, posts, "send", "isend");
            if (accept(with_if(line, handshake, "handshake", "yes"))) {
                return true;
            }
        }
    }
    return false;
}

bool propose_tree(const Graph &graph, const Accept &accept) {
    if (graph.tape.size() < 3 || static_cast<int64_t>(graph.edges.size()) != graph.tape.size() - 1) {
        return false;
    }
    for (const std::string shape : {"flat", "binomial", "binary"}) {
        for (const bool far_first : {false, true}) {
            Statement line = motif_line("tree");
            with_if(line, shape != "binomial", "shape", shape);
            with_if(line, graph.edges[0].src == 0, "direction", "down");
            if (accept(with_if(line, far_first, "first", "far"))) {
                return true;
            }
        }
    }
    return false;
}

} // namespace

void propose_motifs(const Graph &graph, const std::optional<Placement> &run_grid, const Accept &accept) {
    // A neighbour may be further on the run's own grid, where that is less likely to be chance.
    constexpr int farthest_on_run_grid = 3;
    if (graph.edges.empty() || propose_pingpong(graph, accept)) {
        return;
    }
    const bool has_axes = run_grid && run_grid->grid.axes() > 1;
    [[maybe_unused]] const bool is_accepted =
        (!has_axes && propose_ring(graph, accept)) || (run_grid && propose_on_grid(graph, *run_grid, 1, accept)) ||
        propose_transpose(graph, run_grid, accept) || propose_butterfly(graph, 2, accept) ||
        (run_grid && propose_on_grid(graph, *run_grid, farthest_on_run_grid, accept)) || propose_ring(graph, accept) ||
        propose_incast(graph, accept) || propose_tree(graph, accept) || propose_mirror(graph, accept) ||
        propose_butterfly(graph, 1, accept) || (run_grid && propose_in_turns(graph, *run_grid, accept)) ||
        propose_on_any_grid(graph, accept) ||
        (static_cast<int64_t>(graph.parts.size()) == graph.tape.size() && propose_renumbered(graph, accept));
}

} // namespace motifdeck::extract
