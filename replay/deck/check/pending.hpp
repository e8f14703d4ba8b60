// The calls of a dry run that have yet to meet their partners.
#pragma once

#include "deck/base/slots.hpp"
#include "deck/check/dry_run.hpp"

#include <deque>

namespace motifdeck {

struct Pending;

// First in, first out; a call may also leave from the middle.
class PendingQueue {
public:
    Pending *front() const { return front_; }
    bool empty() const { return front_ == nullptr; }
    void push(Pending &call);
    void remove(Pending &call);

private:
    Pending *front_ = nullptr;
    Pending *back_ = nullptr;
};

class Channel {
public:
    // The sends, or else the receives and probes, that wait with this tag.
    PendingQueue &queue(int64_t tag);
    // Forgets the tag's queue if it is empty.
    void tidy(int64_t tag);
    void note_match(int64_t sent_place, int64_t posted_place);

    int64_t sent = 0;
    int64_t posted = 0;
    std::vector<Matches> matches;
    // Its key, and the channels that its sender and its receiver used next last time. Loops spare most look-ups so.
    ChannelKey key = {};
    Channel *next_of_sender = nullptr;
    Channel *next_of_receiver = nullptr;

private:
    // Most channels use one tag at a time, which then needs no look-up.
    int64_t usual_tag_ = 0;
    PendingQueue usual_;
    std::unordered_map<int64_t, PendingQueue> others_;
};

// The members of a communicator, on their way into its collectives.
struct Meeting {
    std::vector<int64_t> ranks;
    std::vector<PendingQueue> queues;
    size_t arrived = 0;
    // Whether a member has ended and will never come, and the stall at which that was last worked out.
    bool deserted = false;
    int64_t looked_at = none;
};

struct Pending {
    enum class Kind : uint8_t { unused, send, receive, probe, collective };
    Kind kind = Kind::unused;
    Op op = Op::compute;
    // Whether its rank can go on without it, and whether a real MPI might let it.
    bool released = false;
    bool may_leave = false;
    uint32_t site = 0;
    int64_t rank = 0;
    int64_t index = 0;
    int64_t end_ns = 0;
    // None if it blocks.
    int64_t request = none;
    int64_t peer = none;
    int64_t tag = 0;
    int64_t bytes = 0;
    // Among the channel's sends or receives, or among the meeting's members.
    int64_t place = 0;
    // Of a collective: what all members must agree on, and what must sum to 0 over them.
    uint64_t signature = 0;
    uint64_t balance = 0;
    // The communicator, window or file that it makes or uses, and that is lost with it.
    int64_t slot = none;
    Channel *channel = nullptr;
    Meeting *meeting = nullptr;
    PendingQueue *queue = nullptr;
    Pending *before = nullptr;
    Pending *after = nullptr;
};

class PendingPool {
public:
    Pending &add(const Pending &call) {
        if (free_.empty()) {
            return all_.emplace_back(call);
        }
        Pending &kept = *free_.back();
        free_.pop_back();
        return kept = call;
    }
    void remove(Pending &call) {
        call.kind = Pending::Kind::unused;
        free_.push_back(&call);
    }
    // Unused ones included.
    std::deque<Pending> &all() { return all_; }

private:
    std::deque<Pending> all_;
    std::vector<Pending *> free_;
};

} // namespace motifdeck
