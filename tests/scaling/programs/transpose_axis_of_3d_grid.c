// Point-to-point transpose along the slowest axis of a 3-D MPI_Dims_create grid. As in SWFFT.
#include <mpi.h>
static char out[1 << 20], in[1 << 20];
int main(int argc, char **argv) {
    int me, n, g[3] = {0, 0, 0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 3, g);
    int line = g[0], stride = n / line, bytes = 5971968 / (n * line); /* the slowest axis of the 3-D grid */
    for (int step = 0; step < 10; step++) {
        for (int k = 0; k < line; k++) {
            MPI_Request r[2];
            MPI_Irecv(in, bytes, MPI_BYTE, me % stride + k * stride, 0, MPI_COMM_WORLD, &r[0]);
            MPI_Isend(out, bytes, MPI_BYTE, me % stride + k * stride, 0, MPI_COMM_WORLD, &r[1]);
            MPI_Wait(&r[0], MPI_STATUS_IGNORE);
            MPI_Wait(&r[1], MPI_STATUS_IGNORE);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
