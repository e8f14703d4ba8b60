// The kinds of I/O that decide a storage system's speed, each on files of its own. The argument goes into names.
#define _GNU_SOURCE
#include "expect.h"

#include <dirent.h>
#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { unit = 1 << 16 };
static char *data;
static const char *marker;
static char rank[16];

static const char *named(const char *kind) {
    static char names[2][200];
    static int turn;
    snprintf(names[turn = !turn], sizeof names[0], "%s-%s-%s", kind, marker, rank);
    return names[turn];
}

static void make(const char *kind, int flags, int units) {
    const int fd = open(named(kind), O_CREAT | O_WRONLY | flags, 0600);
    for (int done = 0; done < units; ++done) {
        EXPECT(write(fd, data, unit) == unit);
    }
    EXPECT(close(fd) == 0);
}

static void workers(void) {
    make("workers", 0, 6);
    for (int worker = 0; worker < 2; ++worker) {
        if (fork() == 0) {
            const int fd = open(named("workers"), O_RDONLY);
            for (int part = 0; part < 3; ++part) {
                EXPECT(pread(fd, data, unit, (off_t)(3 * worker + part) * unit) == unit);
            }
            FILE *log = fopen(named(worker ? "second" : "first"), "w");
            _exit(fputs("done\n", log) < 0 || fflush(log) != 0);
        }
    }
    for (int status = 0; wait(&status) > 0;) {
        EXPECT(status == 0);
    }
}

static void mapping_and_segments(void) {
    int fd = open(named("mapped"), O_CREAT | O_RDWR | O_EXCL, 0600);
    EXPECT(posix_fallocate(fd, 0, unit) == 0 && ftruncate(fd, 4L * unit) == 0);
    void *mapped = mmap(NULL, 4L * unit, PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(mapped != MAP_FAILED && munmap(mapped, 4L * unit) == 0 && close(fd) == 0);

    char name[64];
    snprintf(name, sizeof name, "/dev/shm/motifdeck-test-%d", (int)getpid());
    fd = shm_open(name + strlen("/dev/shm"), O_RDWR | O_CREAT, 0600);
    EXPECT(ftruncate(fd, 4L << 30) == 0 && close(fd) == 0);
    fd = open(name, O_RDWR);
    EXPECT(ftruncate(fd, unit) == 0 && mmap(NULL, unit, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
    EXPECT(close(fd) == 0 && unlink(name) == 0);
}

static void copies(void) {
    make("source", 0, 7);
    const int from = open(named("source"), O_RDONLY);
    const int sent = open(named("sent"), O_CREAT | O_WRONLY, 0600);
    const int copied = open(named("copied"), O_CREAT | O_WRONLY, 0600);
    off64_t at = unit;
    EXPECT(sendfile(sent, from, NULL, 2L * unit) == 2L * unit && fdatasync(sent) == 0);
    EXPECT(copy_file_range(from, &at, copied, NULL, 3L * unit, 0) == 3L * unit && fsync(copied) == 0);
}

static void metadata(void) {
    struct stat about;
    char folder[300];
    char path[400];
    EXPECT(stat(named("tree"), &about) != 0 && errno == ENOENT && mkdir(named("tree"), 0700) == 0);
    for (int branch = 0; branch < 3; ++branch) {
        snprintf(folder, sizeof folder, "%s/%s%d", named("tree"), marker, branch);
        EXPECT(mkdir(folder, 0700) == 0);
        for (int leaf = 0; leaf < 20; ++leaf) {
            snprintf(path, sizeof path, "%s/%d", folder, leaf);
            const int fd = open(path, O_CREAT | O_WRONLY, 0600);
            EXPECT(fstat(fd, &about) == 0 && close(fd) == 0 && stat(path, &about) == 0);
        }
        DIR *listing = opendir(folder);
        while (readdir(listing) != NULL) {
        }
        EXPECT(closedir(listing) == 0);
        for (int leaf = 0; leaf < 20; ++leaf) {
            snprintf(path, sizeof path, "%s/%d", folder, leaf);
            EXPECT(unlink(path) == 0);
        }
        EXPECT(rmdir(folder) == 0);
    }
    EXPECT(rmdir(named("tree")) == 0);
}

static void streams(void) {
    FILE *stream = fopen(named("dupfd"), "w");
    EXPECT(fputs("head\n", stream) >= 0 && fflush(stream) == 0);
    const int fd = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
    EXPECT(write(fd, data, 100) == 100 && write(fd, data, unit) == unit && close(fd) == 0 && fclose(stream) == 0);

    static char buffer[1 << 20];
    stream = fopen(named("bigbuf"), "w");
    EXPECT(setvbuf(stream, buffer, _IOFBF, sizeof buffer) == 0);
    for (int piece = 0; piece < 3000; ++piece) {
        EXPECT(fwrite(data, 1, 1024, stream) == 1024);
    }
    EXPECT(fclose(stream) == 0);

    for (int mode = 0; mode < 2; ++mode) {
        stream = fopen(named(mode ? "linebuf" : "nobuf"), "w");
        EXPECT(setvbuf(stream, NULL, mode ? _IOLBF : _IONBF, 0) == 0);
        for (int line = 0; line < 300; ++line) {
            EXPECT(fputs("line", stream) >= 0 && fprintf(stream, " %d\n", line) > 0);
        }
        EXPECT(fputs("end", stream) >= 0 && fclose(stream) == 0);
    }

    EXPECT(freopen(named("stdout"), "w", stdout) != NULL);
    for (int line = 0; line < 3000; ++line) {
        EXPECT(printf("line %d", line) > 0 && putchar(' ') == ' ' && puts("more") >= 0);
    }
}

int main(int argc, char **argv) {
    marker = argv[1];
    data = memset(aligned_alloc(4096, unit), 'x', unit);
    const char *launched = getenv("OMPI_COMM_WORLD_RANK");
    snprintf(rank, sizeof rank, "%s", launched != NULL ? launched : getenv("PMI_RANK"));
    make("before", 0, 1);
    MPI_Init(&argc, &argv);
    make("sync", O_SYNC, 2);
    make("dsync", O_DSYNC, 3);
    const int direct = open(named("direct"), O_CREAT | O_RDWR | O_DIRECT, 0600);
    if (direct >= 0) {
        EXPECT(write(direct, data, unit) == unit && ftruncate(direct, 5000) == 0);
        EXPECT(pread(direct, data, unit, 0) == 5000 && close(direct) == 0);
    }
    workers();
    mapping_and_segments();
    copies();
    metadata();
    streams();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    make("after", 0, 4);
    return 0;
}
