// Five million one-byte reads by stdio, and as many by read(2) as the argument says.
#include "expect.h"

#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    char byte = 0;
    FILE *file = fopen("input", "r");
    for (int k = 0; k < 5000000; ++k) {
        EXPECT(fread(&byte, 1, 1, file) == 1);
    }
    fclose(file);
    const int fd = open("input", O_RDONLY);
    for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
        EXPECT(read(fd, &byte, 1) == 1);
    }
    close(fd);
    return MPI_Finalize();
}
