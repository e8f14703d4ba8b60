// Periodic Sendrecv halo whose depth is one link cell, side/floor(side/cutoff): a step function of the grid. As in
// CoMD, strong scaling.
#include <mpi.h>
static char out[1 << 20], in[1 << 20];
int main(int argc, char **argv) {
    int n, g[3] = {0, 0, 0}, periodic[3] = {1, 1, 1};
    MPI_Comm cart;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 3, g);
    MPI_Cart_create(MPI_COMM_WORLD, 3, g, periodic, 0, &cart);
    double side[3], cell[3]; /* a fixed box, cut into link cells no thinner than the cutoff */
    for (int a = 0; a < 3; a++)
        side[a] = 57.84 / g[a], cell[a] = side[a] / (int)(side[a] / 5.7875);
    for (int step = 0; step < 10; step++) {
        for (int a = 0; a < 3; a++) {
            double volume = cell[a]; /* one layer of cells, with the ghosts that earlier axes brought */
            for (int b = 0; b < 3; b++)
                if (b != a)
                    volume *= side[b] + (b < a ? 2 * cell[b] : 0);
            int bytes = 56 * (int)(volume * 0.0847), low, high;
            MPI_Cart_shift(cart, a, 1, &low, &high);
            MPI_Sendrecv(out, bytes, MPI_BYTE, low, 0, in, bytes, MPI_BYTE, high, 0, cart, MPI_STATUS_IGNORE);
            MPI_Sendrecv(out, bytes, MPI_BYTE, high, 0, in, bytes, MPI_BYTE, low, 0, cart, MPI_STATUS_IGNORE);
        }
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, cart);
    }
    return MPI_Finalize();
}
