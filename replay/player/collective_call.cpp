#include "player/collective_call.hpp"

namespace motifdeck {

#define MOTIFDECK_CALL(blocking, nonblocking, ...)                                                                     \
    (call.request == nullptr ? MPI_##blocking(__VA_ARGS__) : MPI_##nonblocking(__VA_ARGS__, call.request))
#if MPI_VERSION >= 4
#define MOTIFDECK_CALL_OR_INIT(blocking, nonblocking, ...)                                                             \
    (call.persistent ? MPI_##blocking##_init(__VA_ARGS__, MPI_INFO_NULL, call.request)                                 \
                     : MOTIFDECK_CALL(blocking, nonblocking, __VA_ARGS__))
#else
#define MOTIFDECK_CALL_OR_INIT MOTIFDECK_CALL
#endif

int call_collective(const CollectiveCall &call) {
    const Operand &out = call.out;
    const Operand &in = call.in;
    MPI_Comm comm = call.comm;
    switch (call.op) {
    case Op::bcast:
        return MOTIFDECK_CALL_OR_INIT(Bcast, Ibcast, out.span > 0 ? out.data : in.data, in.count, in.type, call.root,
                                      comm);
    case Op::reduce:
        return MOTIFDECK_CALL_OR_INIT(Reduce, Ireduce, out.data, in.data, in.count, in.type, call.reduce, call.root,
                                      comm);
    case Op::allreduce:
        return MOTIFDECK_CALL_OR_INIT(Allreduce, Iallreduce, out.data, in.data, in.count, in.type, call.reduce, comm);
    case Op::scan:
        return MOTIFDECK_CALL_OR_INIT(Scan, Iscan, out.data, in.data, in.count, in.type, call.reduce, comm);
    case Op::exscan:
        return MOTIFDECK_CALL_OR_INIT(Exscan, Iexscan, out.data, in.data, in.count, in.type, call.reduce, comm);
    case Op::gather:
        return MOTIFDECK_CALL_OR_INIT(Gather, Igather, out.data, out.count, out.type, in.data, in.count, in.type,
                                      call.root, comm);
    case Op::scatter:
        return MOTIFDECK_CALL_OR_INIT(Scatter, Iscatter, out.data, out.count, out.type, in.data, in.count, in.type,
                                      call.root, comm);
    case Op::allgather:
        return MOTIFDECK_CALL_OR_INIT(Allgather, Iallgather, out.data, out.count, out.type, in.data, in.count, in.type,
                                      comm);
    case Op::alltoall:
        return MOTIFDECK_CALL_OR_INIT(Alltoall, Ialltoall, out.data, out.count, out.type, in.data, in.count, in.type,
                                      comm);
    case Op::reduce_scatter_block:
        return MOTIFDECK_CALL_OR_INIT(Reduce_scatter_block, Ireduce_scatter_block, out.data, in.data, in.count, in.type,
                                      call.reduce, comm);
    case Op::gatherv:
        return MOTIFDECK_CALL(Gatherv, Igatherv, out.data, out.count, out.type, in.data, in.counts, in.starts, in.type,
                              call.root, comm);
    case Op::scatterv:
        return MOTIFDECK_CALL(Scatterv, Iscatterv, out.data, out.counts, out.starts, out.type, in.data, in.count,
                              in.type, call.root, comm);
    case Op::allgatherv:
        return MOTIFDECK_CALL(Allgatherv, Iallgatherv, out.data, out.count, out.type, in.data, in.counts, in.starts,
                              in.type, comm);
    case Op::reduce_scatter:
        return MOTIFDECK_CALL(Reduce_scatter, Ireduce_scatter, out.data, in.data, out.counts, in.type, call.reduce,
                              comm);
    case Op::alltoallv:
        return MOTIFDECK_CALL(Alltoallv, Ialltoallv, out.data, out.counts, out.starts, out.type, in.data, in.counts,
                              in.starts, in.type, comm);
    case Op::alltoallw:
        return MOTIFDECK_CALL(Alltoallw, Ialltoallw, out.data, out.counts, out.starts, call.types->data(), in.data,
                              in.counts, in.starts, call.types->data() + call.types->size() / 2, comm);
    case Op::neighbor_allgather:
        return MOTIFDECK_CALL(Neighbor_allgather, Ineighbor_allgather, out.data, out.count, out.type, in.data, in.count,
                              in.type, comm);
    case Op::neighbor_alltoall:
        return MOTIFDECK_CALL(Neighbor_alltoall, Ineighbor_alltoall, out.data, out.count, out.type, in.data, in.count,
                              in.type, comm);
    case Op::neighbor_allgatherv:
        return MOTIFDECK_CALL(Neighbor_allgatherv, Ineighbor_allgatherv, out.data, out.count, out.type, in.data,
                              in.counts, in.starts, in.type, comm);
    case Op::neighbor_alltoallv:
        return MOTIFDECK_CALL(Neighbor_alltoallv, Ineighbor_alltoallv, out.data, out.counts, out.starts, out.type,
                              in.data, in.counts, in.starts, in.type, comm);
    default:
        return MOTIFDECK_CALL_OR_INIT(Barrier, Ibarrier, comm);
    }
}

#undef MOTIFDECK_CALL
#undef MOTIFDECK_CALL_OR_INIT

} // namespace motifdeck
