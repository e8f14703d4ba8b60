// Ranks that make the same bursts share a route, which says what each leg (legs.hpp) waits for. The nth message that a
// rank receives on a channel is the nth that its peer sends there, so the peer's route tells when that leaves:
//
//   route of rank 4   leg 0: sends to +1, waits for message 0 from -1      leg 1: joins the first allreduce
//   route of rank 3   to +1: message 0 leaves with its departure 0
//
// Each rank goes on until it needs an arrival that has not come, and is woken by whoever brings it.
#include "model/critical_path.hpp"

#include "deck/base/slots.hpp"
#include "model/legs.hpp"

namespace motifdeck::extract {
namespace {

// A moment, on each of the two networks.
struct Moment {
    double ideal = 0;
    double slow = 0;

    void reach(const Moment &other) { *this = {std::max(ideal, other.ideal), std::max(slow, other.slow)}; }
    Moment after(double ns) const { return {ideal + ns, slow + ns}; }
};

// What a rank may wait for: the messages of one departure, or the end of a collective.
struct Arrival {
    Moment at;
    // The ranks that have yet to bring it about.
    int32_t missing = 1;
    // The first of those that wait for it.
    int32_t waiter = none;
};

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
        Id messages = 0;
        // The last sender's route, and its outlet for this channel.
        const Route *sender = nullptr;
        List departures = {};
    };

    std::vector<Leg> legs;
    std::vector<Awaited> awaited;
    std::vector<Inlet> inlets;
    // By channel that it sends on: the departure of each message.
    ByHash<std::vector<int64_t>> outlets;
    Id departures = 0;
};

// By communicator: the arrival of each of its collectives.
using Meetings = ByHash<std::vector<Id>>;

class RouteMaker {
public:
    RouteMaker(Route &route, Meetings &meetings, std::vector<Arrival> &arrivals)
        : route_(route), meetings_(meetings), arrivals_(arrivals) {}

    void add(const Action &action, uint8_t marks) {
        const Event &event = action.event;
        Route::Awaited awaited;
        leg_.marks |= marks;
        if (event.sends()) {
            route_.outlets[action.out_channel].push_back(route_.departures);
            is_leaving_ = true;
        }
        if (event.receives()) {
            const auto [inlet, is_new] = inlets_(action.in_channel);
            if (is_new) {
                route_.inlets.push_back({action.in_channel, action.from_offset});
            }
            awaited = {inlet, route_.inlets[inlet].messages++};
        } else if ((marks & leg_mark::joins) != 0) {
            awaited.nth = leg_.meeting = next_meeting(action.comm);
        }
        if (event.op == Op::wait) {
            for (const int64_t slot : action.list) {
                await(std::exchange(grown_to(requests_, slot), {}));
            }
        } else if (event.request != none) {
            grown_to(requests_, event.request) = awaited;
        } else {
            await(awaited);
        }
        if (marks > leg_mark::sends) {
            end_leg();
        }
    }

    void finish() {
        leg_.marks |= leg_mark::waits;
        end_leg();
    }

private:
    void await(const Route::Awaited &awaited) {
        if (awaited.nth != no_id) {
            route_.awaited.push_back(awaited);
        }
    }

    void end_leg() {
        leg_.departs = (leg_.marks & leg_mark::waits) != 0 && std::exchange(is_leaving_, false);
        leg_.end_of_awaited = static_cast<Id>(route_.awaited.size());
        route_.departures += leg_.departs ? 1 : 0;
        route_.legs.push_back(std::exchange(leg_, {}));
    }

    Id next_meeting(const Comm &comm) {
        std::vector<Id> &all = meetings_[comm.id];
        const Id nth = collectives_[comm.id]++;
        if (nth == all.size()) {
            all.push_back(static_cast<Id>(arrivals_.size()));
            arrivals_.push_back({{}, static_cast<int32_t>(comm.members.size())});
        }
        return all[nth];
    }

    Route &route_;
    Meetings &meetings_;
    std::vector<Arrival> &arrivals_;
    Route::Leg leg_;
    bool is_leaving_ = false;
    Numbering inlets_;
    // By communicator, how many so far.
    ByHash<Id> collectives_;
    // By slot.
    std::vector<Route::Awaited> requests_;
};

class PathFinder {
public:
    PathFinder(const Tape &tape, const std::vector<double> &paces) {
        ByHash<Route *> by_bursts;
        Meetings meetings;
        for (const RankTape &rank : tape.ranks) {
            if (rank.entries.empty() != (rank.calls == 0) || by_bursts.count(rank.bursts_hash) != 0) {
                continue;
            }
            RouteMaker maker(*(by_bursts[rank.bursts_hash] = &routes_.emplace_back()), meetings, arrivals_);
            for (const Entry &entry : rank.entries) {
                const Burst &burst = tape.bursts[entry.burst];
                for (size_t at = 0; at < burst.actions.size(); ++at) {
                    maker.add(*burst.actions[at], burst.marks[at]);
                }
            }
            maker.finish();
        }
        auto arrivals = static_cast<Id>(arrivals_.size());
        uint64_t balance = 0;
        ranks_.reserve(tape.ranks.size());
        for (int64_t rank = 0; rank < tape.size(); ++rank) {
            const RankTape &own = tape.ranks[rank];
            ranks_.emplace_back(own.legs, paces.empty() ? 1 : paces[rank], arrivals);
            senders_.push_back({by_bursts.at(own.bursts_hash), arrivals});
            arrivals += senders_.back().route->departures;
            balance += own.balance;
            ready_.push_back(rank);
        }
        arrivals_.resize(arrivals);
        path_.is_matched = balance == 0;
    }

    CriticalPath run(const Progress &progress) {
        const auto ranks = static_cast<int64_t>(ranks_.size());
        for (int64_t stuck = 0, turns = 0; stuck < ranks;) {
            for (; !ready_.empty(); ready_.pop_front()) {
                take_turn(ready_.front());
                if (++turns % 65536 == 0 && progress) {
                    progress("Finding the critical path", stuck, ranks);
                }
            }
            if (ranks_[stuck].waits_for == no_id) {
                ++stuck;
            } else {
                let_go(stuck);
            }
        }
        return path_;
    }

private:
    struct Rank {
        Rank(const std::string &legs, double factor, Id first_departure)
            : numbers(legs), pace(factor), next_departure(first_departure) {}

        Unpacker numbers;
        double pace;
        Moment now;
        Moment last_sent;
        double link_free_ns = 0;
        Id next_departure;
        Id legs_run = 0;
        Id next_awaited = 0;
        Id waits_for = no_id;
        int32_t next_waiter = none;
    };
    // What a rank's receivers need to know of it. They look at many ranks, so it is kept apart and small.
    struct Sender {
        Route *route;
        Id first_departure;
    };

    void take_turn(int64_t number) {
        Rank &rank = ranks_[number];
        Route &route = *senders_[number].route;
        rank.waits_for = no_id;
        while (rank.legs_run == 0 || has_waited(number, route)) {
            if (rank.legs_run == route.legs.size()) {
                path_.ideal_ns = std::max(path_.ideal_ns, rank.now.ideal);
                path_.slow_ns = std::max(path_.slow_ns, rank.now.slow);
                return;
            }
            run_leg(rank, route.legs[rank.legs_run++]);
        }
    }

    void run_leg(Rank &rank, const Route::Leg &leg) {
        const auto paced = [&](int64_t ns) { return rank.pace * static_cast<double>(ns); };
        const auto on_wire = [](int64_t bytes) { return slow_ns_per_byte * static_cast<double>(bytes); };
        rank.now = rank.now.after(paced(rank.numbers.next()));
        if ((leg.marks & leg_mark::sends) != 0) {
            const LegSends sends = LegSends::read(rank.numbers);
            rank.last_sent = rank.now.after(-paced(sends.last_ns));
            rank.link_free_ns =
                std::max(rank.link_free_ns + on_wire(sends.bytes),
                         rank.now.slow - paced(sends.busy_ns) + on_wire(sends.bytes - sends.earlier_bytes));
        }
        if (leg.meeting != no_id) {
            bring(leg.meeting, {rank.now.ideal, rank.now.slow + static_cast<double>(rank.numbers.next())});
        }
        if (leg.departs) {
            bring(rank.next_departure++,
                  {rank.last_sent.ideal, std::max(rank.link_free_ns, rank.last_sent.slow) + slow_latency_ns});
        }
        if ((leg.marks & leg_mark::waits) != 0) {
            rank.now.slow = std::max(rank.now.slow, rank.link_free_ns);
        }
    }

    // False if the rank must wait on; it is then woken later.
    bool has_waited(int64_t number, Route &route) {
        Rank &rank = ranks_[number];
        Moment now = rank.now;
        Id at = rank.next_awaited;
        for (const Id end = route.legs[rank.legs_run - 1].end_of_awaited; at < end; ++at) {
            const Id wanted = arrival_of(number, route, route.awaited[at]);
            if (wanted == no_id) {
                continue;
            }
            if (Arrival &arrival = arrivals_[wanted]; arrival.missing > 0) {
                rank.next_waiter = std::exchange(arrival.waiter, static_cast<int32_t>(number));
                rank.waits_for = wanted;
                break;
            }
            now.reach(arrivals_[wanted].at);
        }
        rank.now = now;
        rank.next_awaited = at;
        return rank.waits_for == no_id;
    }

    // No arrival for a message that is never sent.
    Id arrival_of(int64_t number, Route &route, const Route::Awaited &awaited) const {
        if (awaited.inlet == no_id) {
            return awaited.nth;
        }
        Route::Inlet &inlet = route.inlets[awaited.inlet];
        const Sender &sender = senders_[number + inlet.offset];
        if (std::exchange(inlet.sender, sender.route) != sender.route) {
            const auto outlet = sender.route->outlets.find(inlet.channel);
            inlet.departures = outlet != sender.route->outlets.end() ? List(outlet->second) : List();
        }
        return awaited.nth < inlet.departures.size()
                   ? sender.first_departure + static_cast<Id>(inlet.departures[awaited.nth])
                   : no_id;
    }

    void bring(Id number, const Moment &at) {
        arrivals_[number].at.reach(at);
        if (--arrivals_[number].missing == 0) {
            wake(arrivals_[number]);
        }
    }

    // The waiters are listed last first, and go on in the order in which they came, as neighbours mostly lie in memory.
    void wake(Arrival &arrival) {
        const size_t before = ready_.size();
        for (int32_t rank = std::exchange(arrival.waiter, none); rank != none; rank = ranks_[rank].next_waiter) {
            ready_.push_back(rank);
        }
        std::reverse(ready_.begin() + static_cast<int64_t>(before), ready_.end());
    }

    // All ranks wait. Real collectives may let a rank go before the others come, and some programs count on it; so
    // ranks that are held by a collective go first, as they may owe the stuck one a message.
    void let_go(int64_t stuck) {
        const auto is_held = [&](const Rank &rank) { return rank.waits_for < senders_[0].first_departure; };
        const auto held = std::find_if(ranks_.begin(), ranks_.end(), is_held);
        path_.is_matched = path_.is_matched && held != ranks_.end();
        Arrival &arrival = arrivals_[(held != ranks_.end() ? *held : ranks_[stuck]).waits_for];
        arrival.missing = 0;
        wake(arrival);
    }

    std::deque<Route> routes_;
    std::vector<Rank> ranks_;
    std::vector<Sender> senders_;
    std::deque<int64_t> ready_;
    // Those of collectives, and then each rank's departures.
    std::vector<Arrival> arrivals_;
    CriticalPath path_;
};

} // namespace

CriticalPath critical_path(const Tape &tape, const std::vector<double> &paces, const Progress &progress) {
    return PathFinder(tape, paces).run(progress);
}

} // namespace motifdeck::extract
