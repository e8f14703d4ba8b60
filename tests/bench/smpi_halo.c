// A 3-D face exchange as one would write it for SMPI, for bench_predict.py. Usage: smpi_halo SIDE STEPS BYTES
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const int side = (int)strtol(argv[1], NULL, 10);
    const long steps = strtol(argv[2], NULL, 10);
    const int bytes = (int)strtol(argv[3], NULL, 10);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    int peers[6];
    int count = 0;
    for (int stride = 1; stride < side * side * side; stride *= side) {
        const int place = rank / stride % side;
        if (place > 0) {
            peers[count++] = rank - stride;
        }
        if (place < side - 1) {
            peers[count++] = rank + stride;
        }
    }
#ifdef SMPI_SHARED_MALLOC
    char *buffers = SMPI_SHARED_MALLOC(12L * bytes);
#else
    char *buffers = malloc(12L * bytes);
#endif
    for (long step = 0; step < steps; ++step) {
        usleep(1000);
        MPI_Request requests[12];
        for (int k = 0; k < count; ++k) {
            MPI_Irecv(buffers + (long)k * bytes, bytes, MPI_BYTE, peers[k], 0, MPI_COMM_WORLD, &requests[k]);
        }
        for (int k = 0; k < count; ++k) {
            MPI_Isend(buffers + (6L + k) * bytes, bytes, MPI_BYTE, peers[k], 0, MPI_COMM_WORLD, &requests[count + k]);
        }
        MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
    }
    if (rank == 0) {
        printf("%.9f\n", MPI_Wtime());
    }
    MPI_Finalize();
    return 0;
}
