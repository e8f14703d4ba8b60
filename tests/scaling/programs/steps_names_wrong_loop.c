// A warm-up solve of 1 step, then a timed solve of 10. As in NPB LU, CloverLeaf.
#include <mpi.h>
#define FN __attribute__((noinline)) static void
#define W MPI_COMM_WORLD
static double out[12000], in[12000];
static int me, g[2];
static int peer(int axis, int way) {
    int to = (axis ? me / g[0] : me % g[0]) + way;
    return to < 0 || to >= g[axis] ? -1 : me + way * (axis ? g[0] : 1);
}
#define SHIFT(axis, way)                                                                                               \
    {                                                                                                                  \
        MPI_Request r;                                                                                                 \
        int from = peer(axis, -(way)), to = peer(axis, way), n = 23040 / g[1 - (axis)];                                \
        if (from >= 0)                                                                                                 \
            MPI_Irecv(in, n, MPI_DOUBLE, from, 2 * (axis) + ((way) > 0), W, &r);                                       \
        if (to >= 0)                                                                                                   \
            MPI_Send(out, n, MPI_DOUBLE, to, 2 * (axis) + ((way) > 0), W);                                             \
        if (from >= 0)                                                                                                 \
            MPI_Wait(&r, MPI_STATUS_IGNORE);                                                                           \
    }
FN halo(void){SHIFT(0, 1) SHIFT(0, -1) SHIFT(1, 1) SHIFT(1, -1)}
#define GET(axis, way)                                                                                                 \
    if (peer(axis, -(way)) >= 0)                                                                                       \
        MPI_Recv(in, 240 / g[1 - (axis)], MPI_DOUBLE, peer(axis, -(way)), 9, W, MPI_STATUS_IGNORE);
#define PUT(axis, way)                                                                                                 \
    if (peer(axis, way) >= 0)                                                                                          \
        MPI_Send(out, 240 / g[1 - (axis)], MPI_DOUBLE, peer(axis, way), 9, W);
FN sweeps(void) {
    for (int k = 0; k < 46; k++) {
        GET(0, 1) GET(1, 1) PUT(0, 1) PUT(1, 1)
    }
    for (int k = 0; k < 46; k++) {
        GET(0, -1) GET(1, -1) PUT(0, -1) PUT(1, -1)
    }
}
FN norm(void) {
    MPI_Allreduce(out, in, 5, MPI_DOUBLE, MPI_SUM, W);
    out[0] = 0;
}
FN residual(void) {
    halo();
    out[0] = 0;
}
FN solve(int steps) {
    residual();
    norm();
    MPI_Barrier(W);
    for (int step = 1; step <= steps; step++) {
        sweeps();
        residual();
        if (step == 10)
            norm();
    }
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_MAX, W);
    out[0] = 0;
}
int main(int argc, char **argv) {
    int n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(W, &me);
    MPI_Comm_size(W, &n);
    MPI_Dims_create(n, 2, g);
    residual();
    solve(1); /* untimed warm-up */
    solve(10);
    norm();
    return MPI_Finalize();
}
