// Every send mode, and receives that hide what they matched.
#include "check.h"

int main(void) {
    static char attached[4096];
    MPI_Request requests[8];
    begin();
    MPI_Buffer_attach(attached, sizeof attached);

    // 0: recv from=2 recv_tag=1 recv_bytes=8 request=0
    // 0: recv from=2 recv_tag=2 recv_bytes=16 request=1
    for (int i = 0; i < 8; ++i) {
        MPI_Irecv(in + 16 * i, 16, MPI_DOUBLE, MPI_ANY_SOURCE, i % 2 ? MPI_ANY_TAG : i + 1, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    MPI_Request sent[4];
    MPI_Send(out, 1, MPI_DOUBLE, right, 1, WORLD);             // 0: send to=1 tag=1 bytes=8 !mode
    MPI_Ssend(out, 2, MPI_DOUBLE, right, 2, WORLD);            // 0: send tag=2 mode=synchronous
    MPI_Bsend(out, 3, MPI_DOUBLE, right, 3, WORLD);            // 0: send tag=3 mode=buffered
    MPI_Rsend(out, 4, MPI_DOUBLE, right, 4, WORLD);            // 0: send tag=4 mode=ready
    MPI_Isend(out, 5, MPI_DOUBLE, right, 5, WORLD, &sent[0]);  // 0: send tag=5 request=8
    MPI_Issend(out, 6, MPI_DOUBLE, right, 6, WORLD, &sent[1]); // 0: send mode=synchronous request=9
    MPI_Ibsend(out, 7, MPI_DOUBLE, right, 7, WORLD, &sent[2]); // 0: send mode=buffered request=10
    MPI_Irsend(out, 0, MPI_DOUBLE, right, 8, WORLD, &sent[3]); // 0: send mode=ready !bytes request=11
    MPI_Waitall(4, sent, MPI_STATUSES_IGNORE);                 // 0: wait list=[8,9,10,11]
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);             // 0: wait list=[0,1,2,3,4,5,6,7]
    CHECK(in[16] == left + 1);

    // Small sends, and calls on MPI_PROC_NULL, may all get one handle.
    for (int i = 0; i < 4; ++i) {
        MPI_Isend(out, 1, MPI_DOUBLE, i == 1 ? MPI_PROC_NULL : right, 20 + i, WORLD, &sent[i]);
    }
    for (int i = 0; i < 3; ++i) {
        MPI_Recv(in, 9, MPI_DOUBLE, left, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    }
    // 0: recv from=2 recv_tag=23 recv_bytes=8
    MPI_Wait(&sent[3], MPI_STATUS_IGNORE);     // 0: wait list=[2]
    MPI_Waitall(3, sent, MPI_STATUSES_IGNORE); // 0: wait list=[0,1]

    MPI_Status status;
    // 1: sendrecv to=2 bytes=16 from=0 recv_bytes=8
    MPI_Sendrecv(out, rank + 1, MPI_DOUBLE, right, 30, in, 9, MPI_DOUBLE, left, 30, WORLD, &status);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 30);
    // 0: sendrecv to=1 !from in_place=True
    MPI_Sendrecv_replace(out, 2, MPI_DOUBLE, right == 0 ? MPI_PROC_NULL : right, 31, rank == 0 ? MPI_PROC_NULL : left,
                         31, WORLD, MPI_STATUS_IGNORE);
    // 2: comm_group list=[2] made=1
    // 2: sendrecv comm=1 to=2 from=2
    MPI_Sendrecv(out, 1, MPI_DOUBLE, 0, 32, in, 1, MPI_DOUBLE, 0, 32, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
