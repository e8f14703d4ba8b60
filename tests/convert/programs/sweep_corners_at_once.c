// Four corner sweeps run at once; Testsome picks which goes next. As in SNAP, default.
#include <mpi.h>
enum { BLOCKS = 8 };
static double out[64], in[8][64];
static int me, g[2];
static int peer(int corner, int axis, int sign) {
    int step = sign * (corner >> axis & 1 ? 1 : -1), to = (axis ? me / g[0] : me % g[0]) + step;
    return to < 0 || to >= g[axis] ? MPI_PROC_NULL : me + step * (axis ? g[0] : 1);
}
static void post(int c, MPI_Request *r) {
    for (int a = 0; a < 2; a++)
        MPI_Irecv(in[2 * c + a], 64, MPI_DOUBLE, peer(c, a, -1), c, MPI_COMM_WORLD, &r[2 * c + a]);
}
int main(int argc, char **argv) {
    int n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 2, g);
    for (int step = 0; step < 10; step++) {
        MPI_Request r[8], s[4 * BLOCKS * 2];
        int done[4] = {0}, sent = 0, which[8], count;
        for (int c = 0; c < 4; c++)
            post(c, r);
        while (sent < 4 * BLOCKS * 2) {
            MPI_Testsome(8, r, &count, which, MPI_STATUSES_IGNORE);
            for (int c = 0; c < 4; c++) {
                if (done[c] == BLOCKS || r[2 * c] != MPI_REQUEST_NULL || r[2 * c + 1] != MPI_REQUEST_NULL)
                    continue;
                for (int a = 0; a < 2; a++)
                    MPI_Isend(out, 64, MPI_DOUBLE, peer(c, a, 1), c, MPI_COMM_WORLD, &s[sent++]);
                if (++done[c] < BLOCKS)
                    post(c, r);
                break;
            }
        }
        MPI_Waitall(sent, s, MPI_STATUSES_IGNORE);
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
