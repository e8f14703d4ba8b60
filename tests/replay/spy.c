/* Preloaded into the replay as an outside witness.
 *   SPY_LOG=PREFIX          writes each call's name to PREFIX.RANK, with a send's size and extent
 *   SPY_RANKS_PER_HOST=N    pretends that the ranks are on several hosts
 *   SPY_CORRUPT=1           flips a bit in the result of every allgather
 *
 * It serves any MPI by leaving out mpi.h: every argument is an integer or a pointer, and is passed on as a word. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l, long m
#define PASS_ON(name) ((int (*)(WORDS))dlsym(RTLD_NEXT, "PMPI_" #name))(a, b, c, d, e, f, g, h, i, j, k, l, m)

static long setting(const char *name) {
    const char *value = getenv(name);
    return value != NULL ? strtol(value, NULL, 10) : 0;
}

static long rank(void) { return setting("OMPI_COMM_WORLD_RANK") + setting("PMI_RANK"); }

static void note(const char *text) {
    static FILE *log;
    if (log == NULL && getenv("SPY_LOG") != NULL) {
        char path[4096];
        snprintf(path, sizeof path, "%s.%ld", getenv("SPY_LOG"), rank());
        log = fopen(path, "w");
    }
    if (log != NULL) {
        fprintf(log, "%s\n", text);
    }
}

#define SPY(name)                                                                                                      \
    int MPI_##name(WORDS) {                                                                                            \
        note(#name);                                                                                                   \
        return PASS_ON(name);                                                                                          \
    }

// clang-format off
SPY(Ssend) SPY(Rsend) SPY(Issend) SPY(Irsend) SPY(Sendrecv) SPY(Sendrecv_replace) SPY(Isendrecv)
SPY(Send_init) SPY(Ssend_init) SPY(Recv_init) SPY(Psend_init) SPY(Precv_init) SPY(Pready) SPY(Start)
SPY(Probe) SPY(Iprobe) SPY(Mprobe) SPY(Improbe) SPY(Mrecv) SPY(Imrecv) SPY(Cancel) SPY(Test) SPY(Testall)
SPY(Allreduce_init) SPY(Iallreduce) SPY(Ialltoallw) SPY(Exscan) SPY(Ineighbor_alltoallv) SPY(Op_create)
SPY(Comm_idup) SPY(Comm_create_group) SPY(Intercomm_create) SPY(Intercomm_merge) SPY(Dist_graph_create_adjacent)
SPY(Put) SPY(Rput) SPY(Get) SPY(Rget) SPY(Accumulate) SPY(Raccumulate) SPY(Get_accumulate) SPY(Rget_accumulate)
SPY(Fetch_and_op) SPY(Win_lock) SPY(Win_lock_all) SPY(Win_flush) SPY(Win_flush_local_all) SPY(Win_post) SPY(Win_wait)
    // clang-format on

    int MPI_Send(WORDS) {
    long size = 0;
    long lower = 0;
    long extent = 0;
    ((int (*)(long, long *))dlsym(RTLD_NEXT, "PMPI_Type_size_x"))(c, &size);
    ((int (*)(long, long *, long *))dlsym(RTLD_NEXT, "PMPI_Type_get_extent"))(c, &lower, &extent);
    char text[100];
    snprintf(text, sizeof text, "Send %ld in %ld", size * (int)b, extent * (int)b);
    note(text);
    return PASS_ON(Send);
}

int MPI_Allgather(WORDS) {
    const int status = PASS_ON(Allgather);
    if (setting("SPY_CORRUPT") != 0) {
        ((char *)d)[1] ^= 1;
    }
    return status;
}

int MPI_Get_processor_name(char *name, int *length) {
    const long per_host = setting("SPY_RANKS_PER_HOST");
    *length = sprintf(name, "host%ld", per_host > 0 ? rank() / per_host : 0);
    return 0;
}
