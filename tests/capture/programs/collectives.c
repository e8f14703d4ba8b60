// Every collective, blocking and not, with the arguments that MPI ignores left invalid.
// counters: no
#include "check.h"

#define BOTH(name, nonblocking, ...)                                                                                   \
    MPI_##name(__VA_ARGS__);                                                                                           \
    MPI_##nonblocking(__VA_ARGS__, &request);                                                                          \
    MPI_Wait(&request, MPI_STATUS_IGNORE)

// NOLINTNEXTLINE(readability-non-const-parameter)
static void keep(void *from, void *to, int *count, MPI_Datatype *type) {
    (void)from, (void)to, (void)count, (void)type;
}

int main(void) {
    MPI_Request request;
    MPI_Op user;
    begin();
    const int root = rank == 1, counts[] = {1, 2, 3}, places[] = {0, 16, 32}, own[] = {rank + 1, rank + 1, rank + 1};
    const MPI_Datatype D = MPI_DOUBLE, at_root = root ? D : MPI_DATATYPE_NULL, types[] = {D, D, D};
    MPI_Op_create(keep, 1, &user);

    // 0: barrier !request
    // 0: barrier request=0
    BOTH(Barrier, Ibarrier, WORLD);
    BOTH(Bcast, Ibcast, in, 3, MPI_INT, 2, WORLD); // 0: bcast root=2 bytes=12
    // 1: reduce root=1 bytes=8 type=float32 reduce=max in_place=True
    BOTH(Reduce, Ireduce, root ? MPI_IN_PLACE : out, in, 2, MPI_FLOAT, MPI_MAX, 1, WORLD);
    BOTH(Allreduce, Iallreduce, out, in, 4, D, MPI_SUM, WORLD); // 0: allreduce bytes=32 !type !reduce
    CHECK(in[3] == 6);
    // 0: allreduce bytes=24 type=double_int reduce=maxloc
    MPI_Allreduce(out, in, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    MPI_Allreduce(out, in, 1, MPI_INT, user, WORLD);                    // 0: allreduce type=int32 reduce=user
    BOTH(Scan, Iscan, out, in, 1, MPI_LONG_LONG, MPI_BOR, WORLD);       // 0: scan type=int64 reduce=bitwise
    BOTH(Exscan, Iexscan, out, in, 1, MPI_SHORT, MPI_LAND, WORLD);      // 0: exscan type=int16 reduce=logical
    BOTH(Gather, Igather, out, 2, D, in, 2, at_root, 1, WORLD);         // 0: gather root=1 bytes=16
    BOTH(Scatter, Iscatter, out, 3, at_root, in, 3, D, 1, WORLD);       // 0: scatter root=1 bytes=24
    BOTH(Alltoall, Ialltoall, out, 5, D, in, 5, D, WORLD);              // 0: alltoall bytes=40
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, D, WORLD); // 0: allgather bytes=16 in_place=True
    BOTH(Allgather, Iallgather, out, 1, D, in, 1, D, WORLD);            // 0: allgather bytes=8 request=0
    // 0: reduce_scatter_block bytes=16 reduce=min
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, D, MPI_MIN, WORLD);
    // 2: reduce_scatter bytes=24 recv_list=[8,16,24]
    BOTH(Reduce_scatter, Ireduce_scatter, out, in, counts, D, MPI_SUM, WORLD);
    // 1: gatherv root=1 bytes=16 recv_list=[8,16,24] in_place=True
    // 2: gatherv root=1 bytes=24 !recv_list
    BOTH(Gatherv, Igatherv, root ? MPI_IN_PLACE : out, rank + 1, D, in, root ? counts : NULL, places, at_root, 1,
         WORLD);
    // 1: scatterv list=[8,16,24] recv_bytes=16
    BOTH(Scatterv, Iscatterv, out, root ? counts : NULL, places, at_root, in, rank + 1, D, 1, WORLD);
    // 0: allgatherv bytes=8 recv_list=[8,16,24]
    BOTH(Allgatherv, Iallgatherv, out, rank + 1, D, in, counts, places, D, WORLD);
    // 2: alltoallv list=[8,16,24] recv_list=[24,24,24]
    BOTH(Alltoallv, Ialltoallv, out, counts, places, D, in, own, places, D, WORLD);
    // 0: alltoallw list=[8,16,24] recv_list=[8,8,8]
    BOTH(Alltoallw, Ialltoallw, out, counts, places, types, in, own, (const int[]){0, 64, 128}, types, WORLD);
    return MPI_Finalize();
}
