// Slabs up to 8 ranks (two pulses when thin), then a 2-D grid. As in GROMACS.
#include <mpi.h>
static double out[4096], in[4096];
int main(int argc, char **argv) {
    int me, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    int g[2] = {n <= 8 ? n : 4, n <= 8 ? 1 : n / 4}, stride[2] = {1, g[0]}; /* slabs while they last */
    for (int step = 0; step < 30; step++) {
        for (int way = -1; way <= 1; way += 2) /* positions go down, forces come back */
            for (int k = 0; k < 2; k++) {
                int a = way < 0 ? k : 1 - k, at = me / stride[a] % g[a];
                int to = me + ((at + way + g[a]) % g[a] - at) * stride[a],
                    from = me + ((at - way + g[a]) % g[a] - at) * stride[a];
                for (int pulse = 0; g[a] > 1 && pulse < (g[a] + 3) / 4; pulse++) /* thin slabs need a second pulse */
                    MPI_Sendrecv(out, 4096 / g[1 - a] >> pulse, MPI_DOUBLE, to, 0, in, 4096, MPI_DOUBLE, from, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
