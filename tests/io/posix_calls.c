// Every POSIX form once, on a file for each rank. It fails if a result or errno is not what the C library gives.
#define _GNU_SOURCE
#include "expect.h"

#include <fcntl.h>
#include <mpi.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char data[4096];
    // Not known while compiling, so that a fortified build makes its checked calls.
    const size_t one = argc;
    const int read_only = O_RDONLY * argc + argc - 1;
    char name[32];
    snprintf(name, sizeof name, "early%d", (int)getpid());
    const int early = open(name, O_WRONLY | O_CREAT, 0600);
    EXPECT(write(early, data, 5) == 5);

    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "own%d", rank);
    errno = EDOM;
    EXPECT(write(early, data, 7) == 7 && close(early) == 0);

    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    struct iovec parts[] = {{data, 10}, {data, 20}};
    EXPECT(write(fd, data, 100) == 100 && writev(fd, parts, 2) == 30 && dprintf(fd, "%d", 1000 + rank) == 4);
    EXPECT(pwrite(fd, data, 50, 1000) == 50 && pwritev(fd, parts, 2, 1050) == 30);
    const int copy = dup(fd);
    EXPECT(close(fd) == 0 && write(copy, data, 6) == 6 && fsync(copy) == 0 && ftruncate(copy, 1070) == 0);
    EXPECT(errno == EDOM);
    MPI_Barrier(MPI_COMM_WORLD);

    const pid_t child = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (child == 0) {
        close(copy);
        _exit(0);
    }
    EXPECT(waitpid(child, NULL, 0) == child);
    EXPECT(lseek(copy, -20, SEEK_END) == 1050 && read(copy, data, 100 * one) == 20 && close(copy) == 0);

    char moved[32];
    snprintf(moved, sizeof moved, "./moved%d", rank);
    EXPECT(rename(name, moved) == 0);
    fd = openat(AT_FDCWD, moved, read_only);
    EXPECT(pread(fd, data, 8 * one, 16) == 8 && readv(fd, parts, 2) == 30);
    EXPECT(write(fd, data, 1) == -1 && errno == EBADF);
    // The descriptor becomes a pipe's, which is no file.
    int ends[2];
    EXPECT(pipe(ends) == 0 && dup2(ends[1], fd) == fd && write(fd, data, 3) == 3);
    EXPECT(unlink(moved) == 0);
    EXPECT(unlink(moved) == -1 && open(moved, read_only) == -1 && errno == ENOENT);

    const char *const others[] = {"/etc/passwd", "/proc/self/status", "/dev/zero"};
    for (int k = 0; k < 3; ++k) {
        fd = open(others[k], read_only);
        EXPECT(read(fd, data, 4) == 4 && close(fd) == 0);
    }
    fd = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    EXPECT(write(fd, data, 11) == 11 && write(STDOUT_FILENO, "\n", 1) == 1);
    MPI_Finalize();
    return close(fd);
}
