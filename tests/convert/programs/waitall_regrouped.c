// Posts many receives, then Waitall on 1 to 3 at a time, newest first.
#include <mpi.h>
enum { MOST = 400 };
static double out[8], in[MOST][8];
static unsigned state = 1;
static int draw(int n) { return (state = state * 1103515245u + 12345u) / 65536 % n; } /* the same on all ranks */
int main(int argc, char **argv) {
    int me, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &n);
    for (int step = 0; step < 30; step++) {
        MPI_Request r[MOST];
        int count = 100 + draw(MOST - 100), waited = 0;
        for (int k = 0; k < count; k++)
            MPI_Irecv(in[k], 8, MPI_DOUBLE, (me + n - 1) % n, 0, MPI_COMM_WORLD, &r[k]);
        for (int k = 0; k < count; k++)
            MPI_Send(out, 8, MPI_DOUBLE, (me + 1) % n, 0, MPI_COMM_WORLD);
        while (waited < count) { /* a few at a time, newest first */
            int some = 1 + draw(3);
            if (some > count - waited)
                some = count - waited;
            MPI_Waitall(some, r + count - waited - some, MPI_STATUSES_IGNORE);
            waited += some;
        }
        MPI_Allreduce(out, in[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
