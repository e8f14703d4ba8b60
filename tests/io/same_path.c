// Every rank writes the file that the argument names, reads it back and removes it.
#include "expect.h"

#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char block[1 << 16];
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 3; ++step) {
        int fd = open(argv[1], O_CREAT | O_WRONLY | O_TRUNC, 0600);
        EXPECT(write(fd, block, sizeof block) == sizeof block && close(fd) == 0);
        fd = open(argv[1], O_RDONLY);
        EXPECT(read(fd, block, sizeof block) == sizeof block && close(fd) == 0 && unlink(argv[1]) == 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
