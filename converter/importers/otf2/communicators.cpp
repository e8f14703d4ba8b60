#include "importers/otf2/communicators.hpp"

#include <algorithm>

namespace motifdeck::importers::otf2 {

int64_t Communicators::add(int64_t rank, uint64_t id, const Group &members, const Group &remote) {
    std::vector<LocalComm> &comms = log_.ranks[rank].comms;
    LocalComm &comm = comms.emplace_back();
    comm.id = id;
    comm.members = members;
    comm.remote = remote;
    return static_cast<int64_t>(comms.size()) - 1;
}

int64_t Communicators::add(int64_t rank, OTF2_CommRef ref, const Communicator &comm) {
    const auto [id, is_new] = ids_.try_emplace(ref, next_id_);
    next_id_ += is_new ? 1 : 0;
    int64_t index = none;
    if (comm.kind == Communicator::Kind::self) {
        index = add(rank, id->second, Group(List(&rank, 1)), Group());
    } else if (comm.members.index(rank) != none) {
        index = add(rank, id->second, comm.members, comm.other_side);
    } else if (comm.other_side.index(rank) != none) {
        index = add(rank, id->second, comm.other_side, comm.members);
    } else {
        throw Error("it uses a communicator that its rank is not in");
    }
    return indices_[rank][ref] = index;
}

int64_t Communicators::use(int64_t rank, OTF2_CommRef ref) {
    if (const int64_t *known = look_up(indices_[rank], ref)) {
        return *known;
    }
    const Communicator *defined = look_up(definitions_.comms, ref);
    if (defined == nullptr) {
        return indices_[rank][ref] = add(rank, 0, Group(), Group());
    }
    if (defined->kind == Communicator::Kind::world) {
        return indices_[rank][ref] = world;
    }
    const int64_t index = add(rank, ref, *defined);
    uncreated_.insert(ref);
    return index;
}

int64_t Communicators::create(int64_t rank, OTF2_CommRef ref) {
    const Communicator *defined = look_up(definitions_.comms, ref);
    if (defined == nullptr || indices_[rank].contains(ref) || defined->kind == Communicator::Kind::world ||
        defined->kind == Communicator::Kind::inter) {
        return none;
    }
    return add(rank, ref, *defined);
}

int64_t Communicators::destroy(int64_t rank, OTF2_CommRef ref) {
    const int64_t *known = look_up(indices_[rank], ref);
    return known == nullptr || *known == world ? none : *known;
}

int64_t Communicators::peer(int64_t rank, OTF2_CommRef ref, uint32_t given) {
    const Comm &comm = log_.ranks[rank].comms[use(rank, ref)];
    if (comm.id == 0) {
        return 0;
    }
    const int64_t place = definitions_.comms.at(ref).global_ranks ? comm.peers().index(given) : given;
    if (place < 0 || place >= comm.peers().size()) {
        throw Error("it names a rank that its communicator lacks");
    }
    return place;
}

void Communicators::finish() {
    // Splitting the world, unlike MPI_Comm_create_group, sends no point-to-point messages.
    const auto creation = [](Op op, int64_t parent, int64_t made) {
        Event call;
        call.op = op;
        call.comm = parent;
        call.made = made;
        return call;
    };
    // A group joins the earliest split that none of its members is yet part of.
    const auto split_off = [&](const Group &members, const auto &index_of) {
        size_t round = 0;
        for (int64_t place = 0; place < members.size(); ++place) {
            round = std::max(round, log_.ranks[members[place]].opening.size());
        }
        for (int64_t place = 0; place < members.size(); ++place) {
            std::vector<Event> &opening = log_.ranks[members[place]].opening;
            opening.resize(round, creation(Op::comm_split, world, none));
            opening.push_back(creation(Op::comm_split, world, index_of(members[place])));
        }
    };
    std::vector<std::vector<Event>> after_splits(log_.ranks.size());
    for (const OTF2_CommRef ref : std::set(uncreated_)) {
        const Communicator &comm = definitions_.comms.at(ref);
        if (comm.kind == Communicator::Kind::self) {
            for (int64_t rank = 0; rank < log_.info.ranks; ++rank) {
                if (indices_[rank].contains(ref)) {
                    after_splits[rank].push_back(creation(Op::comm_group, world, use(rank, ref)));
                }
            }
        } else if (comm.kind == Communicator::Kind::group) {
            split_off(comm.members, [&](int64_t rank) { return use(rank, ref); });
        } else {
            for (const Group &side : {comm.members, comm.other_side}) {
                split_off(side, [&, id = next_id_++](int64_t rank) {
                    const int64_t local = add(rank, id, side, Group());
                    after_splits[rank].push_back(creation(Op::comm_inter, local, use(rank, ref)));
                    return local;
                });
            }
        }
    }
    size_t rounds = 0;
    for (const RankLog &rank : log_.ranks) {
        rounds = std::max(rounds, rank.opening.size());
    }
    for (int64_t rank = 0; rank < log_.info.ranks; ++rank) {
        std::vector<Event> &opening = log_.ranks[rank].opening;
        opening.resize(rounds, creation(Op::comm_split, world, none));
        opening.insert(opening.end(), after_splits[rank].begin(), after_splits[rank].end());
    }
}

} // namespace motifdeck::importers::otf2
