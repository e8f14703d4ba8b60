// Where each rank has got to on its tape, and the step that is being put together just ahead of that.
#pragma once

#include "exchanges/parts.hpp"

namespace motifdeck::extract {

class Front {
public:
    explicit Front(const Tape &tape);

    // Equal whenever the ranks' next bursts are, and the same messages are on their way.
    uint64_t hash() const { return hash_; }
    bool is_clean() const { return unmatched_.empty() && owed_.empty(); }
    bool has_ended(int64_t rank) const { return at_[rank] == tape_.ranks[rank].entries.size(); }
    // The burst this many after those in the step so far; null past the end.
    const Burst *peek(int64_t rank, size_t further = 0) const {
        const std::vector<TapeEntry> &entries = tape_.ranks[rank].entries;
        const size_t place = at_[rank] + ahead_[rank] + further;
        return place < entries.size() ? &tape_.bursts[entries[place].burst] : nullptr;
    }

    struct Outcome {
        enum class Is : uint8_t {
            closed, // the bursts were added to the step
            waits,  // `rank` has something else to do first
            plain,  // the next burst of `rank` can be in no step
        };
        Is is;
        int64_t rank;
    };
    // Adds the rank's next burst to the step, with all that it needs of other ranks; or else adds nothing.
    // With `force`, it also takes the bursts that those ranks make first. It gives up rather than add more than `most`.
    Outcome close(int64_t rank, bool force = false, size_t most = SIZE_MAX);

    // Each burst of the step so far, as its rank and the burst, in the order added.
    const std::vector<std::pair<int64_t, const Burst *>> &added() const { return added_; }
    bool is_in_step(int64_t rank) const { return ahead_[rank] > 0; }
    void undo(size_t keep = 0);
    Parts parts() const;

    // Whether these are the ranks' next bursts. The step so far must be empty, as it must for the next two.
    bool has_next(const Parts &parts) const;
    struct Taken {
        uint32_t sizes = 0;
        double bytes = 0;
        bool follows_gap = false;
    };
    Taken take(const Parts &parts, std::vector<std::vector<bool>> &is_shared);
    // Leaves the rank's next burst out of all steps.
    void pass(int64_t rank);

private:
    void add(int64_t rank);
    Outcome close_collective(int64_t rank);
    void move(int64_t rank, size_t bursts);
    void note_unshared(int64_t rank, const Burst &burst);
    void pass_local(int64_t rank);

    const Tape &tape_;
    std::vector<size_t> at_;
    std::vector<uint32_t> ahead_;
    std::vector<bool> has_passed_;
    std::vector<std::pair<int64_t, const Burst *>> added_;
    // By channel, outside steps: sends less receives, where that is not 0.
    ByHash<int64_t> unmatched_;
    // By communicator and rank: how many of its next collectives there others have left out of all steps.
    ByHash<int64_t> owed_;
    uint64_t hash_ = 0;
};

} // namespace motifdeck::extract
