// Usage: irregular STEPS
// One rank's messages to itself, with nothing for the recorder to predict. It prints what a trace must add up to.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { many = 9000 };

int main(int argc, char **argv) {
    static char out[1024], in[1024], bytes[many];
    static MPI_Request requests[many];
    MPI_Request lifelong;
    MPI_Init(&argc, &argv);
    const double start = MPI_Wtime();
    MPI_Irecv(in + 1000, 24, MPI_CHAR, MPI_ANY_SOURCE, 30000, MPI_COMM_WORLD, &lifelong);

    unsigned long random = 1, digest = 0;
    for (long step = 0, steps = strtol(argv[1], NULL, 10); step < steps; ++step) {
        random = random * 6364136223846793005UL + 1442695040888963407UL;
        const int size = (int)(random >> 33U) % 1000, tag = (int)(random >> 48U) % 30000;
        MPI_Irecv(in, 1000, MPI_CHAR, 0, tag, MPI_COMM_WORLD, &requests[0]);
        MPI_Send(out, size, MPI_CHAR, 0, tag, MPI_COMM_WORLD);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        digest = (digest * 31 + size * 30000UL + tag) % 1000000007;
    }
    // More distinct calls than the writer keeps patterns for.
    for (int i = 0; i < many; ++i) {
        MPI_Irecv(&bytes[i], 1, MPI_CHAR, MPI_ANY_SOURCE, 30001, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < many; ++i) {
        MPI_Send(out, i % 2, MPI_CHAR, 0, 30001, MPI_COMM_WORLD);
    }
    MPI_Waitall(many, requests, MPI_STATUSES_IGNORE);
    MPI_Send(out, 7, MPI_CHAR, 0, 30000, MPI_COMM_WORLD);
    MPI_Wait(&lifelong, MPI_STATUS_IGNORE);
    const double seconds = MPI_Wtime() - start;
    MPI_Finalize();

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"digest\": %lu, \"seconds\": %.9f, \"peak_kib\": %ld}\n", digest, seconds, usage.ru_maxrss);
    return 0;
}
