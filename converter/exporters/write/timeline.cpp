#include "write/timeline.hpp"

#include "deck/base/random.hpp"
#include "deck/events/comms.hpp"
#include "deck/events/sides.hpp"
#include "lower/passes.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

class Timeline {
public:
    using Ended = std::function<void(int64_t rank, int64_t ns)>;

    Timeline(const Source &source, double latency_ns, double bytes_per_ns, Ended ended)
        : latency_ns_(latency_ns), bytes_per_ns_(bytes_per_ns), ended_(std::move(ended)) {
        for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
            running_.emplace_back(source, rank);
        }
    }

    void run(const Progress &progress) {
        const auto ranks = static_cast<int64_t>(running_.size());
        for (uint8_t turn = 0; !running_.empty(); ++turn) {
            if (turn == 0) {
                progress("Ordering events", ranks - static_cast<int64_t>(running_.size()), ranks);
            }
            bool moved = false;
            for (Rank &rank : running_) {
                // Short turns keep a rank that only sends from filling memory with its messages.
                for (int step = 0; step < 64 && rank.stream && advance(rank); ++step) {
                    moved = true;
                }
            }
            if (!moved) {
                throw Error("deadlock: rank " + std::to_string(running_[0].number) + " waits for ever at line " +
                            std::to_string(running_[0].event->site) + " of the deck; give that call its partner");
            }
            running_.erase(
                std::remove_if(running_.begin(), running_.end(), [](const Rank &rank) { return !rank.stream; }),
                running_.end());
        }
    }

private:
    struct Rank {
        Rank(const Source &source, int64_t rank)
            : number(rank), stream(source.events(rank)), comms(source.info().ranks) {}

        int64_t number;
        std::unique_ptr<EventStream> stream;
        Comms comms;
        // The event that it is inside, and the meetings that this still needs.
        const Event *event = nullptr;
        std::vector<uint64_t> needs;
        int64_t now_ns = 0;
        // By request slot; 0 for a send.
        std::vector<uint64_t> requests;
        std::unordered_map<uint64_t, uint64_t> uses;

        // Names the next message or collective of this kind, as every rank that takes part does.
        uint64_t next_meeting(uint64_t kind, Op op) { return mix(kind, uses[mix(kind, static_cast<uint64_t>(op))]++); }
    };
    // A message or a collective.
    struct Meeting {
        int64_t missing;
        int64_t waiting;
        int64_t end_ns;
    };

    int64_t transfer_ns(double rounds, double bytes) const {
        return std::llround(rounds * latency_ns_ + bytes / bytes_per_ns_);
    }

    void enter(Rank &rank, const Event &event) {
        rank.now_ns += event.gap_ns;
        const Comm &comm = rank.comms[event.comm];
        if (event.op == Op::send || event.op == Op::recv) {
            const bool sends = event.op == Op::send;
            const uint64_t pair = sends ? mix(rank.number, event.to) : mix(event.from, rank.number);
            const uint64_t message = rank.next_meeting(mix(mix(comm.id, tag_of(event)), pair), event.op);
            if (sends) {
                meetings_[message] = {0, 1, rank.now_ns + transfer_ns(1, event.bytes)};
                rank.now_ns += transfer_ns(0, event.bytes);
            }
            if (event.request != none) {
                grown_to(rank.requests, event.request) = sends ? 0 : message;
            } else if (!sends) {
                rank.needs.push_back(message);
            }
        } else if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                if (rank.requests[slot] != 0) {
                    rank.needs.push_back(rank.requests[slot]);
                }
            }
        } else if (is_collective(event.op)) {
            const int64_t size = comm.members.size();
            rank.needs.push_back(rank.next_meeting(comm.id, Op::barrier));
            Meeting &meeting = meetings_.try_emplace(rank.needs.back(), Meeting{size, size, 0}).first->second;
            const double rounds = std::ceil(std::log2(size));
            const auto [out, in] = sides_of(event, comm, rank.number);
            // Up to the gathers, one block crosses each level of a tree.
            const double bytes = (event.op < Op::gather ? rounds : 1) * std::max(out.total(), in.total());
            --meeting.missing;
            meeting.end_ns = std::max(meeting.end_ns, rank.now_ns + transfer_ns(rounds, bytes));
        }
        rank.comms.follow(event);
    }

    // Whether the rank got any further.
    bool advance(Rank &rank) {
        const bool enters = rank.event == nullptr;
        if (enters) {
            rank.event = rank.stream->next();
            if (rank.event == nullptr) {
                rank.stream.reset();
                return true;
            }
            enter(rank, *rank.event);
        }
        for (; !rank.needs.empty(); rank.needs.pop_back()) {
            const auto found = meetings_.find(rank.needs.back());
            if (found == meetings_.end() || found->second.missing > 0) {
                return enters;
            }
            rank.now_ns = std::max(rank.now_ns, found->second.end_ns);
            if (--found->second.waiting == 0) {
                meetings_.erase(found);
            }
        }
        ended_(rank.number, rank.now_ns);
        rank.event = nullptr;
        return true;
    }

    double latency_ns_;
    double bytes_per_ns_;
    std::vector<Rank> running_;
    std::unordered_map<uint64_t, Meeting> meetings_;
    Ended ended_;
};

} // namespace

Spool<int64_t> end_times(const Source &source, double latency_ns, double bytes_per_ns, const Progress &progress) {
    Spool<int64_t> ends(source.info().ranks);
    Timeline(source, latency_ns, bytes_per_ns, [&](int64_t rank, int64_t ns) { ends.add(rank, ns); }).run(progress);
    return ends;
}

int64_t ideal_time(const Source &source, double latency_ns, double bytes_per_ns, const Progress &progress) {
    int64_t last_ns = 0;
    Timeline(source, latency_ns, bytes_per_ns, [&](int64_t, int64_t ns) {
        last_ns = std::max(last_ns, ns);
    }).run(progress);
    return last_ns;
}

} // namespace motifdeck
