// One rank works 40 ms a step and the others 2 ms; the busy rank changes every 10 steps. Work is a sleep, so that it
// needs no free cores.
#include <mpi.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int me, n, x = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    for (int step = 0; step < 80; step++) {
        usleep(step / 10 % n == me ? 40000 : 2000);
        MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
