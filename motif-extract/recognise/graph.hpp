// An exchange as a graph: who sends to whom, and with which calls.
#pragma once

#include "exchanges/parts.hpp"

namespace motifdeck::extract {

struct Edge {
    int64_t src;
    int64_t dst;
};

struct Graph {
    Graph(const Tape &run, const Parts &bursts);

    const Tape &tape;
    const Parts &parts;
    // One for each message, by sender and then in the order sent.
    std::vector<Edge> edges;
    // For each part, a hash of what a deck must keep of it. Parts that look alike from their ranks have the same.
    std::vector<uint64_t> essences;
    // The first part with each essence, those with the most calls first.
    std::vector<size_t> distinct;
    bool is_reactive = false;

    std::vector<const Action *> actions(size_t part) const;
};

} // namespace motifdeck::extract
