#include "model/critical_path.hpp"

#include "model/legs.hpp"
#include "model/routes.hpp"

namespace motifdeck::extract {
namespace {

// A moment, on each of the two networks.
struct Moment {
    double ideal = 0;
    double slow = 0;

    void reach(const Moment &other) { *this = {std::max(ideal, other.ideal), std::max(slow, other.slow)}; }
    Moment after(double ns) const { return {ideal + ns, slow + ns}; }
};

struct RankClock {
    using Stamp = Moment;

    void run(const Route::Leg &leg, Moment *meeting, Moment *departure) {
        const auto paced = [&](int64_t ns) { return pace * static_cast<double>(ns); };
        const auto on_wire = [](int64_t bytes) { return slow_ns_per_byte * static_cast<double>(bytes); };
        now = now.after(paced(legs.next()));
        if ((leg.marks & leg_mark::sends) != 0) {
            const LegSends sends = LegSends::read(legs);
            last_sent = now.after(-paced(sends.last_ns));
            link_free_ns = std::max(link_free_ns + on_wire(sends.bytes),
                                    now.slow - paced(sends.busy_ns) + on_wire(sends.bytes - sends.earlier_bytes));
        }
        if (meeting != nullptr) {
            meeting->reach({now.ideal, now.slow + static_cast<double>(legs.next())});
        }
        if (departure != nullptr) {
            *departure = {last_sent.ideal, std::max(link_free_ns, last_sent.slow) + slow_latency_ns};
        }
        if ((leg.marks & leg_mark::waits) != 0) {
            now.slow = std::max(now.slow, link_free_ns);
        }
    }
    void prefetch() const { legs.prefetch(); }
    void reach(const Moment &arrival) { now.reach(arrival); }

    Unpacker legs{std::string_view()};
    double pace = 1;
    Moment now;
    Moment last_sent;
    double link_free_ns = 0;
};

} // namespace

CriticalPath critical_path(const Tape &tape, const std::vector<double> &paces, const Progress &progress) {
    Walk<RankClock> walk(tape, false);
    uint64_t balance = 0;
    for (int64_t rank = 0; rank < tape.size(); ++rank) {
        walk.ranks[rank].legs = Unpacker(tape.ranks[rank].legs);
        walk.ranks[rank].pace = paces.empty() ? 1 : paces[rank];
        balance += tape.ranks[rank].balance;
    }
    bool is_matched = balance == 0;
    // Real collectives may let a rank go before the others come, and some programs count on it. So where all ranks
    // wait, those in a collective go first, as they may owe the others a message.
    for (int64_t stuck = none; (stuck = walk.run("Finding the critical path", progress)) != none;) {
        const auto held = std::find_if(walk.ranks.begin(), walk.ranks.end(),
                                       [&](const auto &rank) { return walk.is_in_collective(rank); });
        is_matched = is_matched && held != walk.ranks.end();
        walk.let_go(held != walk.ranks.end() ? *held : walk.ranks[stuck]);
    }
    Moment end;
    std::for_each(walk.ranks.begin(), walk.ranks.end(), [&](const RankClock &rank) { end.reach(rank.now); });
    return {end.ideal, end.slow, is_matched};
}

} // namespace motifdeck::extract
