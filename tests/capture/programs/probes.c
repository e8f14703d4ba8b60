// Probes and matched receives.
#include "check.h"

int main(void) {
    MPI_Request sent[4], request;
    MPI_Message message;
    int found = 0;
    begin();
    for (int i = 0; i < 4; ++i) {
        MPI_Isend(out, i + 1, MPI_DOUBLE, right, i + 1, WORLD, &sent[i]);
    }
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); // 1: probe from=0 recv_tag=1 !polled
    MPI_Recv(in, 9, MPI_DOUBLE, left, 1, WORLD, MPI_STATUS_IGNORE);
    while (!found) {
        MPI_Iprobe(left, 2, WORLD, &found, MPI_STATUS_IGNORE); // 1: probe recv_tag=2 polled=True
    }
    MPI_Recv(in, 9, MPI_DOUBLE, left, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, MPI_STATUS_IGNORE); // 1: mprobe from=0 recv_bytes=24 made=4
    MPI_Mrecv(in, 9, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);         // 1: mrecv handle=4 !request
    for (found = 0; !found;) {
        MPI_Improbe(left, 4, WORLD, &found, &message, MPI_STATUS_IGNORE); // 1: mprobe polled=True made=4
    }
    MPI_Imrecv(in, 9, MPI_DOUBLE, &message, &request); // 1: mrecv handle=4 request=4
    MPI_Wait(&request, MPI_STATUS_IGNORE);             // 1: wait list=[4]
    CHECK(in[3] == left + 1);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 9, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
    MPI_Waitall(4, sent, MPI_STATUSES_IGNORE); // 1: wait list=[0,1,2,3]
    return MPI_Finalize();
}
