// Workers that are killed, never waited for, or forked by workers; and the argument's count of reads before MPI_Init.
#define _GNU_SOURCE
#include "expect.h"

#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int fd;
static int ends[2];

// Reads through the descriptor that it has inherited, and says so.
static void work(long reads) {
    char byte = 0;
    for (long done = 0; done < reads; ++done) {
        EXPECT(pread(fd, &byte, 1, 0) == 1);
    }
    EXPECT(write(ends[1], &byte, 1) == 1);
}

static void await_work(void) {
    char byte = 0;
    EXPECT(read(ends[0], &byte, 1) == 1);
}

int main(int argc, char **argv) {
    const long early_reads = strtol(argv[1], NULL, 10);
    fd = open("data", O_CREAT | O_RDWR, 0600);
    EXPECT(write(fd, "x", 1) == 1 && pipe(ends) == 0);
    work(early_reads);
    await_work();
    MPI_Init(&argc, &argv);

    const pid_t killed = fork();
    if (killed == 0) {
        work(early_reads / 4 + 10);
        pause();
    }
    await_work();
    EXPECT(kill(killed, SIGKILL) == 0 && waitpid(killed, NULL, 0) == killed);

    signal(SIGCHLD, SIG_IGN);
    for (int turn = 0; turn < 150; ++turn) {
        if (fork() == 0) {
            fork();
            work(1);
            _exit(0);
        }
        await_work();
        await_work();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    _exit(close(fd));
}
