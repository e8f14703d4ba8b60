// A tape while it is put together, from the ranks that threads read and those that other processes send.
#pragma once

#include "model/tape.hpp"

#include <mutex>

namespace motifdeck::extract {

class TapeStore {
public:
    explicit TapeStore(int64_t ranks) { tape_.ranks.resize(ranks); }

    // These four may be called from any thread. The first two give the one that is there already, if there is one.
    const Action &add_action(Action action);
    const Burst &add_burst(Burst::Is is, const std::vector<const Action *> &actions);
    void set_rank(int64_t rank, const RankTape &own) { tape_.ranks[rank] = own; }
    bool has_rank(int64_t rank) const { return !tape_.ranks[rank].legs.empty(); }

    // Sends all that it holds in pieces, for the leader's `receive`.
    void send(const Team::Send &send) const;
    void receive(const std::string &piece);

    Tape take();

private:
    std::string packed_bursts() const;
    void add_bursts(Unpacker &from);

    Tape tape_;
    ByHash<const Action *> actions_;
    ByHash<Id> bursts_;
    std::mutex mutex_;
    // By the number that the process which is sending has for it.
    std::vector<Id> sent_bursts_;
};

inline uint64_t burst_hash(Burst::Is is, const Action *const *actions, size_t count) {
    auto hash = static_cast<uint64_t>(is);
    for (size_t at = 0; at < count; ++at) {
        hash += chain(at * hash_factor(1), actions[at]->hash);
    }
    return hash;
}

} // namespace motifdeck::extract
