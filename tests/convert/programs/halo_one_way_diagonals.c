// Receives from the 13 higher neighbours of 26, and sends to the 13 lower. As in LULESH.
#include <mpi.h>
#include <stdlib.h>
static double out[216], in[26][216];
static int me, p;
static int peer(const int *d, int sign) {
    int x = me % p + sign * d[0], y = me / p % p + sign * d[1], z = me / p / p + sign * d[2];
    return x < 0 || y < 0 || z < 0 || x >= p || y >= p || z >= p ? -1 : x + p * (y + p * z);
}
static int doubles(const int *d) {
    int k = abs(d[0]) + abs(d[1]) + abs(d[2]);
    return k == 1 ? 216 : k == 2 ? 36 : 6;
}
/* The 13 directions that lead to a higher rank: faces, edges, corners. */
static const int up[13][3] = {{0, 0, 1},  {0, 1, 0},  {1, 0, 0},   {1, 1, 0},  {0, 1, 1},  {1, 0, 1}, {-1, 1, 0},
                              {0, -1, 1}, {-1, 0, 1}, {-1, -1, 1}, {1, -1, 1}, {-1, 1, 1}, {1, 1, 1}};
int main(int argc, char **argv) {
    int n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    while (p * p * p < n)
        p++;
    for (int step = 0; step < 20; step++) {
        MPI_Request r[13], s[13];
        int nr = 0, ns = 0, q;
        for (int k = 0; k < 13; k++)
            if ((q = peer(up[k], 1)) >= 0)
                MPI_Irecv(in[k], doubles(up[k]), MPI_DOUBLE, q, 2, MPI_COMM_WORLD, &r[nr++]);
        for (int k = 0; k < 13; k++)
            if ((q = peer(up[k], -1)) >= 0)
                MPI_Isend(out, doubles(up[k]), MPI_DOUBLE, q, 2, MPI_COMM_WORLD, &s[ns++]);
        MPI_Waitall(ns, s, MPI_STATUSES_IGNORE);
        for (int k = 0; k < nr; k++)
            MPI_Wait(&r[k], MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
