// A regular 26-neighbour halo with ranks numbered by recursive bisection. As in miniFE.
#include <mpi.h>
#include <stdlib.h>
static int box[64][3], numbered;
static void bisect(const int *low, const int *size) { /* numbers the cells of the rank grid by recursive bisection */
    int a = size[1] > size[0], l[3] = {low[0], low[1], low[2]}, s[3] = {size[0], size[1], size[2]};
    if (size[2] > size[a])
        a = 2;
    if (size[a] == 1) {
        for (a = 0; a < 3; a++)
            box[numbered][a] = low[a];
        numbered++;
        return;
    }
    s[a] = size[a] / 2;
    bisect(l, s);
    l[a] += s[a], s[a] = size[a] - s[a];
    bisect(l, s);
}
static double out[144], in[26][144];
int main(int argc, char **argv) {
    int me, n, g[3] = {0, 0, 0}, zero[3] = {0, 0, 0}, peer[26], count[26], m = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 3, g);
    bisect(zero, g);
    for (int q = 0; q < n; q++) {
        int c = q != me;
        for (int a = 0; a < 3; a++) {
            int d = abs(box[q][a] - box[me][a]);
            c *= d > 1 ? 0 : d ? 1 : 12;
        }
        if (c)
            peer[m] = q, count[m++] = c;
    }
    for (int step = 0; step < 30; step++) {
        MPI_Request r[26];
        for (int k = 0; k < m; k++)
            MPI_Irecv(in[k], count[k], MPI_DOUBLE, peer[k], 0, MPI_COMM_WORLD, &r[k]);
        for (int k = 0; k < m; k++)
            MPI_Send(out, count[k], MPI_DOUBLE, peer[k], 0, MPI_COMM_WORLD);
        for (int k = 0; k < m; k++)
            MPI_Wait(&r[k], MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
