// Posts x, Testall, posts y, Waitall for x only if the test failed, Waitall for y. As in TeaLeaf.
#include <mpi.h>
static double out[24], in[4][24];
int main(int argc, char **argv) {
    int me, n, g[2] = {0, 0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 2, g);
    int x = me % g[0], y = me / g[0];
    int next[4] = {x ? me - 1 : -1, x < g[0] - 1 ? me + 1 : -1, y ? me - g[0] : -1, y < g[1] - 1 ? me + g[0] : -1};
    for (int step = 0; step < 100; step++) {
        MPI_Request r[2][4];
        int count[2] = {0, 0}, done = 0;
        for (int axis = 0; axis < 2; axis++) {
            for (int k = 2 * axis; k < 2 * axis + 2; k++) {
                if (next[k] < 0)
                    continue;
                MPI_Isend(out, 24, MPI_DOUBLE, next[k], k, MPI_COMM_WORLD, &r[axis][count[axis]++]);
                MPI_Irecv(in[k], 24, MPI_DOUBLE, next[k], k ^ 1, MPI_COMM_WORLD, &r[axis][count[axis]++]);
            }
            if (axis == 0)
                MPI_Testall(count[0], r[0], &done, MPI_STATUSES_IGNORE);
        }
        if (!done)
            MPI_Waitall(count[0], r[0], MPI_STATUSES_IGNORE);
        MPI_Waitall(count[1], r[1], MPI_STATUSES_IGNORE);
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
