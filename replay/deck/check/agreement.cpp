#include "deck/check/agreement.hpp"

#include "deck/base/random.hpp"

namespace motifdeck {

uint64_t collective_signature(const Event &event, const Comm &comm, bool with_sizes) {
    const uint64_t call = mix(static_cast<uint64_t>(event.op), event.request == none ? 0 : 1);
    if (!is_collective(event.op) || is_neighbor(event.op) || comm.remote.size() > 0) {
        return call;
    }
    uint64_t signature = mix(call, event.root);
    if (with_sizes && event.op < Op::gatherv) {
        signature = mix(signature, event.bytes);
    } else if (with_sizes && (event.op == Op::allgatherv || event.op == Op::reduce_scatter)) {
        for (const int64_t bytes : event.recv_list) {
            signature = mix(signature, bytes);
        }
    }
    return signature;
}

uint64_t collective_balance(const Event &event, const Comm &comm, int64_t rank) {
    if (comm.remote.size() > 0) {
        return 0;
    }
    uint64_t balance = 0;
    if (event.op == Op::comm_split && !event.list.empty()) {
        // Each member signs for itself, and the first takes all their signatures back.
        const uint64_t group = Group(event.list).hash();
        balance = mix(group, rank);
        for (const int64_t member : event.list[0] == rank ? event.list : List()) {
            balance -= mix(group, member);
        }
    }
    const auto flow = [](int64_t src, int64_t dst, int64_t bytes) { return mix(mix(src, dst), bytes); };
    const auto add_lists = [&](const auto &destinations, const auto &sources) {
        for (size_t at = 0; at < event.list.size() && at < static_cast<size_t>(destinations.size()); ++at) {
            balance += flow(rank, destinations[at], event.list[at]);
        }
        for (size_t at = 0; at < event.recv_list.size() && at < static_cast<size_t>(sources.size()); ++at) {
            balance -= flow(sources[at], rank, event.recv_list[at]);
        }
    };
    if (event.op == Op::neighbor_alltoallv) {
        add_lists(comm.destinations, comm.sources);
    } else if (event.op == Op::gatherv || event.op == Op::scatterv || event.op == Op::alltoallv ||
               event.op == Op::alltoallw) {
        add_lists(comm.members, comm.members);
        balance += event.op == Op::gatherv ? flow(rank, event.root, event.bytes) : 0;
        balance -= event.op == Op::scatterv ? flow(event.root, rank, event.recv_bytes) : 0;
    } else if (event.op == Op::comm_graph) {
        for (const int64_t destination : event.list) {
            balance += flow(rank, destination, 0);
        }
        for (const int64_t source : event.recv_list) {
            balance -= flow(source, rank, 0);
        }
    }
    return balance;
}

bool may_leave_early(const Event &event, int64_t rank) {
    switch (event.op) {
    case Op::bcast:
    case Op::scatter:
    case Op::scatterv:
    case Op::reduce:
    case Op::gather:
    case Op::gatherv:
        // Only the rank that gets data must wait for it, and then perhaps only for the root.
        return event.root != rank || (event.op != Op::reduce && event.op != Op::gather && event.op != Op::gatherv);
    case Op::scan:
    case Op::exscan:
        return true;
    default:
        return is_neighbor(event.op) || (is_io(event.op) && event.op != Op::open);
    }
}

} // namespace motifdeck
