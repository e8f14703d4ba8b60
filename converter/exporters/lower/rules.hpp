// What a target can take, and which of the platform's costs it leaves to the events.
#pragma once

#include "deck/events/event.hpp"

#include <limits>
#include <string>

namespace motifdeck {

// Times at rising message sizes, with straight lines between them. The last line goes on.
struct CostCurve {
    std::vector<std::pair<double, double>> points;

    int64_t ns(int64_t bytes) const;
};

struct LoweringRules {
    // Reads the "KEY VALUE..." words that export/lowering.py writes. Throws Error.
    static LoweringRules parse(const std::string &text);

    // Whether the target has intra-communicators, and the blocking collectives that do not follow a graph.
    bool collectives = false;
    bool self_messages = true;
    // A smaller send completes without its receiver.
    int64_t eager_bytes = 0;
    // A longer message goes in pieces.
    int64_t max_message_bytes = std::numeric_limits<int64_t>::max();

    // With none, I/O is left out. See storage.hpp.
    int64_t storage_servers = 0;
    int64_t stripe_bytes = 1;
    // For a run that repeats: it keeps a rank that only sends from running ahead without end.
    bool ends_with_barrier = false;

    // Simulators differ in the processor costs that they can charge, so all get them as compute: before a send, after
    // a receive, and before a reduction.
    CostCurve send_cost;
    CostCurve recv_cost;
    CostCurve reduce_cost;
    // What a receiver pays for a message that the target does not time: one from itself if those are left out, and one
    // from its own node if `untimed_node_ranks`, the ranks on a node, is set.
    CostCurve node_cost;
    int64_t untimed_node_ranks = 1;
};

} // namespace motifdeck
