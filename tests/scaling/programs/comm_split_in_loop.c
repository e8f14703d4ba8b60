// Rank 0 owns one communicator more than the rest; then all split in a loop. As in Quantum ESPRESSO.
#include <mpi.h>
static double out[1024], in[1024];
int main(int argc, char **argv) {
    int me;
    MPI_Comm alone, all;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_split(MPI_COMM_WORLD, me ? MPI_UNDEFINED : 0, 0, &alone); /* rank 0 now has one communicator more */
    for (int grid = 0; grid < 4; grid++) { /* each FFT grid makes its own pair of communicators */
        MPI_Comm_split(MPI_COMM_WORLD, me, 0, &alone);
        MPI_Comm_split(MPI_COMM_WORLD, 0, me, &all);
        MPI_Allreduce(out, in, 3, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    for (int k = 0; k < 10; k++)
        MPI_Alltoall(out, 16, MPI_DOUBLE, in, 16, MPI_DOUBLE, all);
    return MPI_Finalize();
}
