#include "player/communicators.hpp"

#include "player/check.hpp"
#include "together.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

// The same on every member, in both groups of an inter-communicator.
int split_colour(const Event &event) {
    if (event.made == none || event.list.empty()) {
        return MPI_UNDEFINED;
    }
    return static_cast<int>(event.recv_list.empty() ? event.list[0] : std::min(event.list[0], event.recv_list[0]));
}

void create_from_members(const Communicator &parent, List members, MPI_Comm *made) {
    if (members.size() == 1) {
        MPI_Comm_dup(MPI_COMM_SELF, made);
        MPI_Comm_set_errhandler(*made, MPI_ERRORS_RETURN);
        return;
    }
    MPI_Group chosen = parent.group(members);
    const int code = MPI_Comm_create_group(parent.handle, chosen, 0, made);
    MPI_Group_free(&chosen);
    check_mpi(code);
}

void create_merged(const Communicator &parent, const Event &event, Communicator &made) {
    if (!parent.is_inter()) {
        throw Error("comm_merge needs an inter-communicator; make one with comm_inter");
    }
    const bool high = event.list.empty() ? parent.members[0] > parent.remote[0] : event.list[0] != parent.members[0];
    check_mpi(MPI_Intercomm_merge(parent.handle, high ? 1 : 0, &made.handle));
    std::vector<int64_t> ranks;
    for (const Group *side : {high ? &parent.remote : &parent.members, high ? &parent.members : &parent.remote}) {
        for (int64_t index = 0; index < side->size(); ++index) {
            ranks.push_back((*side)[index]);
        }
    }
    made.members = Group(List(ranks));
}

void create_graph(const Communicator &parent, const Event &event, Communicator &made) {
    made.members = parent.members;
    made.destinations.assign(event.list.begin(), event.list.end());
    made.sources.assign(event.recv_list.begin(), event.recv_list.end());
    const auto numbered = [&](List ranks) {
        std::vector<int> peers(ranks.size() + 1);
        std::transform(ranks.begin(), ranks.end(), peers.begin(), [&](int64_t rank) { return parent.peer(rank); });
        return peers;
    };
    // GCC takes Open MPI's MPI_UNWEIGHTED for an array that is too short, unless it cannot see the value.
    int *volatile unweighted = MPI_UNWEIGHTED;
    check_mpi(MPI_Dist_graph_create_adjacent(parent.handle, static_cast<int>(made.sources.size()),
                                             numbered(event.recv_list).data(), unweighted,
                                             static_cast<int>(made.destinations.size()), numbered(event.list).data(),
                                             unweighted, MPI_INFO_NULL, 0, &made.handle));
}

} // namespace

int Communicator::find_peer(int64_t rank) const {
    const int64_t index = peers().index(rank);
    if (index == none) {
        throw Error("rank " + std::to_string(rank) + " is not a peer in this communicator; check its members");
    }
    return static_cast<int>(index);
}

Communicators::Communicators(MPI_Comm job) : job_(job), rank_(rank_in(job)), slots_(1) {
    world_.members = Group(size_of(job));
    world_.whole_job = world_.lasting = true;
    MPI_Comm_dup(job, &world_.handle);
    MPI_Comm_set_errhandler(world_.handle, MPI_ERRORS_RETURN);
}

Communicators::~Communicators() {
    // Freeing is collective, and a rank that fails may be alone in unwinding.
    if (std::uncaught_exceptions() == 0) {
        MPI_Comm_free(&world_.handle);
    }
}

void Communicators::missing() { throw Error("this communicator has not been made, or has been freed"); }

MPI_Group Communicator::group(List ranks) const {
    std::vector<int> numbers(ranks.size());
    std::transform(ranks.begin(), ranks.end(), numbers.begin(), [&](int64_t rank) { return peer(rank); });
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group chosen = MPI_GROUP_NULL;
    MPI_Comm_group(handle, &all);
    MPI_Group_incl(all, static_cast<int>(numbers.size()), numbers.data(), &chosen);
    MPI_Group_free(&all);
    return chosen;
}

void Communicators::create_inter(const Communicator &parent, const Event &event, MPI_Comm *made) const {
    if (event.recv_list.empty()) {
        throw Error("comm_inter needs the other side's ranks; give them in remote=");
    }
    OwnedComm own_side;
    const bool is_parent = parent.members.hash() == Group(event.list).hash();
    if (!is_parent) {
        create_from_members(parent, event.list, own_side.place());
    }
    check_mpi(MPI_Intercomm_create(is_parent ? parent.handle : own_side, 0, job_, static_cast<int>(event.recv_list[0]),
                                   0, made));
}

void Communicators::create(const Event &event, MPI_Request *request) {
    const Communicator &parent = (*this)[event.comm];
    auto made = std::make_unique<Communicator>();
    if (event.op == Op::comm_dup) {
        *made = parent;
        // Open MPI makes copies in the order in which their parents were made, so one of our stand-in for MPI_COMM_SELF
        // would wait for every other that is under way, and so for other ranks.
        check_mpi(request != nullptr
                      ? MPI_Comm_idup(parent.is_self ? MPI_COMM_SELF : parent.handle, &made->handle, request)
                      : MPI_Comm_dup(parent.handle, &made->handle));
    } else if (event.op == Op::comm_merge) {
        create_merged(parent, event, *made);
    } else if (event.op == Op::comm_graph) {
        create_graph(parent, event, *made);
    } else {
        made->members = Group(event.list);
        made->remote = Group(event.recv_list);
        if (event.op == Op::comm_split) {
            const auto place = static_cast<int>(made->members.index(rank_));
            check_mpi(MPI_Comm_split(parent.handle, split_colour(event), place, &made->handle));
        } else if (event.made != none && event.op == Op::comm_group) {
            create_from_members(parent, event.list, &made->handle);
            made->is_self = event.list.size() == 1;
        } else if (event.made != none) {
            create_inter(parent, event, &made->handle);
        }
    }
    if (event.made == none) {
        return;
    }
    made->id = ++made_so_far_;
    made->lasting = event.has(Flag::setup);
    slots_.resize(std::max<size_t>(slots_.size(), event.made + 1));
    slots_[event.made] = std::move(made);
}

void Communicators::release(int64_t slot, PersistentRequests &persistent) {
    MPI_Comm handle = (*this)[slot].handle;
    if (slot != world) {
        persistent.forget(slots_[slot]->id);
        check_mpi(MPI_Comm_free(&handle));
        slots_[slot].reset();
    }
}

void Communicators::release_all(bool keep_lasting, PersistentRequests &persistent) {
    std::vector<std::pair<uint64_t, int64_t>> by_age;
    for (size_t slot = 1; slot < slots_.size(); ++slot) {
        if (slots_[slot] && !(keep_lasting && slots_[slot]->lasting)) {
            by_age.emplace_back(slots_[slot]->id, slot);
        }
    }
    std::sort(by_age.begin(), by_age.end());
    for (const auto &entry : by_age) {
        release(entry.second, persistent);
    }
}

} // namespace motifdeck
