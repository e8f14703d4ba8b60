#include "importers/otf2/collectives.hpp"

#include "deck/events/vocabulary.hpp"

#include <numeric>

namespace motifdeck::importers::otf2 {
namespace {

// In the order of OTF2_CollectiveOp.
constexpr Op collective_ops[] = {Op::barrier,
                                 Op::bcast,
                                 Op::gather,
                                 Op::gatherv,
                                 Op::scatter,
                                 Op::scatterv,
                                 Op::allgather,
                                 Op::allgatherv,
                                 Op::alltoall,
                                 Op::alltoallv,
                                 Op::alltoallw,
                                 Op::allreduce,
                                 Op::reduce,
                                 Op::reduce_scatter,
                                 Op::scan,
                                 Op::exscan,
                                 Op::reduce_scatter_block};

bool reduces(Op op) {
    return (op >= Op::reduce && op <= Op::exscan) || op == Op::reduce_scatter_block || op == Op::reduce_scatter;
}

bool needs_all_members(Op op) { return op >= Op::gatherv || op == Op::scan || op == Op::exscan; }

// Each member's own block, from what it exchanged with all `members`, or with all others if in place.
void own_blocks(const std::vector<int64_t> &with_all, int64_t sum_of_blocks, std::vector<int64_t> &blocks) {
    const auto members = static_cast<int64_t>(with_all.size());
    const __int128 total = std::accumulate(with_all.begin(), with_all.end(), __int128{0});
    const int64_t peers = members == 1 || total == __int128{sum_of_blocks} * members ? members : members - 1;
    blocks.clear();
    for (const int64_t bytes : with_all) {
        blocks.push_back(bytes / peers);
    }
}

// EZTrace gives only the sum of a reduce-scatter's blocks.
void even_blocks(int64_t total, int64_t members, std::vector<int64_t> &blocks) {
    const int64_t unit = type_bytes(likely_type(total, Reduce::sum));
    blocks.clear();
    for (int64_t member = 0; member < members; ++member) {
        blocks.push_back((total / unit + members - 1 - member) / members * unit);
    }
}

// Spreads each member's bytes over the others in proportion to what they received, so that its total is
// exact and both ends of a pair agree.
void estimate_shares(const std::vector<int64_t> &sent, const std::vector<int64_t> &received, int64_t place,
                     std::vector<int64_t> &list, std::vector<int64_t> &recv_list) {
    std::vector<__int128> before(received.size() + 1);
    for (size_t member = 0; member < received.size(); ++member) {
        before[member + 1] = before[member] + received[member];
    }
    const auto share = [&](size_t from, size_t to) {
        const __int128 total = std::max<__int128>(before.back(), 1);
        return static_cast<int64_t>(sent[from] * before[to + 1] / total - sent[from] * before[to] / total);
    };
    list.clear();
    recv_list.clear();
    for (size_t member = 0; member < sent.size(); ++member) {
        list.push_back(share(place, member));
        recv_list.push_back(share(member, place));
    }
}

} // namespace

Collectives::LoggedCall Collectives::describe(int64_t rank, const Otf2Record &record, int64_t comm, int64_t root) {
    const auto most = static_cast<uint64_t>(most_bytes) * 1024;
    if (record.sent > most || record.received > most) {
        throw Error("a collective has an impossible size");
    }
    LoggedCall call{collective_ops[record.op],
                    false,
                    comm,
                    root,
                    static_cast<int64_t>(record.sent),
                    static_cast<int64_t>(record.received)};
    const Comm &members = log_.ranks[rank].comms[comm];
    const int64_t n = members.members.size();
    if (members.id == 0 || members.remote.size() > 0 || needs_all_members(call.op)) {
        return call;
    }
    const bool is_root = root == members.members.index(rank);
    const auto from_root = [&](int64_t own, int64_t with_all) {
        call.in_place = is_root && own == 0 && with_all > 0 && n > 1 && call.op != Op::bcast;
        return call.in_place ? with_all / (n - 1) : is_root && own == 0 ? with_all / n : own;
    };
    if (call.op == Op::barrier) {
        call.sent = 0;
    } else if (sizes_are_blocks_) {
        call.sent = std::max(call.sent, call.received);
    } else if (call.op == Op::gather || call.op == Op::reduce) {
        call.sent = from_root(call.sent, call.received);
    } else if (call.op == Op::scatter || call.op == Op::bcast) {
        call.sent = from_root(call.received, call.sent);
    } else {
        const int64_t total = std::max(call.sent, call.received);
        const int64_t unit = reduces(call.op) && total % 4 == 0 ? 4 : 1;
        const bool fits_in_place = n > 1 && total > 0 && total % ((n - 1) * unit) == 0;
        call.in_place = fits_in_place && total % (n * unit) != 0;
        log_.omit("collectives_assumed_not_in_place", fits_in_place && !call.in_place ? 1 : 0);
        log_.omit("collective_sizes_rounded", !call.in_place && total % n != 0 ? 1 : 0);
        call.sent = total / (call.in_place ? n - 1 : n);
    }
    return call;
}

void Collectives::fill(Event &event, const LoggedCall &call) {
    event.op = call.op;
    event.comm = call.comm;
    event.root = call.root;
    event.bytes = needs_all_members(call.op) ? 0 : call.sent;
    if (call.in_place) {
        event.set(Flag::in_place);
    }
    if (reduces(call.op)) {
        event.type = likely_type(event.bytes, event.reduce);
    }
}

Event Collectives::blocking(int64_t rank, const Otf2Record &record, int64_t comm, int64_t root) {
    const LoggedCall call = describe(rank, record, comm, root);
    Event event;
    fill(event, call);
    if (needs_all_members(call.op)) {
        event.handle = static_cast<int64_t>(deferred_[rank].size());
        deferred_[rank].push_back(call);
    }
    return event;
}

Event Collectives::start(int64_t rank) {
    Event event;
    event.op = Op::barrier;
    event.handle = static_cast<int64_t>(deferred_[rank].size());
    deferred_[rank].emplace_back();
    return event;
}

void Collectives::complete(int64_t rank, int64_t handle, const Otf2Record &record, int64_t comm, int64_t root) {
    if (record.op < std::size(collective_ops)) {
        deferred_[rank][handle] = describe(rank, record, comm, root);
        log_.ranks[rank].comms[comm].count(collective_ops[record.op]);
    } else {
        // MPI_Comm_idup. Its communicator is made at the start of the run.
        deferred_[rank][handle].op = Op::comm_dup;
    }
}

void Collectives::finish() {
    for (int64_t rank = 0; rank < log_.info.ranks; ++rank) {
        std::unordered_map<int64_t, int64_t> so_far;
        for (LoggedCall &call : deferred_[rank]) {
            log_.lose("collectives_never_completed", call.op == Op::compute ? 1 : 0);
            const Comm &comm = log_.ranks[rank].comms[call.comm];
            if (!is_collective(call.op) || !needs_all_members(call.op) || comm.id == 0 || comm.remote.size() > 0) {
                continue;
            }
            // The communicators of one rank each share an id.
            const uint64_t id = comm.id * most_ranks + comm.members[0];
            Totals &totals = totals_[{id, so_far[call.comm]++}];
            totals.sent.resize(comm.members.size());
            totals.received.resize(comm.members.size());
            totals.sent[comm.members.index(rank)] = call.sent;
            totals.received[comm.members.index(rank)] = call.received;
            call.totals = &totals;
            log_.omit("alltoallv_shares_estimated", call.op >= Op::alltoallv ? 1 : 0);
            log_.omit("collective_sizes_rounded", call.op == Op::reduce_scatter && sizes_are_blocks_ ? 1 : 0);
        }
    }
}

bool Collectives::amend(int64_t rank, Event &call, std::vector<int64_t> &list, std::vector<int64_t> &recv_list) const {
    const LoggedCall &known = deferred_[rank][call.handle];
    if (!is_collective(known.op)) {
        return false;
    }
    fill(call, known);
    if (known.totals == nullptr) {
        return true;
    }
    const auto &[sent, received] = *known.totals;
    const auto members = static_cast<int64_t>(sent.size());
    const int64_t place = log_.ranks[rank].comms[call.comm].members.index(rank);
    switch (call.op) {
    case Op::scan:
    case Op::exscan:
        // The first member receives its own block, or nothing if it sends only to the others.
        call.bytes = received[0] > 0 || members == 1 ? received[0] : sent[0] / (members - 1);
        call.type = likely_type(call.bytes, call.reduce);
        break;
    case Op::gatherv:
        call.bytes = known.sent;
        call.recv_list = place == call.root ? List(sent) : List();
        break;
    case Op::scatterv:
        call.bytes = known.received;
        call.list = place == call.root ? List(received) : List();
        break;
    case Op::allgatherv:
        own_blocks(sent, received[0], recv_list);
        call.recv_list = sizes_are_blocks_ ? sent : recv_list;
        break;
    case Op::reduce_scatter:
        if (sizes_are_blocks_) {
            even_blocks(sent[0], members, recv_list);
        } else {
            own_blocks(received, sent[0], recv_list);
        }
        call.recv_list = recv_list;
        call.type = likely_type(
            std::accumulate(call.recv_list.begin(), call.recv_list.end(), int64_t{0}, std::bit_or<>()), call.reduce);
        break;
    default:
        estimate_shares(sent, received, place, list, recv_list);
        call.list = list;
        call.recv_list = recv_list;
    }
    return true;
}

} // namespace motifdeck::importers::otf2
