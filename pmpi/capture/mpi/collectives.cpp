// Collectives. A handler reads only the arguments that MPI says are significant on its rank.
#include "capture/mpi/collective.hpp"

#include <numeric>

namespace motifdeck::pmpi {
namespace {

// A rank's part in a rooted collective. On an inter-communicator the root's fellow members have none.
struct Part {
    Part(Record &record, const Communicator &comm, int root)
        : is_root(comm.remote_size > 0 ? root == MPI_ROOT : root == comm.rank), has_block(root >= 0) {
        record.to = root >= 0 ? root : root == MPI_ROOT ? trace::own_rank : no_id;
    }
    bool is_root;
    // Whether the rank has a block of its own to give or get.
    bool has_block;
};

inline bool in_place(Record &record, const void *buffer) {
    if (buffer == MPI_IN_PLACE) {
        record.set(Flag::in_place);
    }
    return buffer == MPI_IN_PLACE;
}

template <class Count, class Types>
void list_bytes(Recorder &recorder, Record &record, std::vector<int64_t> &list, int peers, const Count *counts,
                Types types) {
    for (int peer = 0; peer < peers; ++peer) {
        list.push_back(recorder.datatypes.transfer(record, counts[peer], type_for(types, peer)));
    }
}

template <class... Tail>
void on_barrier(Recorder &recorder, MPI_Comm handle, Tail... tail) {
    plain_collective(
        recorder, Op::barrier, handle, [](Record &, const Communicator &) {}, tail...);
}

template <class... Tail>
void on_bcast(Recorder &recorder, void *, int64_t count, MPI_Datatype type, int root, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        const Part part(record, comm, root);
        record.bytes = recorder.datatypes.transfer(record, part.is_root || part.has_block ? count : 0, type);
    };
    plain_collective(recorder, Op::bcast, handle, fill, tail...);
}

template <class... Tail>
void on_reduce(Recorder &recorder, const void *sent, void *, int64_t count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        const Part part(record, comm, root);
        in_place(record, part.has_block ? sent : nullptr);
        record.bytes = recorder.datatypes.reduction(record, part.is_root || part.has_block ? count : 0, type, op);
    };
    plain_collective(recorder, Op::reduce, handle, fill, tail...);
}

template <Op kind, class... Tail>
void on_reduction(Recorder &recorder, const void *sent, void *, int64_t count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &) {
        in_place(record, sent);
        record.bytes = recorder.datatypes.reduction(record, count, type, op);
    };
    plain_collective(recorder, kind, handle, fill, tail...);
}

template <class Count, class... Tail>
void on_reduce_scatter(Recorder &recorder, const void *sent, void *, const Count *counts, MPI_Datatype type, MPI_Op op,
                       MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        in_place(record, sent);
        recorder.datatypes.reduction(record, std::accumulate(counts, counts + comm.size, int64_t{0}), type, op);
        for (int member = 0; member < comm.size; ++member) {
            recorder.recv_list.push_back(recorder.datatypes.bytes(counts[member], type));
        }
        record.bytes = recorder.recv_list[comm.rank];
    };
    collective(recorder, Op::reduce_scatter, handle, fill, tail...);
}

// A gather or scatter, from the rank's own block and the root's view of each.
template <class... Tail>
void rooted(Recorder &recorder, Op op, const void *own, int64_t own_count, MPI_Datatype own_type, int64_t each_count,
            MPI_Datatype each_type, int root, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        const Part part(record, comm, root);
        if (part.is_root) {
            in_place(record, part.has_block ? own : nullptr);
            record.bytes = recorder.datatypes.transfer(record, each_count, each_type);
        } else if (part.has_block) {
            record.bytes = recorder.datatypes.transfer(record, own_count, own_type);
        }
    };
    collective(recorder, op, handle, fill, tail...);
}

template <class... Tail>
void on_gather(Recorder &recorder, const void *sent, int64_t count, MPI_Datatype type, void *, int64_t recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm handle, Tail... tail) {
    rooted(recorder, Op::gather, sent, count, type, recv_count, recv_type, root, handle, tail...);
}

template <class... Tail>
void on_scatter(Recorder &recorder, const void *, int64_t count, MPI_Datatype type, void *received, int64_t recv_count,
                MPI_Datatype recv_type, int root, MPI_Comm handle, Tail... tail) {
    rooted(recorder, Op::scatter, received, recv_count, recv_type, count, type, root, handle, tail...);
}

template <class Count, class... Tail>
void rooted_vector(Recorder &recorder, Op op, const void *own, int64_t own_count, MPI_Datatype own_type,
                   const Count *counts, MPI_Datatype each_type, int root, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        const Part part(record, comm, root);
        std::vector<int64_t> &list = op == Op::gatherv ? recorder.recv_list : recorder.list;
        if (part.is_root) {
            list_bytes(recorder, record, list, comm.peers(), counts, each_type);
        }
        if (part.has_block) {
            (op == Op::gatherv ? record.bytes : record.recv_bytes) =
                part.is_root && in_place(record, own) ? list[comm.rank]
                                                      : recorder.datatypes.transfer(record, own_count, own_type);
        }
    };
    collective(recorder, op, handle, fill, tail...);
}

template <class Count, class... Tail>
void on_gatherv(Recorder &recorder, const void *sent, int64_t count, MPI_Datatype type, void *, const Count *counts,
                const void *, MPI_Datatype recv_type, int root, MPI_Comm handle, Tail... tail) {
    rooted_vector(recorder, Op::gatherv, sent, count, type, counts, recv_type, root, handle, tail...);
}

template <class Count, class... Tail>
void on_scatterv(Recorder &recorder, const void *, const Count *counts, const void *, MPI_Datatype type, void *received,
                 int64_t recv_count, MPI_Datatype recv_type, int root, MPI_Comm handle, Tail... tail) {
    rooted_vector(recorder, Op::scatterv, received, recv_count, recv_type, counts, type, root, handle, tail...);
}

template <Op op, class... Tail>
void on_all(Recorder &recorder, const void *sent, int64_t count, MPI_Datatype type, void *, int64_t recv_count,
            MPI_Datatype recv_type, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        const int64_t bytes = in_place(record, sent) ? none : recorder.datatypes.transfer(record, count, type);
        record.bytes = recorder.datatypes.transfer(record, recv_count, recv_type);
        // The two sides of an inter-communicator may send different amounts, which only the vector forms can say.
        if (bytes != none && bytes != record.bytes) {
            recorder.recv_list.assign(comm.peers(), record.bytes);
            record.op = op == Op::allgather ? Op::allgatherv : Op::alltoallv;
            record.bytes = op == Op::allgather ? bytes : 0;
            recorder.list.assign(op == Op::allgather ? 0 : comm.peers(), bytes);
        }
    };
    collective(recorder, op, handle, fill, tail...);
}

template <class Count, class... Tail>
void on_allgatherv(Recorder &recorder, const void *sent, int64_t count, MPI_Datatype type, void *, const Count *counts,
                   const void *, MPI_Datatype recv_type, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        list_bytes(recorder, record, recorder.recv_list, comm.peers(), counts, recv_type);
        record.bytes =
            in_place(record, sent) ? recorder.recv_list[comm.rank] : recorder.datatypes.transfer(record, count, type);
    };
    collective(recorder, Op::allgatherv, handle, fill, tail...);
}

template <Op op, class Count, class Types, class... Tail>
void on_alltoallv(Recorder &recorder, const void *sent, const Count *counts, const void *, Types types, void *,
                  const Count *recv_counts, const void *, Types recv_types, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Communicator &comm) {
        const bool replaces = in_place(record, sent);
        list_bytes(recorder, record, recorder.list, comm.peers(), replaces ? recv_counts : counts,
                   replaces ? recv_types : types);
        list_bytes(recorder, record, recorder.recv_list, comm.peers(), recv_counts, recv_types);
    };
    collective(recorder, op, handle, fill, tail...);
}

} // namespace

MOTIFDECK_BLOCKING(Barrier, 1, on_barrier)
MOTIFDECK_POSTING(Ibarrier, 2, on_barrier)
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_AFTER(Barrier_init, 3, on_barrier)
#endif
MOTIFDECK_COLLECTIVE(Bcast, Ibcast, 5, 6, 7, on_bcast)
MOTIFDECK_COLLECTIVE(Reduce, Ireduce, 7, 8, 9, on_reduce)
MOTIFDECK_COLLECTIVE(Allreduce, Iallreduce, 6, 7, 8, on_reduction<Op::allreduce>)
MOTIFDECK_COLLECTIVE(Scan, Iscan, 6, 7, 8, on_reduction<Op::scan>)
MOTIFDECK_COLLECTIVE(Exscan, Iexscan, 6, 7, 8, on_reduction<Op::exscan>)
MOTIFDECK_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, 6, 7, 8, on_reduction<Op::reduce_scatter_block>)
MOTIFDECK_COLLECTIVE(Reduce_scatter, Ireduce_scatter, 6, 7, 8, on_reduce_scatter)
MOTIFDECK_COLLECTIVE(Gather, Igather, 8, 9, 10, on_gather)
MOTIFDECK_COLLECTIVE(Scatter, Iscatter, 8, 9, 10, on_scatter)
MOTIFDECK_COLLECTIVE(Gatherv, Igatherv, 9, 10, 11, on_gatherv)
MOTIFDECK_COLLECTIVE(Scatterv, Iscatterv, 9, 10, 11, on_scatterv)
MOTIFDECK_COLLECTIVE(Allgather, Iallgather, 7, 8, 9, on_all<Op::allgather>)
MOTIFDECK_COLLECTIVE(Alltoall, Ialltoall, 7, 8, 9, on_all<Op::alltoall>)
MOTIFDECK_COLLECTIVE(Allgatherv, Iallgatherv, 8, 9, 10, on_allgatherv)
MOTIFDECK_COLLECTIVE(Alltoallv, Ialltoallv, 9, 10, 11, on_alltoallv<Op::alltoallv>)
MOTIFDECK_COLLECTIVE(Alltoallw, Ialltoallw, 9, 10, 11, on_alltoallv<Op::alltoallw>)

} // namespace motifdeck::pmpi
