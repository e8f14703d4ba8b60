// A run as `fit` sees it: a sequence of things that ranks do together, each with its sizes and its mean times.
//
// A deck for another scale cannot keep what single ranks do, so the calls in a gap are summed up by call site: plain
// sends into an exchange, and file calls into an access.
#pragma once

#include "model/model.hpp"

namespace motifdeck::extract {

// What occurrences that repeat have in common.
struct Activity {
    enum class Is : uint8_t { exchange, collective, file };
    Is is;
    // A motif without its sizes and times; `exchange` if it has no name; a collective, or `read` or `write`.
    Statement line;
    std::vector<uint32_t> sites;
    std::vector<Id> hints;
    std::vector<int64_t> ranks;
    // Of an exchange: each message's sender, receiver and item. Of a collective: each rank's first fellow member, and
    // their number.
    std::vector<std::array<int64_t, 3>> rows;
    std::vector<Name::Item> items;
    std::array<std::string, 2> inner_keys;
    // By TimeField: how often a rank uses that key, on average.
    std::array<double, time_field_count> time_uses = {1};
};

struct Occurrence {
    Id activity;
    // Into Sketch::sizes: one for each row, or for a file, each rank's bytes.
    Id sizes;
    // Whether it sums up calls in the gap before the next step, and then how many times it stands for.
    bool is_extra = false;
    double repeats = 1;
    // The mean over its ranks by TimeField, and the most that one of them has in all.
    std::array<double, time_field_count> times_ns = {};
    double slowest_ns = 0;
    // Of a step, where the run is folded: its line, and the loop that goes round just before it.
    Id line = no_id;
    Id again = no_id;
};

struct Sketch {
    std::vector<Activity> activities;
    std::vector<std::vector<double>> sizes;
    std::vector<Occurrence> occurrences;
    std::vector<int64_t> compute_ns;
    double tail_ns = 0;
    // The hints that make no call on this many ranks.
    std::vector<Id> idle_hints;
    // Calls that no occurrence stands for, but for waits and receives.
    int64_t calls_left_out = 0;
    // Neighbourhood collectives, which become exchanges: their calls and messages.
    std::array<int64_t, 2> neighborhood = {};
    std::vector<Node> tree;
};

// With `fold`, it has a tree.
Sketch sketch_of(const Tape &tape, const std::optional<Placement> &grid, const std::vector<StepHint> &hints, bool fold,
                 const Progress &progress);

} // namespace motifdeck::extract
