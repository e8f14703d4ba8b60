// A loop count that is the same in every run but the smallest. As in NPB LU.
#include <mpi.h>
static double out[4096], in[4096];
int main(int argc, char **argv) {
    int me, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    for (int step = 0; step < 20; step++) {
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        if (n > 4 || step < 2) /* the smallest run needs fewer exchanges */
            MPI_Sendrecv(out, 4096, MPI_DOUBLE, (me + 1) % n, 0, in, 4096, MPI_DOUBLE, (me + n - 1) % n, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Bcast(out, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
