// Names an exchange: finds a motif line that gives it back.
//
// The graph suggests lines (proposals.cpp), and each is tried in the styles that its calls allow. A line is taken only
// if its expansion has the essence of every rank's part. An exchange that is no motif becomes an `exchange` line, which
// lists its peers. Each distinct graph is named once and alone, so a failure affects no other.
#pragma once

#include "recognise/grids.hpp"

#include <memory>

namespace motifdeck::extract {

// A line without its sizes and times.
struct Proposal {
    Statement line;
    // Those that it names.
    std::vector<Table> tables = {};
};

// With `only`, just those ranks. Empty if the line cannot run on this many ranks.
Tape expansion_of(const Proposal &proposal, int64_t ranks, const std::vector<int64_t> *only = nullptr);

struct Name : Proposal {
    // One of the line's sizes: a key, and a place in its list.
    struct Item {
        std::string key;
        size_t place;
    };
    // What the line does on a rank.
    struct Plan {
        // For each message sent, in the line's order: the offset to its receiver, and its item.
        std::vector<std::pair<int64_t, Id>> sends;
        // How often it takes the time of `gaps`, and those of `inner_keys`.
        int64_t later_calls = 0;
        std::array<int64_t, 2> inner_uses{};
        // A sweep's `time` is a call of its own, so the send after it takes `gaps` as well.
        bool first_send_takes_gaps = false;
    };

    std::vector<Item> items;
    // The keys for compute before the first send, and before the first wait; empty where the line needs none.
    std::array<std::string, 2> inner_keys;
    // By the essence of a part.
    ByHash<Plan> plans;
    std::vector<int64_t> ranks;
    // Equal for names that print alike.
    uint64_t hash = 0;

    bool is_sweep() const { return line.head.rfind("sweep", 0) == 0; }
    bool is_motif() const { return line.head != "exchange"; }
    const Plan &plan(const Tape &tape, const Parts::Part &part) const;
    // The item of each message that the part sends, in its own order.
    std::vector<Id> items_sent(const Tape &tape, const Parts::Part &part) const;
};

class Namer {
public:
    // With `exact`, a line must give back the very calls, in their order. `grid` is the run's own, if it has one.
    Namer(const Tape &tape, std::optional<Placement> grid, bool exact)
        : tape_(tape), grid_(std::move(grid)), exact_(exact) {}

    // Each is null if there is none.
    const Name *motif(const Parts &parts);
    const Name *name(const Parts &parts);
    const Name *name(const Parts &parts, const Proposal &proposal);

private:
    const Name *in_some_style(const Graph &graph, const Proposal &proposal);
    std::unique_ptr<Name> checked(const Graph &graph, const Proposal &proposal, bool &has_same_calls) const;
    uint64_t key_of(const Parts &parts) const;

    const Tape &tape_;
    std::optional<Placement> grid_;
    bool exact_;
    std::vector<std::unique_ptr<Name>> names_;
    ByHash<const Name *> motifs_;
    ByHash<const Name *> listed_;
};

// Offers the lines that might be this graph, the likeliest first, until one is accepted.
using Accept = std::function<bool(const Statement &line)>;
void propose_motifs(const Graph &graph, const std::optional<Placement> &run_grid, const Accept &accept);
// Those that proposals.cpp leaves to on_grids.cpp. True if a line was accepted.
bool propose_on_grid(const Graph &graph, Placement placement, int farthest, const Accept &accept);
bool propose_on_any_grid(const Graph &graph, const Accept &accept);
// A halo that lists each message, and if need be, the partners of each call.
bool propose_in_turns(const Graph &graph, Placement placement, const Accept &accept);
// On a ring or grid of all ranks in an order of its own.
bool propose_renumbered(const Graph &graph, const Accept &accept);
Statement motif_line(std::string name);

} // namespace motifdeck::extract
