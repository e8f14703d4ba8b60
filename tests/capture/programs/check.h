// What the harness's programs share. test_call_families.py explains their comments.
#pragma once

#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition);                                   \
            MPI_Abort(WORLD, 1);                                                                                       \
        }                                                                                                              \
    } while (0)

static int rank, ranks, left, right;
static double out[4096], in[4096];

static inline void find_place(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;
    for (int i = 0; i < 4096; ++i) {
        out[i] = rank + 1;
        in[i] = 0;
    }
}

static inline void begin(void) {
    MPI_Init(NULL, NULL); // NOLINT(modernize-use-nullptr): this is C too
    find_place();
}
