// On 2 ranks. MPI_Comm_create_group is collective over its group, not over the parent, so ranks may order it
// differently against an MPI_Comm_idup of the parent.
#include <mpi.h>
int main(int argc, char **argv) {
    int me, x = 1;
    MPI_Group all;
    MPI_Comm made, copy;
    MPI_Request r;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    if (me == 0)
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &r);
    MPI_Comm_create_group(MPI_COMM_WORLD, all, 7, &made);
    if (me != 0)
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    for (int i = 0; i < 1000; i++)
        MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_MAX, copy);
    MPI_Finalize();
}
