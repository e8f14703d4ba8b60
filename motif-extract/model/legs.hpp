// A rank's calls, reduced to what the critical path needs. A leg runs up to a call that waits for other ranks or joins
// a collective, and takes a few numbers however many calls it has:
//
//   100us irecv irecv 2us isend(800 B) 1us isend(80 B) 30us wait | 5us allreduce(8 B) |
//   133us; the last send was 30us before its end; 880 B, which    | 5us; and the time of its hops
//   kept the link busy from 31us before its end                   |
//
// Legs are summed as each rank is read, so that one process can find the path without going through every call.
#pragma once

#include "model/critical_path.hpp"

#include <cmath>

namespace motifdeck::extract {

// What each of a burst's calls does to its leg.
namespace leg_mark {
constexpr uint8_t sends = 1;
constexpr uint8_t joins = 2;
// For the rank's messages to leave, and for those that it has asked for. Only this and `joins` end a leg.
constexpr uint8_t waits = 4;
} // namespace leg_mark

inline std::vector<uint8_t> leg_marks(const Burst &burst) {
    std::vector<uint8_t> marks;
    const bool joins = burst.is == Burst::Is::collective;
    for (const Action *action : burst.actions) {
        const Event &event = action->event;
        const bool blocks =
            event.request == none && (event.receives() || joins || (event.sends() && burst.actions.size() == 1));
        const bool waits =
            burst.is_reactive ? marks.size() + 1 == burst.actions.size() : blocks || event.op == Op::wait;
        marks.push_back((event.sends() ? leg_mark::sends : 0) | (joins ? leg_mark::joins : 0) |
                        (waits ? leg_mark::waits : 0));
    }
    return marks;
}

// The sends of a leg. Times are compute, counted back from the leg's end.
struct LegSends {
    int64_t last_ns = 0;
    int64_t bytes = 0;
    // The link was last idle at this send, if earlier legs had left it free; and these bytes had gone by then.
    int64_t busy_ns = 0;
    int64_t earlier_bytes = 0;

    static LegSends read(Unpacker &from) { return {from.next(), from.next(), from.next(), from.next()}; }
};

// What a leg needs of one call.
struct LegCall {
    int64_t gap_ns;
    int64_t sent;
};

// Writes each leg's compute; then its LegSends if it has any; then, if it joins a collective, how long that takes.
class LegWriter {
public:
    void add(const Burst &burst, const LegCall *call) {
        // No deck keeps where the compute fell among calls that the machine ordered, so all of it comes first.
        for (size_t at = 0; burst.is_reactive && at < burst.marks.size(); ++at) {
            now_ns_ += call[at].gap_ns;
        }
        for (const uint8_t mark : burst.marks) {
            now_ns_ += burst.is_reactive ? 0 : call->gap_ns;
            if ((mark & leg_mark::sends) != 0) {
                send(call->sent);
            }
            if (mark > leg_mark::sends) {
                end_leg();
            }
            if ((mark & leg_mark::joins) != 0) {
                legs_.add(std::llround(burst.hops * slow_latency_ns +
                                       burst.copies * static_cast<double>(call->sent) * slow_ns_per_byte));
            }
            ++call;
        }
    }

    // Ends the rank with a leg of this much more compute.
    void finish(int64_t tail_ns, std::string &legs) {
        now_ns_ += tail_ns;
        end_leg();
        legs_.move_to(legs);
    }

private:
    // Until the leg ends, times count from its start.
    void send(int64_t bytes) {
        const auto queued = static_cast<double>(sends_.bytes - sends_.earlier_bytes);
        if (static_cast<double>(now_ns_ - sends_.busy_ns) >= queued * slow_ns_per_byte) {
            sends_.busy_ns = now_ns_;
            sends_.earlier_bytes = sends_.bytes;
        }
        sends_.last_ns = now_ns_;
        sends_.bytes += bytes;
        has_sends_ = true;
    }

    void end_leg() {
        legs_.make_room(6);
        legs_.add(now_ns_);
        if (std::exchange(has_sends_, false)) {
            for (const int64_t number :
                 {now_ns_ - sends_.last_ns, sends_.bytes, now_ns_ - sends_.busy_ns, sends_.earlier_bytes}) {
                legs_.add(number);
            }
        }
        sends_ = {};
        now_ns_ = 0;
    }

    Packer legs_;
    int64_t now_ns_ = 0;
    LegSends sends_;
    bool has_sends_ = false;
};

} // namespace motifdeck::extract
