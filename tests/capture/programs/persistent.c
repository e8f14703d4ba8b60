// Persistent requests, which outlive their datatype and their communicator.
// counters: no
// messages: 18
#include "check.h"

int main(void) {
    MPI_Request requests[5];
    MPI_Datatype pair;
    MPI_Comm copy;
    begin();
    MPI_Comm_dup(WORLD, &copy);
    MPI_Type_contiguous(2, MPI_DOUBLE, &pair);
    MPI_Type_commit(&pair);
    MPI_Recv_init(in, 50, MPI_DOUBLE, MPI_ANY_SOURCE, 1, copy, &requests[0]);
    MPI_Recv_init(in + 50, 50, MPI_DOUBLE, left, 2, WORLD, &requests[1]);
    MPI_Send_init(out, 3, pair, right, 1, copy, &requests[2]);
    MPI_Ssend_init(out, 1, MPI_DOUBLE, right, 2, WORLD, &requests[3]);
    MPI_Send_init(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 3, WORLD, &requests[4]);
    MPI_Type_free(&pair);
    MPI_Comm_free(&copy);
    MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);
    for (int step = 0; step < 3; ++step) {
        // 0: recv comm=1 from=2 recv_bytes=48 persistent=True request=0
        // 0: send comm=1 to=1 bytes=48 persistent=True request=2
        MPI_Startall(3, requests);
        MPI_Start(&requests[3]); // 0: send mode=synchronous persistent=True request=3
        MPI_Start(&requests[4]);
        MPI_Waitall(5, requests, MPI_STATUSES_IGNORE); // 0: wait list=[0,1,2,3]
    }
    CHECK(in[5] == left + 1);
    for (int i = 0; i < 5; ++i) {
        MPI_Request_free(&requests[i]); // 0: comm_free comm=1
    }
    return MPI_Finalize();
}
