// Halo with a routine for each side, reductions every 10 steps, and rank 0's log write every 15. Any argument turns the
// log off. As in CloverLeaf.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>
static double out[512], in[2][512];
#define SIDE(name, k)                                                                                                  \
    __attribute__((noinline)) static void name(int to, int n, MPI_Request *r) {                                        \
        MPI_Isend(out, n, MPI_DOUBLE, to, k, MPI_COMM_WORLD, r);                                                       \
        MPI_Irecv(in[(k)&1], n, MPI_DOUBLE, to, (k) ^ 1, MPI_COMM_WORLD, r + 1);                                       \
    }
SIDE(west, 0) SIDE(east, 1) SIDE(south, 2) SIDE(north, 3) static int me, g[2];
__attribute__((noinline)) static void halo(int n) {
    MPI_Request r[4];
    int x = me % g[0], y = me / g[0], c = 0;
    if (x)
        west(me - 1, n, r + c), c += 2;
    if (x < g[0] - 1)
        east(me + 1, n, r + c), c += 2;
    MPI_Waitall(c, r, MPI_STATUSES_IGNORE), c = 0;
    if (y)
        south(me - g[0], n, r + c), c += 2;
    if (y < g[1] - 1)
        north(me + g[0], n, r + c), c += 2;
    MPI_Waitall(c, r, MPI_STATUSES_IGNORE);
}
__attribute__((noinline)) static void timestep(void) {
    halo(145);
    halo(29);
    MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
}
int main(int argc, char **argv) {
    int n, quiet = argc > 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 2, g);
    int log = me || quiet ? -1 : open("log.txt", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (int step = 1; step <= 20; step++) {
        timestep();
        for (int stage = 0; stage < 2; stage++) {
            MPI_Allreduce(out, in[0], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
            for (int k = 0; k <= 2 * stage; k++)
                halo(300);
        }
        if (log >= 0 && step % 15 == 2 && write(log, out, 4096) < 0)
            return 1; /* a log buffer fills */
        if (step % 10 == 0)
            for (int k = 0; k < 5; k++)
                MPI_Reduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    }
    if (log >= 0)
        close(log);
    return MPI_Finalize();
}
