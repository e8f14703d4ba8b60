// Four users of storage, named by the argument: synchronous, direct, metadata and loader. Prints the seconds taken.
#define _GNU_SOURCE
#include "../io/expect.h"

#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { call_bytes = 1 << 16, workers = 4, batch = 8, samples = 1024, sample_bytes = 1 << 17 };
static char *data;

static void compute(double seconds) {
    for (const double start = MPI_Wtime(); MPI_Wtime() - start < seconds;) {
    }
}

static void synchronous(void) {
    const int fd = open("output", O_WRONLY | O_CREAT | O_TRUNC | O_DSYNC, 0600);
    for (int call = 0; call < 500; ++call) {
        EXPECT(write(fd, data, call_bytes) == call_bytes);
    }
    EXPECT(close(fd) == 0);
}

static void direct(void) {
    const int fd = open("input", O_RDONLY | O_DIRECT);
    EXPECT(fd >= 0);
    while (read(fd, data, call_bytes) == call_bytes) {
    }
    EXPECT(close(fd) == 0);
}

static void metadata(void) {
    char folder[32];
    char path[64];
    struct stat about;
    for (int branch = 0; branch < 40; ++branch) {
        snprintf(folder, sizeof folder, "branch%d", branch);
        EXPECT(mkdir(folder, 0700) == 0);
        for (int pass = 0; pass < 3; ++pass) {
            for (int leaf = 0; leaf < 500; ++leaf) {
                snprintf(path, sizeof path, "%s/leaf%d", folder, leaf);
                EXPECT((pass == 0   ? close(open(path, O_CREAT | O_WRONLY, 0600))
                        : pass == 1 ? stat(path, &about)
                                    : unlink(path)) == 0);
            }
        }
        EXPECT(rmdir(folder) == 0);
    }
}

// Each worker reads its share of the samples, and signals each batch through a pipe. The rank trains on them.
static void loader(void) {
    int ends[2];
    char signal = 0;
    EXPECT(pipe(ends) == 0);
    for (int worker = 0; worker < workers; ++worker) {
        if (fork() != 0) {
            continue;
        }
        for (int sample = worker; sample < samples; sample += workers) {
            char path[64];
            snprintf(path, sizeof path, "samples/%d", sample);
            const int fd = open(path, O_RDONLY);
            EXPECT(read(fd, data, sample_bytes) == sample_bytes && close(fd) == 0);
            usleep(2000);
            EXPECT((sample / workers + 1) % batch != 0 || write(ends[1], &signal, 1) == 1);
        }
        _exit(0);
    }
    for (int step = 0; step < samples / batch; ++step) {
        EXPECT(read(ends[0], &signal, 1) == 1);
        compute(0.004);
        MPI_Allreduce(MPI_IN_PLACE, data, 1024, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    }
    while (wait(NULL) > 0) {
    }
}

int main(int argc, char **argv) {
    data = aligned_alloc(4096, sample_bytes);
    for (int at = 0; at < sample_bytes; ++at) {
        data[at] = (char)random();
    }
    MPI_Init(&argc, &argv);
    const double start = MPI_Wtime();
    (strcmp(argv[1], "synchronous") == 0 ? synchronous
     : strcmp(argv[1], "direct") == 0    ? direct
     : strcmp(argv[1], "metadata") == 0  ? metadata
                                         : loader)();
    printf("%f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
