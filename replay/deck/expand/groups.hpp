// The members of a job's communicators. Each group is worked out once, for all the ranks that are expanded.
#pragma once

#include "deck/events/comms.hpp"
#include "deck/syntax/deck.hpp"

#include <map>
#include <mutex>

namespace motifdeck {

// Any thread may ask. The lists last as long as the cache.
class GroupCache {
public:
    // The ranks that differ from this one only along the grid's negative extents: on {-4, 3}, rank 6 gets 4 5 6 7.
    List on_grid(const std::vector<int64_t> &grid, int64_t rank);

    // The rank's set in a line's `members`, and the set that `remote` pairs it with; empty if it is in none. Throws
    // Error, without a place.
    std::pair<List, List> in_sets(const std::string &members, const std::string *remote, int64_t rank, int64_t ranks);

private:
    struct Set {
        RankSet members;
        RankSet remote;
        // Null until a member asks.
        std::unique_ptr<std::pair<SharedRanks, SharedRanks>> lists = {};
    };

    std::mutex mutex_;
    // By grid and first member.
    std::map<std::pair<std::vector<int64_t>, int64_t>, SharedRanks> on_grids_;
    // By `members` and `remote`.
    std::map<std::pair<std::string, std::string>, std::vector<Set>> sets_;
};

} // namespace motifdeck
