#include "model/routes.hpp"

#include "deck/base/slots.hpp"
#include "model/legs.hpp"

namespace motifdeck::extract {
namespace {

// By communicator: the arrival of each of its collectives.
using Meetings = ByHash<std::vector<Id>>;

class RouteMaker {
public:
    RouteMaker(Route &route, bool is_unbuffered, Meetings &meetings, std::vector<int32_t> &members)
        : route_(route), is_unbuffered_(is_unbuffered), meetings_(meetings), members_(members) {}

    void add(const Action &action, uint8_t marks) {
        const Event &event = action.event;
        Request request;
        if (event.sends()) {
            send(action.out_channel);
        }
        if (event.receives()) {
            request.received = receive(action.in_channel, action.from_offset);
        } else if ((marks & leg_mark::joins) != 0) {
            request.received.nth = leg_.meeting = next_meeting(action.comm);
        }
        if (is_unbuffered_) {
            request.posted = shake_hands(action);
            marks = (marks & leg_mark::joins) | (event.request == none ? leg_mark::waits : 0);
        }
        if (event.op == Op::wait) {
            for (const int64_t slot : action.list) {
                await(std::exchange(grown_to(requests_, slot), {}));
            }
        } else if (event.request != none) {
            grown_to(requests_, event.request) = request;
        } else {
            await(request);
        }
        leg_.marks |= marks;
        if (marks > leg_mark::sends) {
            end_leg();
        }
    }

    void finish() {
        leg_.marks |= leg_mark::waits;
        end_leg();
    }

private:
    struct Request {
        Route::Awaited received;
        Route::Awaited posted;
    };

    void send(uint64_t channel) {
        route_.outlets[channel].push_back(route_.departures);
        is_leaving_ = true;
    }

    Route::Awaited receive(uint64_t channel, int64_t offset) {
        const auto [inlet, is_new] = inlets_(channel);
        if (is_new) {
            route_.inlets.push_back({channel, offset});
        }
        return {inlet, route_.inlets[inlet].received++};
    }

    // Word of each receive goes back on the channel's complement. Gives what a send must wait for.
    Route::Awaited shake_hands(const Action &action) {
        const Event &event = action.event;
        if (event.receives()) {
            send(~action.in_channel);
        }
        const Route::Awaited posted = event.sends() ? receive(~action.out_channel, action.to_offset) : Route::Awaited();
        return event.has(Flag::detached) || event.mode == Mode::buffered ? Route::Awaited() : posted;
    }

    void await(const Request &request) {
        for (const Route::Awaited &awaited : {request.received, request.posted}) {
            if (awaited.nth != no_id) {
                route_.awaited.push_back(awaited);
            }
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
            all.push_back(static_cast<Id>(members_.size()));
            members_.push_back(static_cast<int32_t>(comm.members.size()));
        }
        return all[nth];
    }

    Route &route_;
    bool is_unbuffered_;
    Meetings &meetings_;
    std::vector<int32_t> &members_;
    Route::Leg leg_;
    bool is_leaving_ = false;
    Numbering inlets_;
    // By communicator, how many so far.
    ByHash<Id> collectives_;
    // By slot.
    std::vector<Request> requests_;
};

struct NoClock {
    struct Stamp {};
    void run(const Route::Leg & /*leg*/, Stamp * /*meeting*/, Stamp * /*departure*/) {}
    void prefetch() const {}
    void reach(const Stamp & /*arrival*/) {}
};

} // namespace

Routes::Routes(const Tape &tape, bool is_unbuffered) {
    ByHash<Route *> by_bursts;
    Meetings meetings;
    for (const RankTape &rank : tape.ranks) {
        // A deck's tape has the entries of only one of the ranks that have the same.
        if (rank.entries.empty() != (rank.calls == 0) || by_bursts.count(rank.bursts_hash) != 0) {
            continue;
        }
        RouteMaker maker(*(by_bursts[rank.bursts_hash] = &routes_.emplace_back()), is_unbuffered, meetings, members);
        for (const TapeEntry &entry : rank.entries) {
            const Burst &burst = tape.bursts[entry.burst];
            for (size_t at = 0; at < burst.actions.size(); ++at) {
                maker.add(*burst.actions[at], burst.marks[at]);
            }
        }
        maker.finish();
    }
    arrivals = static_cast<Id>(members.size());
    for (const RankTape &rank : tape.ranks) {
        starts.push_back({by_bursts.at(rank.bursts_hash), arrivals});
        arrivals += starts.back().route->departures;
    }
}

void Routes::connect(Route::Inlet &inlet, const Route &sender) {
    const auto outlet = sender.outlets.find(inlet.channel);
    inlet.sender = &sender;
    inlet.departures = outlet != sender.outlets.end() ? outlet->second.data() : nullptr;
    inlet.sent = outlet != sender.outlets.end() ? static_cast<Id>(outlet->second.size()) : 0;
}

bool runs_unbuffered(const Tape &tape, const Progress &progress) {
    return Walk<NoClock>(tape, true).run("Matching messages", progress) == none;
}

} // namespace motifdeck::extract
