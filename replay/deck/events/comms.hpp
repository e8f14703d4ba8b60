// Follows one rank's communicators through its events.
#pragma once

#include "deck/events/event.hpp"

#include <memory>
#include <unordered_map>

namespace motifdeck {

// Ranks of the job, in order. Consecutive ranks take no memory, however many they are.
class Group {
public:
    Group() = default;
    explicit Group(int64_t size) : size_(size) {}
    Group(int64_t first, int64_t size) : first_(first), size_(size) {}
    explicit Group(List ranks);

    bool is_consecutive() const { return !table_; }
    int64_t size() const { return size_; }
    int64_t operator[](int64_t index) const { return table_ ? table_->ranks[index] : first_ + index; }
    // The rank's place in the group, or none.
    int64_t index(int64_t rank) const;
    uint64_t hash() const;

private:
    struct Table {
        std::vector<int64_t> ranks;
        std::vector<std::pair<int64_t, int64_t>> places;
        uint64_t hash;
    };
    int64_t first_ = 0;
    int64_t size_ = 0;
    std::shared_ptr<const Table> table_;
};

// A communicator's members, which a source keeps once for the events of all of them.
class SharedRanks {
public:
    explicit SharedRanks(std::vector<int64_t> ranks) : ranks_(std::move(ranks)), group_(List(ranks_)) {}
    List list() const { return {ranks_.data(), ranks_.size(), &group_}; }

private:
    std::vector<int64_t> ranks_;
    Group group_;
};

struct Comm {
    // The same on every member (of both groups), and different for every communicator in the run.
    uint64_t id = 0;
    Group members;
    // Empty except in an inter-communicator.
    Group remote;
    std::vector<int64_t> destinations;
    std::vector<int64_t> sources;

    // The ranks that peers, roots and per-member lists refer to.
    const Group &peers() const { return remote.size() > 0 ? remote : members; }
};

class Comms {
public:
    explicit Comms(int64_t ranks);
    // Call with every event in order, after using it. Only creations change anything: a freed
    // communicator stays readable until its slot is taken again.
    void follow(const Event &event) {
        if (makes_comm(event.op) && event.made != none) {
            create(event);
        }
    }
    // Throws Error for a slot that was never made.
    const Comm &operator[](int64_t slot) const {
        if (static_cast<size_t>(slot) >= slots_.size() || slots_[slot].id == 0) {
            missing(slot);
        }
        return slots_[slot];
    }

private:
    [[noreturn]] static void missing(int64_t slot);
    void create(const Event &event);

    std::vector<Comm> slots_;
    // How many communicators have had each parent and members.
    std::unordered_map<uint64_t, uint64_t> made_so_far_;
};

} // namespace motifdeck
