// A window of 8 receives in flight. Each step retires one at random, as MPI_Waitany does, and posts a new one.
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    static int in[8], out;
    MPI_Request r[8];
    MPI_Init(&argc, &argv);
    srand(1);
    for (int step = 0; step < 10; step++) {
        for (int k = 0; k < 8; k++) {
            MPI_Irecv(in + k, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, r + k);
            MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
        for (int j = 100 + rand() % 100; j > 0; j--) {
            int k = rand() % 8;
            MPI_Wait(r + k, MPI_STATUS_IGNORE);
            MPI_Irecv(in + k, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, r + k);
            MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
        MPI_Waitall(8, r, MPI_STATUSES_IGNORE);
    }
    MPI_Finalize();
}
