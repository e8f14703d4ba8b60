// Matches a run's messages and collectives without MPI, to learn what would keep it from replaying.
#pragma once

#include "deck/base/error.hpp"
#include "deck/base/random.hpp"
#include "deck/events/source.hpp"

#include <unordered_map>

namespace motifdeck {

// Messages from one rank to another that MPI keeps in order.
struct ChannelKey {
    enum class Kind : uint8_t { message, partitioned, exposure, completion };
    uint64_t comm;
    int64_t src;
    int64_t dst;
    Kind kind;

    static Kind kind_of(const Event &event) { return event.count > 0 ? Kind::partitioned : Kind::message; }
    bool operator==(const ChannelKey &other) const {
        return comm == other.comm && src == other.src && dst == other.dst && kind == other.kind;
    }
    struct Hash {
        size_t operator()(const ChannelKey &key) const {
            return mix(key.comm + static_cast<uint64_t>(key.kind), static_cast<uint64_t>(key.src) << 32U | key.dst);
        }
    };
};

// On one channel, `length` sends from the `sent`-th on met the receives from the `posted`-th on.
struct Matches {
    int64_t sent;
    int64_t posted;
    int64_t length;
};

// What is wrong with one event, or known only from its partner.
struct Amendment {
    bool dropped = false;
    // One half of a sendrecv.
    bool send_dropped = false;
    bool receive_dropped = false;
    // The size that the sender gave, where the receiver has another.
    int64_t recv_bytes = none;
    // For a probe that looks past the next message: the place of the one that it finds.
    int64_t probed = none;
};

struct Findings {
    // By rank, then by the event's place in the stream.
    std::vector<std::map<int64_t, Amendment>> amendments;
    int64_t dropped_events = 0;
    // Sites whose sends went on only because MPI buffered them, with the size up to which they must.
    std::unordered_map<uint32_t, int64_t> buffered_bytes;
    std::unordered_map<ChannelKey, std::vector<Matches>, ChannelKey::Hash> matches;
};

// What a strict dry run throws.
struct Mismatch : Error {
    Mismatch(uint32_t where, const std::string &message) : Error(message), site(where) {}
    uint32_t site;
};

// Follows a dry run, to put times to it.
class Stopwatch {
public:
    virtual ~Stopwatch() = default;
    // Gives the moment from which those that wait for this call may go on.
    virtual int64_t begin(int64_t rank, const Event &event) = 0;
    // A receive or a collective has met its partners, and cannot end before `ns`. It blocks if `request` is none.
    virtual void hold_until(int64_t rank, int64_t request, int64_t ns) = 0;
    // The call that the rank began last has returned.
    virtual void end(int64_t rank) = 0;
};

// Runs every rank as an MPI would that buffers nothing. Where that gets stuck, it lets a send or a collective go on
// without its partner, as real MPIs do; failing that, it drops a call that has no partner, or throws if `strict`.
Findings dry_run(const Source &run, bool strict, const Progress &progress, Stopwatch *stopwatch = nullptr);

} // namespace motifdeck
