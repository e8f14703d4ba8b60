// What MPI 4 added: large counts, partitions, persistent collectives and non-blocking exchanges.
// needs: mpi4
// counters: no
// messages: 15
#include "check.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
int main(void) {
    MPI_Request requests[2];
    const MPI_Datatype D = MPI_DOUBLE;
    begin();

    MPI_Precv_init(in, 4, 2, D, left, 2, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(out, 4, 2, D, right, 2, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int step = 0; step < 2; ++step) {
        // 0: recv from=2 recv_bytes=64 count=4 persistent=True request=0
        MPI_Startall(2, requests);                     // 0: send to=1 bytes=64 count=4 request=1
        MPI_Pready(3, requests[1]);                    // 0: pready handle=1 offset=3 count=1
        MPI_Pready_range(0, 1, requests[1]);           // 0: pready offset=0 count=2
        MPI_Pready_list(1, (int[]){2}, requests[1]);   // 0: pready offset=2 count=1
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // 0: wait list=[0,1]
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Allreduce_init(out, in, 2, D, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Start(&requests[0]); // 0: allreduce bytes=16 persistent=True request=0
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
    CHECK(in[1] == 6);

    // 0: sendrecv to=1 bytes=24 from=2 recv_bytes=24 request=0
    MPI_Isendrecv(out, 3, D, right, 3, in, 3, D, left, 3, WORLD, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Datatype column;
#if MPI_VERSION >= 4
#define LARGE(name) name##_c
    typedef MPI_Count Count;
    typedef MPI_Aint Place;
#else
#define LARGE(name) name
    typedef int Count;
    typedef int Place;
#endif
    LARGE(MPI_Type_vector)(5, 1, 3, D, &column);
    MPI_Type_commit(&column);
    for (int step = 0; step < 2; ++step) {
        LARGE(MPI_Isend)(out, 1, column, right, 1, WORLD, &requests[0]); // 0: send bytes=40 layout=strided block=8
        LARGE(MPI_Recv)(in, 9, D, left, 1, WORLD, MPI_STATUS_IGNORE);    // 0: recv recv_bytes=40
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    }
    // 0: allgatherv recv_list=[8,16,24]
    LARGE(MPI_Allgatherv)(out, rank + 1, D, in, (const Count[]){1, 2, 3}, (const Place[]){0, 8, 16}, D, WORLD);
    return MPI_Finalize();
}
#endif
