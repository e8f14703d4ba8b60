// A call in an inner loop depends on the outer loop's index in the small run only. As in AMG.
#include <mpi.h>
#define W MPI_COMM_WORLD
static double out[4096], in[4096];
int main(int argc, char **argv) {
    static const int rounds[6] = {7, 12, 5, 9, 15, 6};
    int me, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(W, &me);
    MPI_Comm_size(W, &n);
    for (int level = 0; level < 6; level++) {
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, W);
        MPI_Scan(out, in, 1, MPI_DOUBLE, MPI_SUM, W);
        MPI_Allgather(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, W);
        for (int k = 0; k < rounds[level]; k++) {
            MPI_Sendrecv(out, 4096, MPI_DOUBLE, (me + 1) % n, 0, in, 4096, MPI_DOUBLE, (me + n - 1) % n, 0, W,
                         MPI_STATUS_IGNORE);
            MPI_Barrier(W);
            if (n > 4 || level == 2)
                MPI_Bcast(out, 1, MPI_DOUBLE, 0, W); /* on few ranks, one level only */
            MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, W);
            MPI_Reduce(out, in, 1, MPI_INT, MPI_MAX, 0, W);
        }
        MPI_Alltoall(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, W);
    }
    return MPI_Finalize();
}
