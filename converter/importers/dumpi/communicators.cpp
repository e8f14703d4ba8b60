#include "importers/dumpi/communicators.hpp"

#include "importers/dumpi/functions.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace motifdeck::importers::dumpi {
namespace {

constexpr int64_t group_empty = 2;

using MaybeGroup = std::optional<Group>;

// The members of `group` that `other` has, or those that it lacks.
std::vector<int64_t> filtered(const Group &group, const Group &other, bool in_other) {
    std::vector<int64_t> ranks;
    for (int64_t index = 0; index < group.size(); ++index) {
        if ((other.index(group[index]) != none) == in_other) {
            ranks.push_back(group[index]);
        }
    }
    return ranks;
}

// `places` is a list of them, or of (first, last, step).
MaybeGroup selected(const Group &group, const std::vector<int64_t> &places, bool ranges) {
    std::vector<int64_t> ranks;
    for (size_t at = 0; at + (ranges ? 2 : 0) < places.size(); at += ranges ? 3 : 1) {
        const int64_t last = places[ranges ? at + 1 : at];
        const int64_t step = ranges ? places[at + 2] : 1;
        for (int64_t place = places[at]; step > 0 ? place <= last : place >= last; place += step) {
            if (place < 0 || place >= group.size() || static_cast<int64_t>(ranks.size()) == group.size()) {
                return std::nullopt;
            }
            ranks.push_back(group[place]);
        }
    }
    return Group(ranks);
}

class Resolver {
public:
    Resolver(Log &log, const std::vector<std::vector<CommCall>> &steps)
        : log_(log), steps_(steps), ranks_(steps.size()) {}

    void run() {
        for (int64_t rank = log_.info.ranks; rank-- > 0;) {
            ready_.push_back(rank);
        }
        while (!ready_.empty() || !meetings_.empty() || !bridges_.empty()) {
            if (!ready_.empty()) {
                const int64_t rank = ready_.back();
                ready_.pop_back();
                advance(rank);
            } else if (!meetings_.empty()) {
                // Some member never comes: its file is missing, or its recording was off.
                release(meetings_.extract(meetings_.begin()).mapped());
            } else {
                release(bridges_.extract(bridges_.begin()).mapped());
            }
        }
    }

private:
    // A creation waits for all members of its parent, and is then a split by colour and key.
    struct Arrival {
        int64_t rank;
        int64_t colour;
        int64_t key;
    };
    using Meeting = std::vector<Arrival>;
    struct Rank {
        size_t next = 0;
        std::unordered_map<int64_t, MaybeGroup> groups{{group_empty, Group()}};
        std::unordered_map<int64_t, int64_t> creations;
    };

    const CommCall &step_of(int64_t rank) const { return steps_[rank][ranks_[rank].next]; }
    Comm &comm_of(int64_t rank, int64_t index) { return log_.ranks[rank].comms[index]; }

    void advance(int64_t rank) {
        Rank &state = ranks_[rank];
        for (; state.next < steps_[rank].size(); ++state.next) {
            const CommCall &step = step_of(rank);
            if (!follow_groups(rank, step) && comm_of(rank, step.comm).id != 0) {
                const Comm &parent = comm_of(rank, step.comm);
                // MPI_COMM_SELF has one id on all ranks.
                const auto key = std::tuple(parent.id, state.creations[step.comm]++, step.comm == self ? rank : 0);
                Meeting &meeting = meetings_[key];
                meeting.push_back(arrival(rank, step, parent));
                if (static_cast<int64_t>(meeting.size()) == parent.members.size() + parent.remote.size()) {
                    hold(std::move(meetings_.extract(key).mapped()));
                }
                return;
            }
        }
        state.groups.clear();
    }

    bool follow_groups(int64_t rank, const CommCall &step) {
        auto &groups = ranks_[rank].groups;
        const auto &n = step.numbers;
        const auto combine = [&](auto members) {
            const MaybeGroup a = groups[n[0]];
            const MaybeGroup b = groups[n[1]];
            groups[n[2]] = a && b ? MaybeGroup(Group(members(*a, *b))) : std::nullopt;
            return true;
        };
        const auto choose = [&](bool ranges, bool include) {
            const MaybeGroup whole = groups[n[0]];
            const MaybeGroup part = whole ? selected(*whole, step.values, ranges) : std::nullopt;
            groups[n[2]] = whole && part && !include ? Group(filtered(*whole, *part, false)) : part;
            return true;
        };
        switch (step.function) {
        case id("MPI_Comm_group"):
        case id("MPI_Comm_remote_group"): {
            constexpr size_t local = id("MPI_Comm_group");
            const Comm &comm = comm_of(rank, step.comm);
            groups[n[1]] = comm.id == 0 ? MaybeGroup() : step.function == local ? comm.members : comm.remote;
            return true;
        }
        case id("MPI_Group_union"):
            return combine([](const Group &a, const Group &b) {
                std::vector<int64_t> ranks = filtered(a, Group(), false);
                const std::vector<int64_t> more = filtered(b, a, false);
                ranks.insert(ranks.end(), more.begin(), more.end());
                return ranks;
            });
        case id("MPI_Group_intersection"):
            return combine([](const Group &a, const Group &b) { return filtered(a, b, true); });
        case id("MPI_Group_difference"):
            return combine([](const Group &a, const Group &b) { return filtered(a, b, false); });
        case id("MPI_Group_incl"):
            return choose(false, true);
        case id("MPI_Group_excl"):
            return choose(false, false);
        case id("MPI_Group_range_incl"):
            return choose(true, true);
        case id("MPI_Group_range_excl"):
            return choose(true, false);
        default:
            return false;
        }
    }

    Arrival arrival(int64_t rank, const CommCall &step, const Comm &parent) {
        const auto &n = step.numbers;
        const int64_t place = parent.members.index(rank);
        const auto in_topology = [&](bool reorder) {
            log_.omit("topology_order_assumed", reorder && step.made != none && step.shown_rank == none ? 1 : 0);
            return Arrival{rank, 0, reorder && step.shown_rank != none ? step.shown_rank : place};
        };
        switch (step.function) {
        case id("MPI_Comm_split"):
            return {rank, n[1], n[2] * most_ranks + place};
        case id("MPI_Comm_create"): {
            const MaybeGroup &group = ranks_[rank].groups[n[1]];
            const bool known = group && group->index(rank) != none;
            return {rank, known ? (*group)[0] : none, known ? group->index(rank) : 0};
        }
        case id("MPI_Cart_create"):
            return in_topology(n[2] != 0);
        case id("MPI_Graph_create"):
            return in_topology(n[3] != 0);
        case id("MPI_Cart_sub"): {
            const auto grid = grids_.find(parent.id);
            if (grid == grids_.end() || grid->second.size() != step.values.size()) {
                return {rank, none, 0};
            }
            int64_t colour = 0;
            int64_t rest = place;
            for (size_t axis = step.values.size(); axis-- > 0; rest /= grid->second[axis]) {
                colour = step.values[axis] != 0 ? colour : colour * grid->second[axis] + rest % grid->second[axis];
            }
            return {rank, colour, place};
        }
        case id("MPI_Intercomm_merge"):
            // If both sides ask for the same end, the order is the MPI's choice.
            return {rank, 0, ((n[1] != 0 ? most_ranks : 0) + parent.members[0]) * most_ranks + place};
        default:
            return {rank, 0, place};
        }
    }

    void hold(Meeting meeting) {
        std::sort(meeting.begin(), meeting.end(), [](const Arrival &a, const Arrival &b) {
            return std::tie(a.colour, a.key, a.rank) < std::tie(b.colour, b.key, b.rank);
        });
        const CommCall &step = step_of(meeting[0].rank);
        const auto differs = [&](const Arrival &other) { return step_of(other.rank).function != step.function; };
        if (std::any_of(meeting.begin(), meeting.end(), differs)) {
            return release(meeting);
        }
        const Comm &parent = comm_of(meeting[0].rank, step.comm);
        switch (step.function) {
        case id("MPI_Intercomm_create"):
            return parent.remote.size() == 0 ? bridge(std::move(meeting)) : release(meeting);
        case id("MPI_Comm_dup"):
            for (const Arrival &member : meeting) {
                const Comm &copied = comm_of(member.rank, step_of(member.rank).comm);
                give(member.rank, copied.members, copied.remote);
            }
            if (const auto grid = grids_.find(parent.id); grid != grids_.end()) {
                grids_[next_id_] = grid->second;
            }
            ++next_id_;
            break;
        case id("MPI_Intercomm_merge"):
            split(meeting);
            break;
        default:
            if (parent.remote.size() == 0) {
                split(meeting);
            }
        }
        release(meeting);
    }

    void split(const Meeting &meeting) {
        // One member whose colour is unknown could belong anywhere.
        if (std::any_of(meeting.begin(), meeting.end(), [&](const Arrival &member) {
                return member.colour < 0 && step_of(member.rank).made != none;
            })) {
            return;
        }
        std::vector<int64_t> ranks;
        for (size_t at = 0; at < meeting.size(); ++at) {
            if (step_of(meeting[at].rank).made != none) {
                ranks.push_back(meeting[at].rank);
            }
            if (!ranks.empty() && (at + 1 == meeting.size() || meeting[at + 1].colour != meeting[at].colour)) {
                const Group members(ranks);
                for (const int64_t rank : ranks) {
                    give(rank, members, Group());
                }
                keep_grid(ranks[0], members.size());
                ++next_id_;
                ranks.clear();
            }
        }
    }

    void keep_grid(int64_t rank, int64_t members) {
        constexpr size_t cart_create = id("MPI_Cart_create");
        constexpr size_t cart_sub = id("MPI_Cart_sub");
        const CommCall &step = step_of(rank);
        std::vector<int64_t> grid;
        if (step.function == cart_create) {
            grid = step.values;
        } else if (step.function == cart_sub) {
            const std::vector<int64_t> &whole = grids_.at(comm_of(rank, step.comm).id);
            for (size_t axis = 0; axis < whole.size(); ++axis) {
                if (step.values[axis] != 0) {
                    grid.push_back(whole[axis]);
                }
            }
        } else {
            return;
        }
        for (const int64_t extent : grid) {
            if (extent < 1 || members % extent != 0) {
                return;
            }
            members /= extent;
        }
        grids_[next_id_] = std::move(grid);
    }

    // One side of an inter-communicator has met. It finds the other through the two leaders and their tag.
    void bridge(Meeting side) {
        const int64_t first = side[0].rank;
        const Group &members = comm_of(first, step_of(first).comm).members;
        const int64_t leader_place = step_of(first).numbers[1];
        if (leader_place < 0 || leader_place >= members.size()) {
            return release(side);
        }
        const int64_t leader = members[leader_place];
        const CommCall &step = step_of(leader);
        const Group &peers = comm_of(leader, step.peer_comm).peers();
        if (step.numbers[3] < 0 || step.numbers[3] >= peers.size()) {
            return release(side);
        }
        const int64_t remote_leader = peers[step.numbers[3]];
        const auto other = bridges_.extract({remote_leader, leader, step.numbers[4]});
        if (other.empty()) {
            bridges_[{leader, remote_leader, step.numbers[4]}] = std::move(side);
            return;
        }
        const Group &remote = comm_of(remote_leader, step_of(remote_leader).comm).members;
        for (const Arrival &member : side) {
            give(member.rank, members, remote);
        }
        for (const Arrival &member : other.mapped()) {
            give(member.rank, remote, members);
        }
        ++next_id_;
        release(side);
        release(other.mapped());
    }

    void give(int64_t rank, const Group &members, const Group &remote) {
        if (const int64_t made = step_of(rank).made; made != none) {
            Comm &comm = comm_of(rank, made);
            comm.id = next_id_;
            comm.members = members;
            comm.remote = remote;
        }
    }

    void release(const Meeting &meeting) {
        for (const Arrival &member : meeting) {
            ++ranks_[member.rank].next;
            ready_.push_back(member.rank);
        }
    }

    Log &log_;
    const std::vector<std::vector<CommCall>> &steps_;
    std::vector<Rank> ranks_;
    std::vector<int64_t> ready_;
    std::map<std::tuple<uint64_t, int64_t, int64_t>, Meeting> meetings_;
    std::map<std::tuple<int64_t, int64_t, int64_t>, Meeting> bridges_;
    std::unordered_map<uint64_t, std::vector<int64_t>> grids_;
    uint64_t next_id_ = first_comm_id;
};

} // namespace

void resolve_communicators(Log &log, const std::vector<std::vector<CommCall>> &steps) { Resolver(log, steps).run(); }

} // namespace motifdeck::importers::dumpi
