// log2(cols) xor exchanges along a row, then a swap with the transposed rank. As in NPB CG.
#include <mpi.h>
static double out[4096], in[4096];
static void swap(int peer, int count) {
    MPI_Request r;
    MPI_Irecv(in, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &r);
    MPI_Send(out, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
int main(int argc, char **argv) {
    int me, n, rows = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    while (4 * rows * rows <= n)
        rows *= 2;
    int cols = n / rows, wide = cols / rows, cell = me / wide;
    int mirror = (cell % rows * rows + cell / rows) * wide + me % wide; /* (row, col) -> (col, row) */
    for (int step = 0; step < 50; step++) {
        for (int bit = 1; bit < cols; bit *= 2)
            swap(me ^ bit, 4096 / cols);
        if (argc == 1)
            swap(mirror, 4096 / cols);
        for (int bit = cols / 2; bit; bit /= 2)
            swap(me ^ bit, 1);
    }
    return MPI_Finalize();
}
