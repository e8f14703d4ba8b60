// Each level has its own data-dependent neighbours and sizes. As in AMG, miniAMR.
#include <mpi.h>
static double out[512], in[64][512];
static unsigned mix(unsigned a, unsigned b, unsigned level) { /* the same for both ends of a link */
    unsigned h = (a + b) * 2654435761u ^ a * b * 40503u ^ level * 97531u;
    return (h ^ h >> 13) * 2246822519u >> 16;
}
int main(int argc, char **argv) {
    int me, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    for (int cycle = 0; cycle < 10; cycle++) {
        for (int level = 0; level < 4; level++) { /* each level has its own neighbours and sizes */
            MPI_Request r[128];
            int m = 0;
            for (int q = 0; q < n; q++)
                if (q != me && mix(me, q, level) % n < 5)
                    MPI_Irecv(in[q], 512, MPI_DOUBLE, q, 0, MPI_COMM_WORLD, &r[m++]);
            for (int q = 0; q < n; q++)
                if (q != me && mix(me, q, level) % n < 5)
                    MPI_Isend(out, 1 + mix(me, q, 9) % (256 >> level), MPI_DOUBLE, q, 0, MPI_COMM_WORLD, &r[m++]);
            MPI_Waitall(m, r, MPI_STATUSES_IGNORE);
        }
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
