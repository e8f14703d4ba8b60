// The bursts that each rank makes in one step.
#pragma once

#include "model/tape.hpp"

#include <algorithm>

namespace motifdeck::extract {

class Parts {
public:
    struct Part {
        int64_t rank;
        const Id *first;
        const Id *last;

        const Id *begin() const { return first; }
        const Id *end() const { return last; }
        size_t size() const { return last - first; }
    };

    // Ranks come in order, each with all its bursts.
    void add(int64_t rank, Id burst) {
        if (ranks_.empty() || ranks_.back() != rank) {
            ranks_.push_back(rank);
            starts_.push_back(static_cast<Id>(bursts_.size()));
        }
        bursts_.push_back(burst);
    }

    size_t size() const { return ranks_.size(); }
    const std::vector<int64_t> &ranks() const { return ranks_; }
    Part operator[](size_t at) const {
        const size_t end = at + 1 < size() ? starts_[at + 1] : bursts_.size();
        return {ranks_[at], bursts_.data() + starts_[at], bursts_.data() + end};
    }
    // The rank's place among the parts, or size().
    size_t find(int64_t rank) const {
        if (static_cast<size_t>(rank) < size() && ranks_[rank] == rank) {
            return rank;
        }
        const auto at = std::lower_bound(ranks_.begin(), ranks_.end(), rank);
        return at != ranks_.end() && *at == rank ? at - ranks_.begin() : size();
    }
    uint64_t hash() const { return mix(mix(hash_of(ranks_), hash_of(starts_)), hash_of(bursts_)); }

private:
    std::vector<int64_t> ranks_;
    std::vector<Id> starts_;
    std::vector<Id> bursts_;
};

// Calls visit(action) for each of the part's calls.
template <typename Visit>
void each_action(const Tape &tape, const Parts::Part &part, Visit &&visit) {
    for (const Id burst : part) {
        for (const Action *action : tape.bursts[burst].actions) {
            visit(*action);
        }
    }
}

} // namespace motifdeck::extract
