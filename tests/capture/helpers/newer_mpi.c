// A library that passes for the MPI itself, in a version that has MPI 4.1's calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int PMPI_Comm_rank(MPI_Comm comm, int *rank) {
    return ((int (*)(MPI_Comm, int *))dlsym(RTLD_NEXT, "PMPI_Comm_rank"))(comm, rank);
}

int PMPI_Buffer_flush(void) { return MPI_SUCCESS; }
