// Leads all the ranks of a tape through their calls, each waiting for the others where it must.
//
// Ranks that make the same bursts share a route, which says what each leg (legs.hpp) waits for. The nth message that a
// rank receives on a channel is the nth that its peer sends there, so the peer's route tells when that leaves:
//
//   route of rank 4   leg 0: sends to +1, waits for message 0 from -1      leg 1: joins the first allreduce
//   route of rank 3   to +1: message 0 leaves with its departure 0
//
// Each rank goes on until it needs an arrival that has not come, and is woken by whoever brings it.
#pragma once

#include "model/tape.hpp"

namespace motifdeck::extract {

struct Route {
    struct Leg {
        uint8_t marks = 0;
        // Whether messages leave at its end.
        bool departs = false;
        // The arrival of the collective that it joins.
        Id meeting = no_id;
        Id end_of_awaited = 0;
    };
    // The nth message on an inlet; or, with no inlet, the arrival of a collective.
    struct Awaited {
        Id inlet = no_id;
        Id nth = no_id;
    };
    // A channel that it receives on.
    struct Inlet {
        uint64_t channel;
        int64_t offset;
        // The last sender's route, and its outlet for this channel.
        const Route *sender = nullptr;
        const Id *departures = nullptr;
        Id sent = 0;
        Id received = 0;
    };

    std::vector<Leg> legs;
    std::vector<Awaited> awaited;
    std::vector<Inlet> inlets;
    // By channel that it sends on: the departure of each message.
    ByHash<std::vector<Id>> outlets;
    Id departures = 0;
};

// The arrivals that ranks wait for are numbered: first the collectives, and then each rank's departures.
struct Routes {
    // If `is_unbuffered`, a send waits until its receive is posted, as if that sent a message back; and a leg ends at
    // each call that blocks.
    Routes(const Tape &tape, bool is_unbuffered);

    struct Start {
        Route *route;
        Id first_departure;
    };
    // By rank.
    std::vector<Start> starts;
    // By collective.
    std::vector<int32_t> members;
    Id arrivals = 0;

    // No arrival for a message that is never sent.
    Id arrival_of(int64_t rank, Route &route, const Route::Awaited &awaited) const {
        if (awaited.inlet == no_id) {
            return awaited.nth;
        }
        Route::Inlet &inlet = route.inlets[awaited.inlet];
        const Start &sender = starts[rank + inlet.offset];
        if (inlet.sender != sender.route) {
            connect(inlet, *sender.route);
        }
        return awaited.nth < inlet.sent ? sender.first_departure + inlet.departures[awaited.nth] : no_id;
    }

private:
    static void connect(Route::Inlet &inlet, const Route &sender);
    std::deque<Route> routes_;
};

// A Clock is one rank's time. It has a Stamp, which each arrival carries, and these functions:
//   run(leg, meeting, departure)   stamps those of the two that are not null
//   prefetch()                     says that it runs soon
//   reach(stamp)                   waits for an arrival
template <typename Clock>
class Walk {
public:
    struct Rank : Clock {
        Id departures = 0;
        Id legs_run = 0;
        Id next_awaited = 0;
        Id waits_for = no_id;
        int32_t next_waiter = none;
    };
    std::vector<Rank> ranks;

    Walk(const Tape &tape, bool is_unbuffered)
        : ranks(tape.ranks.size()), routes_(tape, is_unbuffered), arrivals_(routes_.arrivals) {
        for (size_t meeting = 0; meeting < routes_.members.size(); ++meeting) {
            arrivals_[meeting].missing = routes_.members[meeting];
        }
        for (int64_t rank = 0; rank < tape.size(); ++rank) {
            ready_.push_back(rank);
        }
    }

    // Goes on until no rank can. Gives the lowest that waits, or none if all have ended.
    int64_t run(const std::string &stage, const Progress &progress) {
        const auto size = static_cast<int64_t>(ranks.size());
        for (; !ready_.empty(); ready_.pop_front()) {
            // A turn is often shorter than the way to memory.
            constexpr size_t turns_ahead = 8;
            if (ready_.size() > turns_ahead) {
                ranks[ready_[turns_ahead]].prefetch();
            }
            take_turn(ready_.front());
            if (++turns_ % 65536 == 0 && progress) {
                progress(stage, ended_, size);
            }
        }
        while (ended_ < size && ranks[ended_].waits_for == no_id) {
            ++ended_;
        }
        return ended_ < size ? ended_ : none;
    }

    bool is_in_collective(const Rank &rank) const { return rank.waits_for < routes_.members.size(); }

    // Lets this rank go on, and those that wait with it, although what they wait for has not come.
    void let_go(const Rank &rank) {
        arrivals_[rank.waits_for].missing = 0;
        wake(arrivals_[rank.waits_for]);
    }

private:
    struct Arrival : Clock::Stamp {
        // The ranks that have yet to bring it about.
        int32_t missing = 1;
        // The last to begin waiting for it.
        int32_t waiter = none;
    };

    void take_turn(int64_t number) {
        Rank &rank = ranks[number];
        const auto [route, first_departure] = routes_.starts[number];
        rank.waits_for = no_id;
        while ((rank.legs_run == 0 || has_waited(number, *route)) && rank.legs_run < route->legs.size()) {
            const Route::Leg &leg = route->legs[rank.legs_run++];
            Arrival *meeting = leg.meeting != no_id ? &arrivals_[leg.meeting] : nullptr;
            Arrival *departure = leg.departs ? &arrivals_[first_departure + rank.departures++] : nullptr;
            rank.run(leg, meeting, departure);
            for (Arrival *brought : {meeting, departure}) {
                if (brought != nullptr && --brought->missing == 0 && brought->waiter != none) {
                    wake(*brought);
                }
            }
        }
    }

    // False if the rank must wait on; it is then woken later.
    bool has_waited(int64_t number, Route &route) {
        Rank &rank = ranks[number];
        for (const Id end = route.legs[rank.legs_run - 1].end_of_awaited; rank.next_awaited < end;
             ++rank.next_awaited) {
            const Id wanted = routes_.arrival_of(number, route, route.awaited[rank.next_awaited]);
            if (wanted == no_id) {
                continue;
            }
            Arrival &arrival = arrivals_[wanted];
            if (arrival.missing > 0) {
                rank.next_waiter = std::exchange(arrival.waiter, static_cast<int32_t>(number));
                rank.waits_for = wanted;
                return false;
            }
            rank.reach(arrival);
        }
        return true;
    }

    // The waiters go on in the order in which they came, which is mostly their order in memory.
    void wake(Arrival &arrival) {
        const auto before = static_cast<int64_t>(ready_.size());
        for (int32_t rank = std::exchange(arrival.waiter, none); rank != none; rank = ranks[rank].next_waiter) {
            ready_.push_back(rank);
        }
        std::reverse(ready_.begin() + before, ready_.end());
    }

    Routes routes_;
    std::vector<Arrival> arrivals_;
    std::deque<int64_t> ready_;
    int64_t turns_ = 0;
    // All ranks below this one have.
    int64_t ended_ = 0;
};

// Whether all ranks come to their end on an MPI that buffers nothing. Each pair's messages must match in order.
bool runs_unbuffered(const Tape &tape, const Progress &progress);

} // namespace motifdeck::extract
