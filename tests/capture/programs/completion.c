// Every Wait and Test form, millions of failed polls, and requests that end in other ways.
// Yielding in each poll would take long on a busy machine.
// env: OMPI_MCA_mpi_yield_when_idle=0
#include "check.h"

static MPI_Request requests[2];

static void exchange(int tag) {
    MPI_Irecv(in, 99, MPI_DOUBLE, MPI_ANY_SOURCE, tag, WORLD, &requests[0]);
    MPI_Isend(out, tag, MPI_DOUBLE, right, tag, WORLD, &requests[1]);
}

int main(void) {
    int found = 0, index = 0, count = 0, indices[2];
    MPI_Status status;
    begin();

    exchange(1); // 0: recv from=2 recv_bytes=8
    for (int i = 0; i < 3; ++i) {
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    }
    CHECK(index == MPI_UNDEFINED);
    exchange(2); // 0: recv from=2 recv_bytes=16 request=0
    while (count != MPI_UNDEFINED) {
        MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    }
    exchange(3); // 0: recv recv_bytes=24 request=0
    while (!found) {
        MPI_Testall(2, requests, &found, MPI_STATUSES_IGNORE); // 0: wait list=[0,1] polled=True
    }
    exchange(4); // 0: recv recv_bytes=32 request=0
    do {
        MPI_Testany(2, requests, &index, &found, MPI_STATUS_IGNORE);
    } while (!found || index != MPI_UNDEFINED);
    exchange(5); // 0: recv recv_bytes=40 request=0
    do {
        MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    } while (count != MPI_UNDEFINED);
    exchange(6);                    // 0: recv recv_bytes=48 request=0
    MPI_Request_free(&requests[1]); // 0: request_free handle=1
    for (found = 0; !found;) {
        MPI_Request_get_status(requests[0], &found, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(&requests[0]);                // Too late.
    MPI_Test(&requests[0], &found, &status); // 0: wait list=[0] polled=True
    CHECK(found && status.MPI_SOURCE == left);

    MPI_Irecv(in, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 77, WORLD, &requests[0]); // 0: recv cancelled=True request=0
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i < 2000000; ++i) {
        MPI_Test(&requests[0], &found, MPI_STATUS_IGNORE); // 0: poll count=2000000 aside=True
    }
    MPI_Cancel(&requests[0]);        // 0: cancel handle=0
    MPI_Wait(&requests[0], &status); // 0: wait list=[0]
    MPI_Test_cancelled(&status, &found);
    CHECK(found);

    // Left posted for ever.
    MPI_Irecv(in, 1, MPI_DOUBLE, left, 78, WORLD, &requests[0]); // 1: recv recv_tag=78 cancelled=True
    return MPI_Finalize();
}
