// Usage: cheap_calls STEPS fixed|random
// One rank's loop of the cheapest calls: 4 Irecv, 4 Send, Waitall, Allreduce. Prints nanoseconds per call.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    static double out[64], in[4][64];
    MPI_Request requests[4];
    MPI_Init(&argc, &argv);
    const long steps = strtol(argv[1], NULL, 10);
    const int varies = strcmp(argv[2], "random") == 0;
    unsigned long random = 1;

    const double start = MPI_Wtime();
    for (long step = 0; step < steps; ++step) {
        for (int i = 0; i < 4; ++i) {
            MPI_Irecv(in[i], varies ? 64 : 8, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, &requests[i]);
        }
        for (int i = 0; i < 4; ++i) {
            random = random * 6364136223846793005UL + 1442695040888963407UL;
            MPI_Send(out, varies ? (int)(random >> 58U) + 1 : 8, MPI_DOUBLE, 0, i, MPI_COMM_WORLD);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    printf("ns_per_call %f\n", (MPI_Wtime() - start) * 1e8 / (double)steps);
    return MPI_Finalize();
}
