// A tape while it is put together, from the ranks that threads read and those that other processes send.
#pragma once

#include "model/tape.hpp"

#include <mutex>

namespace motifdeck::extract {

class TapeStore {
public:
    explicit TapeStore(int64_t ranks) : is_unsent_(ranks) { tape_.ranks.resize(ranks); }

    // These four may be called from any thread. The first two give the one that is there already, if there is one.
    const Action &add_action(Action action);
    const Burst &add_burst(Burst::Is is, const std::vector<const Action *> &actions);
    void set_rank(int64_t rank, const RankTape &own) {
        tape_.ranks[rank] = own;
        is_unsent_[rank] = own.legs.empty() ? 0 : 1;
    }
    bool has_rank(int64_t rank) const { return !tape_.ranks[rank].legs.empty(); }

    // Sends the ranks that it has not sent before, in pieces, for the leader's `receive`.
    void send(const Team::Send &send);
    void receive(const std::string &piece);

    const Tape &so_far() const { return tape_; }
    Tape take();

private:
    std::string packed_bursts() const;
    void add_bursts(Unpacker &from);

    Tape tape_;
    ByHash<const Action *> actions_;
    ByHash<Id> bursts_;
    std::mutex mutex_;
    // By rank. Threads write to it, so it cannot be bits.
    std::vector<uint8_t> is_unsent_;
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
