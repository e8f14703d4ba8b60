#include "deck/events/sides.hpp"

#include "deck/base/error.hpp"

namespace motifdeck {

Sides sides_of(const Event &event, const Comm &comm, int64_t rank) {
    const auto equal = [&](int64_t blocks) { return Side{blocks, event.bytes, {}}; };
    const auto listed = [&](int64_t blocks, List list) {
        if (static_cast<int64_t>(list.size()) != blocks) {
            throw Error("this collective has " + std::to_string(list.size()) + " sizes for " + std::to_string(blocks) +
                        " peers");
        }
        return Side{blocks, 0, list};
    };
    const int64_t peers = comm.peers().size();
    const auto destinations = static_cast<int64_t>(comm.destinations.size());
    const auto sources = static_cast<int64_t>(comm.sources.size());
    const bool root = event.root == rank;
    // On an inter-communicator, the root's group exchanges nothing with the root.
    const auto leaf = [&](int64_t bytes) {
        return comm.remote.size() == 0 || comm.remote.index(event.root) != none ? Side{1, bytes, {}} : Side{};
    };
    switch (event.op) {
    case Op::bcast:
        return root ? Sides{equal(1), {}} : Sides{{}, leaf(event.bytes)};
    case Op::reduce:
        return {leaf(event.bytes), equal(root ? 1 : 0)};
    case Op::allreduce:
    case Op::scan:
    case Op::exscan:
        return {equal(1), equal(1)};
    case Op::gather:
        return {leaf(event.bytes), equal(root ? peers : 0)};
    case Op::scatter:
        return {equal(root ? peers : 0), leaf(event.bytes)};
    case Op::allgather:
        return {equal(1), equal(peers)};
    case Op::alltoall:
    case Op::neighbor_alltoall:
        return {equal(is_neighbor(event.op) ? destinations : peers), equal(is_neighbor(event.op) ? sources : peers)};
    case Op::reduce_scatter_block:
        return {equal(comm.members.size()), equal(1)};
    case Op::gatherv:
        return {leaf(event.bytes), root ? listed(peers, event.recv_list) : Side{}};
    case Op::scatterv:
        return {root ? listed(peers, event.list) : Side{}, leaf(event.recv_bytes)};
    case Op::allgatherv:
        return {equal(1), listed(peers, event.recv_list)};
    case Op::reduce_scatter:
        return {listed(comm.members.size(), event.recv_list), equal(1)};
    case Op::alltoallv:
    case Op::alltoallw:
        return {listed(peers, event.list), listed(peers, event.recv_list)};
    case Op::neighbor_allgather:
        return {equal(1), equal(sources)};
    case Op::neighbor_allgatherv:
        return {equal(1), listed(sources, event.recv_list)};
    case Op::neighbor_alltoallv:
        return {listed(destinations, event.list), listed(sources, event.recv_list)};
    default:
        return {};
    }
}

} // namespace motifdeck
