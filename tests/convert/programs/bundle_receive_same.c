// The plainest halo: Irecv from each neighbour, Isend to each in the same order, Waitall. As in LULESH, TeaLeaf,
// CloverLeaf, HPCG, miniAMR, NPB CG and MG, OpenFOAM.
#include <mpi.h>
static double out[256], in[4][256];
int main(int argc, char **argv) {
    int me, n, g[2] = {0, 0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 2, g);
    int x = me % g[0], y = me / g[0];
    int next[4] = {x ? me - 1 : -1, x < g[0] - 1 ? me + 1 : -1, y ? me - g[0] : -1, y < g[1] - 1 ? me + g[0] : -1};
    for (int step = 0; step < 20; step++) {
        MPI_Request r[8];
        int m = 0;
        for (int k = 0; k < 4; k++)
            if (next[k] >= 0)
                MPI_Irecv(in[k], 256, MPI_DOUBLE, next[k], 0, MPI_COMM_WORLD, &r[m++]);
        for (int k = 0; k < 4; k++)
            if (next[k] >= 0)
                MPI_Isend(out, 256, MPI_DOUBLE, next[k], 0, MPI_COMM_WORLD, &r[m++]);
        MPI_Waitall(m, r, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
