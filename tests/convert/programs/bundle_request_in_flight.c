// Request slots are refilled in a data-dependent order inside nested loops of varying length. As in SNAP, AMG.
#include <mpi.h>
static double out[8], in[64][8];
static unsigned state = 1;
static int draw(int n) { return (state = state * 1103515245u + 12345u) / 65536 % n; } /* the same on all ranks */
int main(int argc, char **argv) {
    int me, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    MPI_Request r[8];
    for (int k = 0; k < 8; k++)
        r[k] = MPI_REQUEST_NULL;
    for (int step = 0; step < 24; step++) {
        for (int turn = 40 + draw(40); turn; turn--) { /* eight slots, refilled in an order that follows the data */
            for (int k = 1 + draw(3); k; k--) {
                int slot = draw(8);
                if (r[slot] != MPI_REQUEST_NULL)
                    MPI_Wait(&r[slot], MPI_STATUS_IGNORE);
                MPI_Irecv(in[slot], 8, MPI_DOUBLE, (me + n - 1) % n, 0, MPI_COMM_WORLD, &r[slot]);
                MPI_Send(out, 8, MPI_DOUBLE, (me + 1) % n, 0, MPI_COMM_WORLD);
            }
            MPI_Barrier(MPI_COMM_WORLD);
        }
        MPI_Waitall(8, r, MPI_STATUSES_IGNORE);
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
