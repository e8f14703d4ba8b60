/* What the five programs share. Each takes the cells along one side of its domain, and a number of steps. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int rank, ranks, cells, steps;
} Run;

static inline Run start(int argc, char **argv) {
    Run run;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &run.ranks);
    if (argc != 3) {
        fprintf(stderr, "usage: %s CELLS STEPS\n", argv[0]);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    run.cells = atoi(argv[1]);
    run.steps = atoi(argv[2]);
    return run;
}

/* The cells of one of `parts` pieces. The first pieces take the remainder. */
static inline int piece(int cells, int parts, int index) { return cells / parts + (index < cells % parts); }

static inline double *doubles(long count) { return calloc(count + 1, sizeof(double)); }

static inline int finish(Run run, double result) {
    if (run.rank == 0) {
        printf("%.6g\n", result);
    }
    return MPI_Finalize();
}
