// As a program, it puts its ranks in many orders, and sends a message round each. As a preloaded tool, it ends the
// program if any rank is looked for among all those of the job, which Open MPI does one by one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

#ifdef TOOL
int PMPI_Group_translate_ranks(MPI_Group from, int count, const int *ranks, MPI_Group to, int *found) {
    int size = 0;
    MPI_Group_size(to, &size);
    if (size > 16) {
        abort();
    }
    return ((int (*)(MPI_Group, int, const int *, MPI_Group, int *))dlsym(RTLD_NEXT, "PMPI_Group_translate_ranks"))(
        from, count, ranks, to, found);
}
#else
int main(void) {
    int rank = 0, ranks = 0, place = 0;
    MPI_Comm made, other;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int stride = 5; stride <= 7; stride += 2) {
        MPI_Comm_split(MPI_COMM_WORLD, 0, rank * stride % ranks, &made);
        MPI_Comm_rank(made, &place);
        MPI_Sendrecv_replace(&stride, 1, MPI_INT, (place + 1) % ranks, 0, MPI_ANY_SOURCE, 0, made, MPI_STATUS_IGNORE);
        MPI_Comm_free(&made);
    }
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &made);
    MPI_Intercomm_create(made, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &other);
    MPI_Sendrecv_replace(&place, 1, MPI_INT, rank / 2, 0, rank / 2, 0, other, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
#endif
