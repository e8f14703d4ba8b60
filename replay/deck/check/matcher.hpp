// Pairs up the calls of a dry run, and knows which ranks they hold up.
#pragma once

#include "deck/check/pending.hpp"
#include "deck/events/comms.hpp"

#include <algorithm>

namespace motifdeck {

class Matcher {
public:
    // `on_lost` hears of each call that is given up for want of a partner.
    Matcher(const RunInfo &run, bool strict, Stopwatch *stopwatch, std::function<void(const Pending &)> on_lost);

    // A rank that can go on, or none. Hand it back with `wake` after its turn.
    int64_t next_rank();
    bool is_blocked(int64_t rank) const { return ranks_[rank].blocked > 0; }
    void end(int64_t rank) { ranks_[rank].ended = true; }
    void start_request(const Pending &call, int64_t slot) { grown_to(ranks_[call.rank].requests, slot) = {call.index}; }
    void wait(int64_t number, List slots);
    void wake(int64_t number);
    void exchange(Pending &call, const Event &event, uint64_t comm);
    void post(Pending &call, const ChannelKey &key, int64_t tag);
    // `salt` keeps apart the collectives of a communicator, of its windows and of its files.
    void arrive(Pending &call, const Event &event, const Comm &comm, uint64_t salt);
    void note_drop(const Pending &call, const std::string &why);
    // False once there is nothing left to do.
    bool break_stall();
    Findings findings() &&;

private:
    using Kind = Pending::Kind;

    struct Request {
        // The event that holds the slot now.
        int64_t index = none;
        int open = 0;
        bool awaited = false;
    };
    struct RankState {
        std::vector<Request> requests;
        // How many calls or requests it waits for.
        int64_t blocked = 0;
        // In the last channel that it used; null before the first.
        Channel **next_channel = nullptr;
        bool scheduled = false;
        bool ended = false;
    };

    Channel &channel_for(int64_t rank, const ChannelKey &key);
    void match(const Pending &send, const Pending &receive);
    void meet(Meeting &meeting);
    Pending &hold(const Pending &call);
    bool holds_up_rank(const Pending &call) const;
    void release(Pending &call);
    void finish(Pending &call);
    static void leave_queue(Pending &call);
    Amendment &amend(const Pending &call);
    void give_up(Pending &call, const std::string &why);
    bool is_hopeless(const Pending &call);
    void release_alike(const Pending &chosen, int64_t bytes);

    bool strict_;
    bool with_sizes_;
    Stopwatch *stopwatch_;
    std::function<void(const Pending &)> on_lost_;
    std::vector<RankState> ranks_;
    std::deque<int64_t> ready_;
    int64_t stalls_ = 0;
    PendingPool pool_;
    std::unordered_map<ChannelKey, Channel, ChannelKey::Hash> channels_;
    std::unordered_map<uint64_t, Meeting> meetings_;
    Findings findings_;
};

} // namespace motifdeck
