// Six-face halo; the code's own factoring rule decides which axis gets the extra ranks. As in HPCG.
#include <mpi.h>
static double out[256], in[256];
int main(int argc, char **argv) {
    int me, n, g[3] = {1, 1, 1};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    for (int rest = n, prime = 2, a = 0; rest > 1; prime++) /* deals out the prime factors, smallest first */
        for (; rest % prime == 0; rest /= prime)
            g[a++ % 3] *= prime;
    for (int step = 0; step < 20; step++) {
        for (int a = 0, stride = 1; a < 3; stride *= g[a++]) {
            int at = me / stride % g[a], low = at ? me - stride : MPI_PROC_NULL,
                high = at < g[a] - 1 ? me + stride : MPI_PROC_NULL;
            MPI_Sendrecv(out, 256, MPI_DOUBLE, low, 0, in, 256, MPI_DOUBLE, high, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Sendrecv(out, 256, MPI_DOUBLE, high, 0, in, 256, MPI_DOUBLE, low, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
