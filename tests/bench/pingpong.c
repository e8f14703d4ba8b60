// Usage: pingpong BYTES TRIPS
// The hand-written loop that the pingpong motif is held against. Prints the one-way latency in seconds.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static _Alignas(4096) char out[1 << 16], in[1 << 16];
    MPI_Init(&argc, &argv);
    const int bytes = (int)strtol(argv[1], NULL, 10);
    const long trips = strtol(argv[2], NULL, 10);
    // Open MPI polls one more component once any communicator has been made, as the engine must make some.
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int rank = 0;
    MPI_Comm_rank(comm, &rank);

    double seconds = 0;
    for (int pass = 0; pass < 2; ++pass) {
        MPI_Barrier(comm);
        const double start = MPI_Wtime();
        for (long trip = 0; trip < trips; ++trip) {
            if (rank == 0) {
                MPI_Send(out, bytes, MPI_BYTE, 1, 0, comm);
                MPI_Recv(in, bytes, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
            } else {
                MPI_Recv(in, bytes, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
                MPI_Send(out, bytes, MPI_BYTE, 0, 0, comm);
            }
        }
        seconds = MPI_Wtime() - start;
    }
    if (rank == 0) {
        printf("%g\n", seconds / 2 / (double)trips);
    }
    return MPI_Finalize();
}
