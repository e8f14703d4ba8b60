// A run split into its structure, as tokens, and its numbers, which wait here until the loops are known.
#pragma once

#include "digest.hpp"
#include "recognise/recogniser.hpp"
#include "structure/terms.hpp"

#include <optional>

namespace motifdeck::extract {

// What one deck line can stand for: an operation with its words, or a motif with its shape.
struct LineKind {
    // Only the words and whether there is a request matter.
    Event model;
    // An index into Recogniser::lines.
    std::optional<size_t> motif;
    // A motif's fields, in the order found.
    std::vector<Binding> bindings;
};

// A plain operation's first fields are its OpInfo::numbers. These follow.
enum Field : uint32_t {
    gap_field = 8,
    request_field,
    // These two hold indices into Tape::lists.
    list_field,
    recv_list_field,
    // 1 where the deck's default serves: a wait for all requests, or the first member as root.
    default_field,
    plain_field_count,
    no_field = ~uint32_t{0},
};

// What a default deck must keep of a transfer's sizes, from the least to the most. `by_owner` is each size,
// in a table with no rows for pairs.
enum class Keep : uint8_t { histogram, total, each, by_owner };

// One thing that a call tells its line.
struct Item {
    enum class Is : uint8_t { fixed, opens_request, names_request, time, bytes, offset, sent, received };

    Is is;
    Keep keep;
    uint32_t field;
    uint32_t peer;
    uint32_t channel;
    // The first three kinds have it here. The rest are on the tape, as changes to this.
    int64_t value;
};

// An event without the numbers that tend to change from one time to the next.
struct Call {
    Id token;
    // A motif's instance is several calls.
    bool ends_token;
    uint32_t first_item;
    uint32_t item_count;
};

struct RankTape {
    std::vector<Call> calls;
    std::vector<Item> items;
    // Each event's call, and then its numbers.
    std::string numbers;
    // An index into Tape::sequences.
    size_t sequence = 0;
};

struct Tape {
    // One rank's reader may hold a kind while another adds one.
    std::deque<LineKind> kinds;
    std::vector<Token> tokens;
    // Ranks that act alike share one.
    std::vector<Sequence> sequences;
    std::vector<std::vector<int64_t>> lists;
    std::vector<RankTape> ranks;
    bool has_sites = false;

    Digest digest;
    int64_t messages = 0;
    int64_t bytes = 0;
    int64_t motif_messages = 0;
    int64_t motif_bytes = 0;
};

// Instances of the recogniser's lines become one token each, where `allowed` says so.
Tape read_tape(const Source &run, const Recogniser &recogniser, const std::vector<bool> &allowed, bool exact,
               const Progress &progress);

} // namespace motifdeck::extract
