#include "write/timeline.hpp"

#include "deck/base/slots.hpp"
#include "deck/check/dry_run.hpp"
#include "deck/events/sides.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

// A send takes its bytes' time, and arrives one latency later. A collective ends a tree's depth after its last member.
class Timeline : public Stopwatch {
public:
    using Ended = std::function<void(int64_t rank, int64_t ns)>;

    Timeline(const Source &source, double latency_ns, double bytes_per_ns, Ended ended)
        : source_(source), latency_ns_(latency_ns), bytes_per_ns_(bytes_per_ns),
          ranks_(source.info().ranks, Rank(source.info().ranks)), ended_(std::move(ended)) {}

    void run(const Progress &progress) {
        try {
            dry_run(source_, true, progress, this);
        } catch (const Mismatch &mismatch) {
            throw Error("deadlock at line " + std::to_string(mismatch.site) + " of the deck: " + mismatch.what());
        }
    }

private:
    struct Rank {
        explicit Rank(int64_t ranks) : comms(ranks) {}

        Comms comms;
        int64_t now_ns = 0;
        // By slot, when each request ends; and the slots that the current call waits for.
        std::vector<int64_t> request_ends_ns;
        std::vector<int64_t> awaited;
    };

    int64_t transfer_ns(double rounds, double bytes) const {
        return std::llround(rounds * latency_ns_ + bytes / bytes_per_ns_);
    }

    int64_t begin(int64_t number, const Event &event) override {
        Rank &rank = ranks_[number];
        int64_t arrival_ns = rank.now_ns += event.gap_ns;
        if (event.op == Op::send) {
            arrival_ns += transfer_ns(1, event.bytes);
            rank.now_ns += transfer_ns(0, event.bytes);
        } else if (event.op == Op::wait) {
            rank.awaited.assign(event.list.begin(), event.list.end());
        } else if (is_collective(event.op)) {
            const Comm &comm = rank.comms[event.comm];
            const double rounds = std::ceil(std::log2(comm.members.size()));
            const auto [out, in] = sides_of(event, comm, number);
            // Up to the gathers, one block crosses each level of a tree.
            arrival_ns += transfer_ns(rounds, (event.op < Op::gather ? rounds : 1) * std::max(out.total(), in.total()));
        }
        rank.comms.follow(event);
        return arrival_ns;
    }

    void hold_until(int64_t number, int64_t request, int64_t ns) override {
        Rank &rank = ranks_[number];
        int64_t &end_ns = request == none ? rank.now_ns : grown_to(rank.request_ends_ns, request);
        end_ns = std::max(end_ns, ns);
    }

    void end(int64_t number) override {
        Rank &rank = ranks_[number];
        for (const int64_t slot : rank.awaited) {
            rank.now_ns = std::max(rank.now_ns, grown_to(rank.request_ends_ns, slot));
        }
        rank.awaited.clear();
        ended_(number, rank.now_ns);
    }

    const Source &source_;
    double latency_ns_;
    double bytes_per_ns_;
    std::vector<Rank> ranks_;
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
