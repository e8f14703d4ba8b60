// A run, with each rank's calls cut into bursts. What repeats is stored once, and a rank keeps only its numbers.
//
// A burst of messages runs from a moment with none of its requests open to the next. Any other call is a burst alone,
// and if it falls among open requests, so is each call round it:
//
//   irecv isend wait | recv | send | allreduce | irecv | write | wait
//   messages           messages      collective  local   local   local
//
// Peers are kept as offsets from the rank, so the inner ranks of a grid all share one burst.
#pragma once

#include "deck/events/comms.hpp"
#include "packing.hpp"
#include "team/team.hpp"
#include "transfers.hpp"

#include <array>
#include <deque>

namespace motifdeck::extract {

// Where an operation's numbers go: on the tape, or in the action.
struct EventNumbers {
    std::vector<int64_t Event::*> on_tape;
    std::vector<int64_t Event::*> fixed;
};
extern const std::array<EventNumbers, op_count> numbers_of;

// The part of an action that can be copied byte for byte.
struct ActionFacts {
    // Its `to` and `from` are 0 or none, and only say whether there is such a peer.
    Event event;
    int64_t to_offset = 0;
    int64_t from_offset = 0;
    bool waits_for_all = false;

    // How many numbers follow its gap on the tape, but for lists, and the places of `bytes` and `recv_bytes` there.
    int8_t numbers = 0;
    int8_t sent_at = none;
    int8_t received_at = none;

    // Hashes. This one tells it from all other actions.
    uint64_t hash = 0;
    // Actions of one kind have the same operation and words, and so can share a deck line.
    uint64_t kind = 0;
    // All but the call site.
    uint64_t identity = 0;
    // What a default deck must keep. That of a wait is the sum over its requests.
    uint64_t essence = 0;
    // A send's `out_channel` is the `in_channel` of the receives that may meet it.
    uint64_t out_channel = 0;
    uint64_t in_channel = 0;
};

// An event without the numbers that tend to change from one time to the next.
struct Action : ActionFacts {
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
    Comm comm;
};

// In a burst, calls in a row for which this is equal form a group, in which order does not count.
inline Op group_of(const Event &event) {
    return event.request != none ? Op::compute : event.op == Op::probe ? Op::recv : event.op;
}

// Whether the members of its communicator make the call together, as a step.
constexpr bool is_joint(Op op) {
    return is_collective(op) || op == Op::comm_dup || op == Op::comm_split || op == Op::comm_graph;
}

struct Burst {
    enum class Is : uint8_t { local, collective, messages };
    // The messages on one channel: how many more it sends than it receives, or the reverse.
    struct Use {
        int64_t offset;
        uint64_t comm;
        int64_t tag;
        // Negative for receives.
        int64_t sent;
    };

    Is is = Is::local;
    Id number = 0;
    std::vector<const Action *> actions;
    std::vector<Use> uses;
    bool sends = false;
    bool receives = false;
    // Whether it sends as its tests succeed, so that the machine chose its order.
    bool is_reactive = false;
    uint64_t identity = 0;
    // Equal for bursts that differ only in the order of calls made together, or of waits in a row.
    uint64_t essence = 0;
    // For the critical path: each call's leg_mark, and how many latencies and copies of its bytes a collective takes.
    std::vector<uint8_t> marks;
    double hops = 0;
    double copies = 0;
};

struct TapeEntry {
    Id burst;
    // A hash of the sizes that it sends, and their sum.
    uint32_t sizes;
    float bytes;
};

struct RankTotals {
    int64_t calls = 0;
    int64_t messages = 0;
    int64_t compute_ns = 0;
    // Compute after the last call.
    int64_t tail_ns = 0;
    // A hash of the numbers that even a default deck keeps as they are.
    uint64_t kept = 0;
    // Hashes of its bursts in order: of which they are, and of their members of these names.
    uint64_t bursts_hash = 0;
    uint64_t identity = 0;
    uint64_t essence = 0;
    // Over all ranks this sums to 0 if every receive has the size of its send.
    uint64_t balance = 0;
    // In the tape of a deck: how the rank differs from the run's (check.cpp), or 0.
    int64_t fault = 0;
};

struct RankTape : RankTotals {
    struct Traffic {
        int64_t peer;
        int64_t bytes;
        // A sum of hashes, one for each message's power of two.
        uint64_t histogram;
    };

    std::vector<TapeEntry> entries;
    // Each call's gap, and then its sizes, offset and file.
    std::string numbers;
    // See legs.hpp.
    std::string legs;
    // In order of peer.
    std::vector<Traffic> sent;
};

struct Tape {
    Tape() = default;
    Tape(Tape &&) = default;
    Tape &operator=(Tape &&) = default;

    // Threads add to these in any order, so nothing may depend on a number but which burst it names.
    std::deque<Action> actions;
    std::deque<Burst> bursts;
    std::vector<RankTape> ranks;
    int64_t messages = 0;
    int64_t bytes = 0;

    int64_t size() const { return static_cast<int64_t>(ranks.size()); }
};

struct CallSizes {
    int64_t gap_ns;
    // With all the shares that a vector collective sends.
    int64_t sent;
    int64_t received;
};

// Reads the next call's numbers, for less than the whole event costs.
inline CallSizes next_sizes(Unpacker &from, const Action &action) {
    CallSizes sizes{from.next(), 0, 0};
    for (int8_t at = 0; at < action.numbers; ++at) {
        const int64_t number = from.next();
        sizes.sent = at == action.sent_at ? number : sizes.sent;
        sizes.received = at == action.received_at ? number : sizes.received;
    }
    for (int side = 0; side < 2 && has_shares(action.event.op); ++side) {
        for (int64_t left = from.next(); left > 0; --left) {
            sizes.sent += from.next() * (side == 0 ? 1 : 0);
        }
    }
    return sizes;
}

// Reads one rank's numbers, a call at a time.
class TapeReader {
public:
    TapeReader(const RankTape &tape, int64_t rank) : from_(tape.numbers), rank_(rank) {}

    // The whole event, valid until the next.
    const Event &event(const Action &action);
    CallSizes sizes(const Action &action) { return next_sizes(from_, action); }
    // A call's gap, or the next of its other numbers.
    int64_t number() { return from_.next(); }

private:
    Unpacker from_;
    int64_t rank_;
    Event event_;
    std::vector<int64_t> list_;
    std::vector<int64_t> recv_list_;
};

} // namespace motifdeck::extract
