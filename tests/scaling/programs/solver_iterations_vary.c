// Several solves a step, whose iteration counts vary by step and by rank count; one halo throughout. As in OpenFOAM.
#include <mpi.h>
#define FN __attribute__((noinline)) static void
static double out[64], in[4][64];
static int me, n, g[2];
FN halo(int count) {
    int x = me % g[0], y = me / g[0], m = 0;
    int next[4] = {y ? me - g[0] : -1, x ? me - 1 : -1, x < g[0] - 1 ? me + 1 : -1, y < g[1] - 1 ? me + g[0] : -1};
    MPI_Request r[8];
    for (int k = 0; k < 4; k++) {
        if (next[k] < 0)
            continue;
        MPI_Irecv(in[k], count, MPI_DOUBLE, next[k], 0, MPI_COMM_WORLD, &r[m++]);
        MPI_Isend(out, count, MPI_DOUBLE, next[k], 0, MPI_COMM_WORLD, &r[m++]);
    }
    MPI_Waitall(m, r, MPI_STATUSES_IGNORE);
}
FN sum(void) {
    MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    out[0] = 0;
}
static int iterations(int typical) { /* converges a little differently at each step and rank count */
    static unsigned state;
    state = state * 1103515245u + 12345u * n;
    return typical + (state >> 16) % (typical / 2);
}
FN smooth(void) {
    for (int k = iterations(6); k; k--) {
        halo(12);
        halo(12);
        sum();
    }
}
FN cg(int typical) {
    halo(12);
    sum();
    sum();
    for (int k = iterations(typical); k; k--) {
        sum();
        halo(12);
        sum();
        sum();
    }
}
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 2, g);
    for (int step = 0; step < 6; step++) {
        sum(), halo(36), smooth(), smooth(), halo(36);
        for (int corrector = 0; corrector < 2; corrector++)
            halo(36), cg(corrector ? 70 : 20), halo(12), sum(), halo(36);
        if (me == 0 && step % 3 == 2)
            for (int q = 1; q < n; q++)
                MPI_Recv(in[0], 1, MPI_DOUBLE, q, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (me != 0 && step % 3 == 2)
            MPI_Send(out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
