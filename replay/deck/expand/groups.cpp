#include "deck/expand/groups.hpp"

#include "deck/base/error.hpp"
#include "deck/base/text.hpp"
#include "deck/expand/program.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

std::vector<int64_t> grid_members(const std::vector<int64_t> &grid, int64_t first) {
    std::vector<int64_t> members = {first};
    int64_t stride = 1;
    for (const int64_t extent : grid) {
        const size_t so_far = members.size();
        for (int64_t step = 1; step < -extent; ++step) {
            for (size_t index = 0; index < so_far; ++index) {
                members.push_back(members[index] + step * stride);
            }
        }
        stride *= std::abs(extent);
    }
    return members;
}

void check_members(std::vector<int64_t> all, const std::vector<int64_t> &remote, int64_t ranks) {
    all.insert(all.end(), remote.begin(), remote.end());
    std::sort(all.begin(), all.end());
    if (const auto twice = std::adjacent_find(all.begin(), all.end()); twice != all.end()) {
        throw Error("rank " + std::to_string(*twice) + " is a member twice");
    }
    whole(static_cast<double>(all.back()), "a member", 0, ranks - 1);
}

} // namespace

List GroupCache::on_grid(const std::vector<int64_t> &grid, int64_t rank) {
    int64_t first = 0;
    int64_t stride = 1;
    for (const int64_t extent : grid) {
        first += extent > 0 ? rank / stride % extent * stride : 0;
        stride *= std::abs(extent);
    }
    const std::lock_guard lock(mutex_);
    auto known = on_grids_.find({grid, first});
    known = known != on_grids_.end() ? known : on_grids_.try_emplace({grid, first}, grid_members(grid, first)).first;
    return known->second.list();
}

std::pair<List, List> GroupCache::in_sets(const std::string &members, const std::string *remote, int64_t rank,
                                          int64_t ranks) {
    const std::lock_guard lock(mutex_);
    std::vector<Set> &sets = sets_[{members, remote != nullptr ? *remote : ""}];
    if (sets.empty()) {
        const std::vector<std::string_view> own = split(members, '|');
        const std::vector<std::string_view> others = remote != nullptr ? split(*remote, '|') : decltype(others)();
        if (remote != nullptr && others.size() != own.size()) {
            throw Error("remote needs one set for each set of members");
        }
        std::vector<Set> parsed;
        for (size_t at = 0; at < own.size(); ++at) {
            parsed.push_back({RankSet::parse(own[at]), remote != nullptr ? RankSet::parse(others[at]) : RankSet()});
        }
        sets = std::move(parsed);
    }
    const auto has_rank = [&](const Set &set) { return set.members.contains(rank); };
    const auto set = std::find_if(sets.begin(), sets.end(), has_rank);
    if (set == sets.end()) {
        return {};
    }
    if (std::any_of(set + 1, sets.end(), has_rank)) {
        throw Error("rank " + std::to_string(rank) + " is in two sets of members");
    }
    if (!set->lists) {
        check_members(set->members.ranks(), set->remote.ranks(), ranks);
        set->lists = std::make_unique<std::pair<SharedRanks, SharedRanks>>(set->members.ranks(), set->remote.ranks());
    }
    return {set->lists->first.list(), set->lists->second.list()};
}

} // namespace motifdeck
