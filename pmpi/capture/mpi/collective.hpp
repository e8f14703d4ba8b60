// What the handlers of collectives share.
#pragma once

#include "capture/mpi/issue.hpp"

namespace motifdeck::pmpi {

// Records a collective on a known communicator, once `fill(record, comm)` has given its sizes and
// put any lists in the recorder's.
template <class Fill, class... Tail>
void collective(Recorder &recorder, Op op, MPI_Comm handle, Fill fill, Tail... tail) {
    Communicator *comm = recorder.comm(handle);
    if (comm == nullptr) {
        return skip(recorder, tail...);
    }
    Record record(op);
    record.comm = comm->id;
    record.memory = recorder.call().memory;
    record.recv_memory = recorder.call().second_memory;
    recorder.list.clear();
    recorder.recv_list.clear();
    fill(record, *comm);
    issue(recorder, record, recorder.list, recorder.recv_list, tail...);
}

// The same for one that has no lists, and adds nothing else to the trace.
template <class Fill, class... Tail>
MOTIFDECK_INLINE inline void plain_collective(Recorder &recorder, Op op, MPI_Comm handle, Fill fill, Tail... tail) {
    Communicator *comm = recorder.comm(handle);
    if (comm == nullptr) {
        return skip(recorder, tail...);
    }
    Record &record = recorder.begin(op);
    record.comm = comm->id;
    record.memory = recorder.call().memory;
    record.recv_memory = recorder.call().second_memory;
    fill(record, *comm);
    issue_begun(recorder, record, tail...);
}

// A vector collective has one datatype for all peers, or one for each.
inline MPI_Datatype type_for(MPI_Datatype type, int /*peer*/) { return type; }
inline MPI_Datatype type_for(const MPI_Datatype *types, int peer) { return types[peer]; }

} // namespace motifdeck::pmpi

// The blocking, non-blocking and persistent forms, with their counts of arguments.
#ifdef MOTIFDECK_HAS_MPI_4
#define MOTIFDECK_COLLECTIVE(name, nonblocking, count, count_1, count_2, ...)                                          \
    MOTIFDECK_LARGE(BLOCKING, name, count, __VA_ARGS__)                                                                \
    MOTIFDECK_LARGE(POSTING, nonblocking, count_1, __VA_ARGS__)                                                        \
    MOTIFDECK_LARGE(AFTER, name##_init, count_2, __VA_ARGS__)
#else
#define MOTIFDECK_COLLECTIVE(name, nonblocking, count, count_1, count_2, ...)                                          \
    MOTIFDECK_BLOCKING(name, count, __VA_ARGS__)                                                                       \
    MOTIFDECK_POSTING(nonblocking, count_1, __VA_ARGS__)
#endif
