// One rank's share of a job, with motifs written out and all that is fixed worked out.
#pragma once

#include "deck/base/limits.hpp"
#include "deck/events/vocabulary.hpp"
#include "deck/expand/expand.hpp"
#include "deck/expand/groups.hpp"
#include "deck/expand/scope.hpp"

#include <cmath>
#include <deque>

namespace motifdeck {

// A number of an event that changes as the rank runs.
struct Setting {
    const NumberKey *key;
    const ValueNode *value;
};

// One plain operation.
struct CompiledCall {
    // What is fixed. The expander fills in the rest each time, and hands out this very event.
    Event event;
    const ValueNode *gap = nullptr;
    // The `gaps` of the motif that it is in, for when it has no gap and is not that motif's first call.
    const ValueNode *later_gap = nullptr;
    StoredItems<Setting> settings;
    // The slots that it uses, by their names in the deck.
    StoredItems<Setting> names;
    // The slot that it makes, if any.
    Setting made{};
    bool nonblocking = false;
    // Null for a request that has no name.
    const ValueNode *request = nullptr;
    // The two views of a vector collective's sizes.
    const ValueNode *sent_share = nullptr;
    const ValueNode *received_share = nullptr;
    std::vector<const ValueNode *> items;
    std::vector<const ValueNode *> recv_items;
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
    // The slot of the communicator that `grid` and `along` ask for.
    const int64_t *grid_comm = nullptr;
    bool default_root = false;
    bool default_type = false;
    bool copies_tag = false;
    bool in_motif = false;

    // Whether it gives the same event whenever the same requests are in flight.
    bool steady() const;
};

struct Instruction {
    enum class Code : uint8_t {
        call,
        gap,   // adds `value` to the next event's gap
        motif, // as gap, and starts a motif
        loop,  // runs the steps up to `target` `value` times, counting in variable `place`
        next,  // ends an iteration of the loop whose first step is `target`
        skip,  // as next, for a loop that holds only fixed [EVERY] blocks: goes on to where one is due
        let,   // sets variable `place` to `value`
        unless,
        every, // as unless, for a period of `value` in the variable `place`
        jump,
        fail, // a line that cannot run, under a condition that may never hold
    };
    Code code = Code::call;
    // Of a loop's last step: nothing in the loop changes from one iteration to the next.
    bool steady = false;
    int line = 0;
    size_t target = 0;
    size_t place = 0;
    // How many variables are set at this step.
    size_t open = 0;
    const ValueNode *value = nullptr;
    const ValueNode *at = nullptr;
    CompiledCall *call = nullptr;
    const std::string *message = nullptr;
};

// What the ranks of one expansion share.
struct Expansion {
    Expansion(std::shared_ptr<const Deck> deck, size_t job, int64_t ranks, ExpandOptions options);

    std::shared_ptr<const Deck> deck;
    const Job &job;
    int64_t ranks;
    ExpandOptions options;
    JobNames names;
    mutable GroupCache groups;
    // Under `only_io`: each statement's number in its job or procedure, with procedures written out.
    std::unordered_map<const Statement *, uint32_t> places;
};

struct Program {
    // Throws Error.
    Program(const Expansion &expansion, int64_t rank);
    Program(const Program &) = delete;
    Program &operator=(const Program &) = delete;

    // About how much work it was to compile, in steps.
    int64_t cost() const;

    const Expansion &expansion;
    int64_t rank;
    Scope scope;
    std::vector<Instruction> steps;
    Store<CompiledCall> calls;
    Store<Setting> settings;
    std::deque<std::string> messages;
    // The members of groups that `among` makes.
    std::deque<std::vector<int64_t>> chosen_ranks;
    size_t variables = 0;

    // A communicator for each grid and set of axes in the job, made before the timed phase.
    struct GridComm {
        List members;
        int64_t slot = world;
        int line = 0;
    };
    std::map<std::vector<int64_t>, GridComm> grid_comms;
};

[[noreturn]] void out_of_range(double value, std::string_view what, int64_t lowest, int64_t highest);

// A value as the whole number that a key needs. Both throw Error, without a place.
inline int64_t whole(double value, std::string_view what, int64_t lowest, int64_t highest) {
    if (!(value > static_cast<double>(lowest) - 0.5 && value <= static_cast<double>(highest) + 0.4)) {
        out_of_range(value, what, lowest, highest);
    }
    const auto truncated = static_cast<int64_t>(value);
    return static_cast<double>(truncated) == value ? truncated : std::llround(value);
}
inline int64_t whole(double value, const NumberKey &key, int64_t ranks) {
    switch (key.role) {
    case Role::sent:
    case Role::received:
    case Role::block:
    case Role::shares:
        return whole(value, key.name, 0, max_bytes);
    case Role::size:
        return whole(value, key.name, 0, max_number);
    case Role::rank:
        return whole(value, key.name, none, ranks - 1);
    case Role::tag:
        return whole(value, key.name, 0, max_tag);
    case Role::time:
    case Role::number:
        return whole(value, key.name, key.member == &Event::offset || key.member == &Event::folder ? none : 0,
                     max_number);
    default:
        return whole(value, key.name, 0, max_slots - 1);
    }
}

} // namespace motifdeck
