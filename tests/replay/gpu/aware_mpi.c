/* Preloaded, it lets any MPI take the stand-in GPUs' device memory, which would otherwise fault.
 *   AWARE_LOG=PREFIX   writes each call that has a GPU's buffer to PREFIX.RANK, with each such buffer's place among
 *                      the arguments and its kind: "Sendrecv 0:device 5:pinned"
 *
 * It leaves out mpi.h: every argument is an integer or a pointer, and is passed on as a word. It also has the PMPI_
 * names, and so works beneath the recorder. */
#define _GNU_SOURCE
#include "devices.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m

/* `buffers` has a bit for each argument that is one. */
static void note(const char *name, const word *words, unsigned buffers) {
    static const char *const kinds[] = {"plain", "pinned", "device", "managed"};
    static FILE *log;
    const char *prefix = getenv("AWARE_LOG");
    if (log == NULL && prefix != NULL) {
        const char *rank = getenv("OMPI_COMM_WORLD_RANK") != NULL ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
        char path[4096];
        snprintf(path, sizeof path, "%s.%s", prefix, rank != NULL ? rank : "0");
        log = fopen(path, "w");
    }
    char line[100];
    int length = 0;
    for (unsigned place = 0; log != NULL && buffers >> place != 0; ++place) {
        const enum kind kind = kind_by_address(words[place]);
        if ((buffers >> place & 1U) != 0 && kind != PLAIN) {
            length += snprintf(line + length, sizeof line - length, " %u:%s", place, kinds[kind]);
        }
    }
    if (length > 0) {
        fprintf(log, "%s%s\n", name, line);
    }
}

static int pass_on(void *call, const char *name, word *w, unsigned buffers) {
    note(name, w, buffers);
    for (unsigned place = 0; buffers >> place != 0; ++place) {
        w[place] = (buffers >> place & 1U) != 0 ? reachable(w[place]) : w[place];
    }
    return ((int (*)(WORDS))call)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);
}

#define TAKES(name, first, second)                                                                                     \
    int PMPI_##name(WORDS) {                                                                                           \
        word words[] = {a, b, c, d, e, f, g, h, i, j, k, l, m};                                                        \
        return pass_on(dlsym(RTLD_NEXT, "PMPI_" #name), #name, words, 1U << (first) | 1U << (second));                 \
    }                                                                                                                  \
    int MPI_##name(WORDS) __attribute__((alias("PMPI_" #name)));
#define ONE(name) TAKES(name, 0, 0)
#define COLLECTIVE(name, nonblocking, second)                                                                          \
    TAKES(name, 0, second) TAKES(nonblocking, 0, second) TAKES(name##_init, 0, second)

// clang-format off
ONE(Send) ONE(Ssend) ONE(Rsend) ONE(Bsend) ONE(Isend) ONE(Issend) ONE(Irsend) ONE(Ibsend) ONE(Recv) ONE(Irecv)
ONE(Send_init) ONE(Ssend_init) ONE(Rsend_init) ONE(Bsend_init) ONE(Recv_init) ONE(Psend_init) ONE(Precv_init)
ONE(Mrecv) ONE(Imrecv) ONE(Sendrecv_replace) ONE(Isendrecv_replace) TAKES(Sendrecv, 0, 5) TAKES(Isendrecv, 0, 5)
COLLECTIVE(Bcast, Ibcast, 0) COLLECTIVE(Reduce, Ireduce, 1) COLLECTIVE(Allreduce, Iallreduce, 1)
COLLECTIVE(Scan, Iscan, 1) COLLECTIVE(Exscan, Iexscan, 1) COLLECTIVE(Reduce_scatter, Ireduce_scatter, 1)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, 1)
COLLECTIVE(Gather, Igather, 3) COLLECTIVE(Gatherv, Igatherv, 3) COLLECTIVE(Scatter, Iscatter, 3)
COLLECTIVE(Scatterv, Iscatterv, 4) COLLECTIVE(Allgather, Iallgather, 3) COLLECTIVE(Allgatherv, Iallgatherv, 3)
COLLECTIVE(Alltoall, Ialltoall, 3) COLLECTIVE(Alltoallv, Ialltoallv, 4) COLLECTIVE(Alltoallw, Ialltoallw, 4)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, 3) COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, 3)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, 3) COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, 4)
ONE(Win_create) ONE(Put) ONE(Rput) ONE(Get) ONE(Rget) ONE(Accumulate) ONE(Raccumulate)
TAKES(Get_accumulate, 0, 3) TAKES(Rget_accumulate, 0, 3) TAKES(Fetch_and_op, 0, 1)
    // clang-format on
