// Ways of exchanging messages whose receives EZTrace does not describe. The argument names one.
#include <mpi.h>
#include <string.h>

enum { steps = 10 };
static char out[400], in[4][400];
static int rank, ranks;

static int along_chain(int step) { return rank + step >= 0 && rank + step < ranks ? rank + step : MPI_PROC_NULL; }
static int round_ring(int step) { return (rank + ranks + step) % ranks; }

static void post(int from, int to, int bytes, MPI_Request *requests, char *buffer) {
    MPI_Irecv(buffer, sizeof out, MPI_BYTE, from, 0, MPI_COMM_WORLD, requests);
    MPI_Isend(out, bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD, requests + 1);
}

int main(int argc, char **argv) {
    MPI_Request requests[4];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < steps; i++) {
        if (!strcmp(argv[1], "null")) {
            MPI_Send(out, 100, MPI_BYTE, along_chain(1), 0, MPI_COMM_WORLD);
            MPI_Recv(in[0], 100, MPI_BYTE, along_chain(-1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (!strcmp(argv[1], "irecv")) {
            post(round_ring(-1), round_ring(1), 100, requests, in[0]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        } else if (!strcmp(argv[1], "edges")) {
            post(along_chain(-1), along_chain(1), 100, requests, in[0]);
            post(along_chain(1), along_chain(-1), 200, requests + 2, in[1]);
            MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        } else {
            post(round_ring(-1), round_ring(1), 100, requests, in[0]);
            for (int done = 0; !done;) {
                MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
            }
        }
    }
    return MPI_Finalize();
}
