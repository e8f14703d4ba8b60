// A tape while it is put together, from the ranks that threads read and those that other processes send.
#pragma once

#include "model/tape.hpp"

#include <mutex>

namespace motifdeck::extract {

class TapeStore {
public:
    explicit TapeStore(int64_t ranks) { tape_.ranks.resize(ranks); }

    // These three may be called from any thread. The first two give the one that is there already, if there is one.
    const Action &add_action(Action action);
    Id add_burst(Burst::Is is, const std::vector<const Action *> &actions);
    void add_rank(int64_t rank, RankTape own);

    // Gives up all that it holds, for another process's `add_packed`.
    std::string packed();
    void add_packed(const std::string &bytes);

    Tape take() { return std::move(tape_); }

private:
    Tape tape_;
    ByHash<const Action *> actions_;
    ByHash<Id> bursts_;
    std::mutex mutex_;
};

inline uint64_t burst_hash(Burst::Is is, const std::vector<const Action *> &actions) {
    uint64_t hash = static_cast<uint64_t>(is);
    for (const Action *action : actions) {
        hash = chain(hash, action->hash);
    }
    return hash;
}

} // namespace motifdeck::extract
