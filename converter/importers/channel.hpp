// The messages of one sender, communicator and tag to one rank, shared out between the receives that name them and
// blind ones (see blind_receives.hpp). A named receive takes the earliest free message of its size.
#pragma once

#include "importers/log.hpp"

#include <algorithm>

namespace motifdeck::importers {

class BlindChannel {
public:
    // A send or a receive: its index in RankLog::sends or RankLog::receives, and its size.
    struct End {
        int64_t index;
        int64_t bytes;
    };

    // In the receiver's terms.
    LoggedMessage pattern;
    int64_t sender = 0;
    std::vector<End> sends;
    std::vector<End> named;
    size_t arrived = 0;
    // Whether the named receives have the first messages that fit them, whenever those come.
    bool reserved = false;
    // By message: the receive that has it, or none.
    std::vector<int64_t> takers;

    // Starts afresh. Returns how many messages are left for blind receives.
    int64_t reset() {
        named.resize(std::min(named.size(), sends.size()));
        takers.assign(sends.size(), none);
        served_ = next_ = 0;
        if (!find_last_chances()) {
            // The sizes contradict each other, so only the order counts.
            by_size_ = false;
            find_last_chances();
        }
        if (reserved) {
            arrived = sends.size();
            serve(named.size());
        }
        arrived = 0;
        return static_cast<int64_t>(sends.size() - named.size());
    }

    bool is_mixed() const { return !named.empty() && named.size() < sends.size(); }

    // Whether the `place`-th named receive has its message by now.
    bool serve(size_t place) {
        for (; served_ <= place && served_ < named.size() && next_ < arrived; ++next_) {
            if (takers[next_] == none && fits(next_, served_)) {
                give_to_named(next_);
            }
        }
        return place >= named.size() || (place < served_ && messages_[place] < arrived);
    }

    // Gives a message to a blind receive, unless a named one has it or must have it.
    bool take(size_t message, int64_t receive) {
        if (takers[message] == none && served_ < named.size() && messages_[served_] == message) {
            give_to_named(message);
        }
        takers[message] = takers[message] == none ? receive : takers[message];
        return takers[message] == receive;
    }

    // Whether MPI would pair them so: it gives a channel's messages to its receives in the order posted.
    bool is_in_order() const { return std::is_sorted(takers.begin(), takers.end()); }
    // Of the `place`-th named receive.
    const End &send_for(size_t place) const { return sends[messages_[place]]; }

private:
    bool fits(size_t message, size_t place) const { return !by_size_ || sends[message].bytes == named[place].bytes; }

    void give_to_named(size_t message) {
        takers[message] = named[served_].index;
        messages_[served_++] = message;
    }

    bool find_last_chances() {
        messages_.resize(named.size());
        size_t left = named.size();
        for (size_t message = sends.size(); message > 0 && left > 0; --message) {
            if (fits(message - 1, left - 1)) {
                messages_[--left] = message - 1;
            }
        }
        return left == 0;
    }

    // By named receive: its message, or until it is served, the last one that it could take.
    std::vector<size_t> messages_;
    bool by_size_ = true;
    size_t served_ = 0;
    size_t next_ = 0;
};

} // namespace motifdeck::importers
