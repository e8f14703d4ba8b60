// Preloaded into a program: each rank appends its seconds from MPI_Init to MPI_Finalize to the file $STOPWATCH.
// Open MPI's Fortran bindings call the PMPI names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static double start;

static int started(int status) {
    start = PMPI_Wtime();
    return status;
}

int PMPI_Init(int *argc, char ***argv) { return started(NEXT(PMPI_Init)(argc, argv)); }

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    return started(NEXT(PMPI_Init_thread)(argc, argv, required, provided));
}

int PMPI_Finalize(void) {
    const double seconds = PMPI_Wtime() - start;
    FILE *file = fopen(getenv("STOPWATCH"), "a");
    if (file != NULL) {
        fprintf(file, "%.9f\n", seconds);
        fclose(file);
    }
    return NEXT(PMPI_Finalize)();
}

int MPI_Init(int *argc, char ***argv) __attribute__((alias("PMPI_Init")));
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) __attribute__((alias("PMPI_Init_thread")));
int MPI_Finalize(void) __attribute__((alias("PMPI_Finalize")));
