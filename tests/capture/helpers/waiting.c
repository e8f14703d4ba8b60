// Rank 0 computes nothing. It waits for rank 1 in calls that are no event, or that leave a request its handle.
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { bytes = 1 << 20, delay_us = 300000 };

static char data[bytes], room[bytes + MPI_BSEND_OVERHEAD];
static int rank;

static void send_buffered(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Bsend(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        usleep(delay_us);
        MPI_Recv(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static MPI_Request post_late_receive(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        MPI_Irecv(data, 8, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request);
    } else {
        usleep(delay_us);
        MPI_Send(data, 3, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    }
    return request;
}

int main(void) {
    void *given = NULL;
    int found = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Buffer_attach(room, sizeof room);
    MPI_Request request = post_late_receive();
    while (!found) {
        MPI_Request_get_status(request, &found, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    request = post_late_receive();
    for (found = 0; !found;) {
        MPI_Request_get_status_all(1, &request, &found, MPI_STATUSES_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    send_buffered();
    MPI_Buffer_flush();
    send_buffered();
    MPI_Buffer_iflush(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
    send_buffered();
    MPI_Buffer_detach(&given, &found);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
