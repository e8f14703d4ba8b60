// Periodic halo on each level; on coarse levels ranks drop out and the stride doubles. As in NPB MG.
#include <mpi.h>
static double out[1024], in[2][1024];
int main(int argc, char **argv) {
    int me, n, g[2] = {0, 0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Dims_create(n, 2, g);
    int at[2] = {me % g[0], me / g[0]}, stride[2] = {1, g[0]};
    for (int cycle = 0; cycle < 10; cycle++) {
        for (int cells = 32; cells >= 2; cells /= 2) { /* cells along one side of this level */
            int skip[2] = {g[0] > cells ? g[0] / cells : 1, g[1] > cells ? g[1] / cells : 1};
            if (at[0] % skip[0] || at[1] % skip[1])
                continue; /* this rank has no cell left */
            for (int a = 0; a < 2; a++) {
                MPI_Request r[2];
                int peer[2], count = 2 + cells * skip[1 - a] / g[1 - a];
                for (int s = 0; s < 2; s++) {
                    peer[s] = me + ((at[a] + (s ? g[a] - skip[a] : skip[a])) % g[a] - at[a]) * stride[a];
                    MPI_Irecv(in[s], count, MPI_DOUBLE, peer[s], s, MPI_COMM_WORLD, &r[s]);
                }
                for (int s = 0; s < 2; s++)
                    MPI_Send(out, count, MPI_DOUBLE, peer[s], !s, MPI_COMM_WORLD);
                for (int s = 0; s < 2; s++)
                    MPI_Wait(&r[s], MPI_STATUS_IGNORE);
            }
        }
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
