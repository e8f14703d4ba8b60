// Six neighbours on a periodic square, two of them diagonal; p-1 shifts along each. As in NPB BT and SP.
#include <mpi.h>
static double out[4096], in[6][4096];
int main(int argc, char **argv) {
    int me, n, p = 1, to[6];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    while (p * p < n)
        p++;
    static const int way[6][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {-1, 1}, {1, -1}}; /* z runs along a diagonal */
    for (int k = 0; k < 6; k++)
        to[k] = (me % p + way[k][0] + p) % p + (me / p + way[k][1] + p) % p * p;
    for (int step = 0; step < 10; step++) {
        MPI_Request r[12];
        for (int k = 0; k < 6; k++)
            MPI_Irecv(in[k], 3600 * (p - 1) / n, MPI_DOUBLE, to[k], k ^ 1, MPI_COMM_WORLD, &r[k]);
        for (int k = 0; k < 6; k++)
            MPI_Isend(out, 3600 * (p - 1) / n, MPI_DOUBLE, to[k], k, MPI_COMM_WORLD, &r[6 + k]);
        MPI_Waitall(12, r, MPI_STATUSES_IGNORE);
        for (int k = 0; k < 6; k++) /* line solves: p-1 shifts forward and p-1 back, along each axis */
            for (int stage = 1; stage < p; stage++) {
                int count = (k % 2 ? 720 : 3600) / n;
                MPI_Isend(out, count, MPI_DOUBLE, to[k], 10 + k, MPI_COMM_WORLD, &r[0]);
                MPI_Irecv(in[0], count, MPI_DOUBLE, to[k ^ 1], 10 + k, MPI_COMM_WORLD, &r[1]);
                MPI_Wait(&r[0], MPI_STATUS_IGNORE);
                MPI_Wait(&r[1], MPI_STATUS_IGNORE);
            }
    }
    return MPI_Finalize();
}
