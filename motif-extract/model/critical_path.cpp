#include "model/critical_path.hpp"

#include "deck/base/slots.hpp"

#include <cmath>

namespace motifdeck::extract {
namespace {

// A moment, on each of the two networks.
struct Moment {
    double ideal = 0;
    double slow = 0;

    void reach(const Moment &other) { *this = {std::max(ideal, other.ideal), std::max(slow, other.slow)}; }
};

// Something that a rank may wait for: a message, or the end of a collective. It is free once both its ends have used
// it.
struct Arrival {
    Moment at;
    int64_t bytes = 0;
    bool has_come = false;
    // Members yet to join a collective, and ends or members yet to be done with it.
    int32_t missing = 0;
    int32_t users = 0;
    // The next in its channel's queue or the free list, and the first rank that waits for it.
    Id next = no_id;
    int32_t waiter = none;
};

class PathFinder {
public:
    PathFinder(const Tape &tape, const std::vector<double> &paces) : tape_(tape) {
        ranks_.reserve(tape.ranks.size());
        for (int64_t rank = 0; rank < tape.size(); ++rank) {
            ranks_.emplace_back(tape.ranks[rank], paces.empty() ? 1 : paces[rank]);
            ready_.push_back(rank);
        }
    }

    CriticalPath run(const Progress &progress) {
        int64_t turns = 0;
        for (int64_t stuck = 0; stuck < tape_.size();) {
            while (!ready_.empty()) {
                const int64_t next = ready_.front();
                ready_.pop_front();
                take_turn(next);
                if (++turns % 65536 == 0 && progress) {
                    progress("Finding the critical path", stuck, tape_.size());
                }
            }
            // Real collectives may let a rank go before the others come, and some programs count on it.
            if (Rank &rank = ranks_[stuck]; rank.awaited.empty()) {
                ++stuck;
            } else {
                let_go(stuck);
            }
        }
        return path_;
    }

private:
    // The sends that no receive has met yet, or the receives that no send has. A rank's channel to a communicator only
    // counts its collectives there.
    struct Channel {
        Id first = no_id;
        Id last = no_id;
        bool holds_sends = false;
        uint32_t collectives = 0;
    };
    struct Rank {
        Rank(const RankTape &own, double factor) : tape(own), numbers(own.numbers), pace(factor) {}

        const RankTape &tape;
        Unpacker numbers;
        double pace;
        size_t entry = 0;
        size_t call = 0;
        Moment now;
        double link_free_ns = 0;
        Moment last_sent;
        // Messages that are posted, and leave together.
        std::vector<Id> leaving;
        // By slot; no_id for a send.
        std::vector<Id> requests;
        std::vector<Id> awaited;
        bool awaits_link = false;
        int32_t next_waiter = none;
        // For each burst that it has made, the channels that this uses, in order; and the next of those to use.
        std::vector<Id> channels;
        ByHash<Id> first_channels;
        size_t next_channel = 0;
    };

    // Turns are short, so that no rank runs far ahead and piles up messages.
    void take_turn(int64_t number) {
        constexpr int longest_turn = 512;
        Rank &rank = ranks_[number];
        for (int turn = 0; has_waited(number); ++turn) {
            if (rank.entry == rank.tape.entries.size()) {
                send_off(rank);
                const double tail = rank.pace * static_cast<double>(rank.tape.tail_ns);
                path_.ideal_ns = std::max(path_.ideal_ns, rank.now.ideal + tail);
                path_.slow_ns = std::max(path_.slow_ns, rank.now.slow + tail);
                return;
            }
            if (turn == longest_turn) {
                return ready_.push_back(number);
            }
            const Burst &burst = tape_.bursts[rank.tape.entries[rank.entry].burst];
            if (rank.call == 0) {
                find_channels(number, burst);
            }
            do {
                step(number, burst, *burst.actions[rank.call++]);
            } while (rank.call < burst.actions.size() &&
                     (burst.is_reactive || (rank.awaited.empty() && !rank.awaits_link)));
            if (rank.call == burst.actions.size()) {
                rank.call = 0;
                ++rank.entry;
                rank.last_sent = burst.is_reactive ? rank.now : rank.last_sent;
            }
        }
    }

    // Looking channels up costs more than all the rest, so it is done once for each of a rank's bursts.
    void find_channels(int64_t number, const Burst &burst) {
        Rank &rank = ranks_[number];
        const auto [first, is_new] =
            rank.first_channels.try_emplace(burst.number * hash_factor(0), rank.channels.size());
        rank.next_channel = first->second;
        const auto add = [&](uint64_t comm, int64_t tag, int64_t src, int64_t dst) {
            rank.channels.push_back(channel_numbers_(chain(chain(comm + tag * hash_factor(1), src), dst)).number);
            grown_to(channels_, rank.channels.back());
        };
        for (size_t at = 0; is_new && at < burst.actions.size(); ++at) {
            const Action &action = *burst.actions[at];
            if (action.event.sends()) {
                add(action.comm.id, action.event.tag, number, number + action.to_offset);
            }
            if (action.event.receives()) {
                add(action.comm.id, action.event.recv_tag, number + action.from_offset, number);
            } else if (burst.is == Burst::Is::collective) {
                add(action.comm.id, none, number, none);
            }
        }
    }

    Channel &next_channel(Rank &rank) { return channels_[rank.channels[rank.next_channel++]]; }

    void step(int64_t number, const Burst &burst, const Action &action) {
        Rank &rank = ranks_[number];
        const Event &event = action.event;
        const CallSizes sizes = next_sizes(rank.numbers, action);
        const double gap_ns = event.worker == 0 ? rank.pace * static_cast<double>(sizes.gap_ns) : 0;
        rank.now = {rank.now.ideal + gap_ns, rank.now.slow + gap_ns};
        Id arrival = no_id;
        if (event.op == Op::wait) {
            for (const int64_t slot : action.list) {
                await(rank, std::exchange(grown_to(rank.requests, slot), no_id));
            }
            return;
        }
        if (event.sends()) {
            rank.leaving.push_back(meet(next_channel(rank), true, sizes.sent));
            rank.link_free_ns =
                std::max(rank.link_free_ns, rank.now.slow) + slow_ns_per_byte * static_cast<double>(sizes.sent);
            rank.last_sent = rank.now;
            rank.awaits_link = rank.awaits_link || (event.request == none && burst.actions.size() == 1);
        }
        if (event.receives()) {
            arrival = meet(next_channel(rank), false, sizes.received);
        } else if (burst.is == Burst::Is::collective) {
            arrival = join(rank, action, sizes.sent);
        }
        if (event.request != none) {
            grown_to(rank.requests, event.request) = arrival;
        } else if (arrival != no_id) {
            await(rank, arrival);
        }
    }

    static void await(Rank &rank, Id arrival) {
        rank.awaits_link = true;
        if (arrival != no_id) {
            rank.awaited.push_back(arrival);
        }
    }

    // False if the rank must wait on; it is then woken later.
    bool has_waited(int64_t number) {
        Rank &rank = ranks_[number];
        if (std::exchange(rank.awaits_link, false)) {
            send_off(rank);
            rank.now.slow = std::max(rank.now.slow, rank.link_free_ns);
        }
        for (; !rank.awaited.empty(); rank.awaited.pop_back()) {
            Arrival &arrival = arrivals_[rank.awaited.back()];
            if (!arrival.has_come) {
                rank.next_waiter = std::exchange(arrival.waiter, static_cast<int32_t>(number));
                return false;
            }
            rank.now.reach(arrival.at);
            release(rank.awaited.back());
        }
        return true;
    }

    void send_off(Rank &rank) {
        for (const Id message : rank.leaving) {
            arrivals_[message].at = {rank.last_sent.ideal,
                                     std::max(rank.link_free_ns, rank.last_sent.slow) + slow_latency_ns};
            announce(message);
            release(message);
        }
        rank.leaving.clear();
    }

    // Those who waited go next, while their messages are in the cache.
    void announce(Id number) {
        Arrival &arrival = arrivals_[number];
        arrival.has_come = true;
        for (int32_t rank = std::exchange(arrival.waiter, none); rank != none; rank = ranks_[rank].next_waiter) {
            ready_.push_front(rank);
        }
    }

    // Lets the ranks that wait with this one go on. Ranks held by a collective go first, as they may owe it a message.
    void let_go(int64_t stuck) {
        for (const Rank &rank : ranks_) {
            if (!rank.awaited.empty() && arrivals_[rank.awaited.back()].missing > 0) {
                return announce(rank.awaited.back());
            }
        }
        path_.is_matched = false;
        announce(ranks_[stuck].awaited.back());
    }

    Id meet(Channel &queue, bool sends, int64_t bytes) {
        if (queue.first != no_id && queue.holds_sends != sends) {
            const Id met = std::exchange(queue.first, arrivals_[queue.first].next);
            path_.is_matched = path_.is_matched && arrivals_[met].bytes == bytes;
            return met;
        }
        const Id made = make(2);
        arrivals_[made].bytes = bytes;
        (queue.first == no_id ? queue.first : arrivals_[queue.last].next) = made;
        queue = {queue.first, made, sends};
        return made;
    }

    Id join(Rank &rank, const Action &action, int64_t bytes) {
        const auto members = static_cast<int32_t>(action.comm.members.size());
        const uint64_t key = chain(action.comm.id, next_channel(rank).collectives++);
        const auto [found, is_first] = meetings_.try_emplace(key, 0);
        const Id number = found.value() = is_first ? make(members) : found->second;
        Arrival &end = arrivals_[number];
        end.missing = (is_first ? members : end.missing) - 1;
        const Op op = action.event.op;
        hops_ = members == hops_.first ? hops_ : std::pair(members, std::log2(members));
        const double hops = hops_.second;
        const bool to_each = op == Op::alltoall || op == Op::allgather || op == Op::gather || op == Op::scatter;
        const double copies = members == 1 ? 0 : to_each ? members - 1 : has_shares(op) ? 1 : hops;
        end.at.reach({rank.now.ideal,
                      rank.now.slow + hops * slow_latency_ns + copies * static_cast<double>(bytes) * slow_ns_per_byte});
        if (end.missing == 0) {
            meetings_.erase(key);
            announce(number);
        }
        return number;
    }

    Id make(int32_t users) {
        if (free_ == no_id) {
            free_ = static_cast<Id>(arrivals_.size());
            arrivals_.emplace_back();
        }
        const Id number = std::exchange(free_, arrivals_[free_].next);
        arrivals_[number] = {};
        arrivals_[number].users = users;
        return number;
    }

    void release(Id number) {
        if (--arrivals_[number].users == 0) {
            arrivals_[number].next = std::exchange(free_, number);
        }
    }

    const Tape &tape_;
    std::vector<Rank> ranks_;
    std::deque<int64_t> ready_;
    std::vector<Arrival> arrivals_;
    Id free_ = no_id;
    Numbering channel_numbers_;
    std::vector<Channel> channels_;
    ByHash<Id> meetings_;
    // The last collective's members, and their logarithm.
    std::pair<int32_t, double> hops_ = {1, 0};
    CriticalPath path_;
};

} // namespace

CriticalPath critical_path(const Tape &tape, const std::vector<double> &paces, const Progress &progress) {
    return PathFinder(tape, paces).run(progress);
}

} // namespace motifdeck::extract
