// Each rank writes a file of its own, and after a barrier reads the next rank's, as IOR does with -F -C.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static char block[262144];

static void visit(int owner, int flags) {
    char name[32];
    snprintf(name, sizeof name, "part%d", owner);
    const int file = open(name, flags, 0600);
    for (int i = 0; i < 32; i++) {
        if ((flags == O_RDONLY ? read(file, block, sizeof block) : write(file, block, sizeof block)) != sizeof block) {
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    close(file);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    visit(rank, O_CREAT | O_RDWR);
    MPI_Barrier(MPI_COMM_WORLD);
    visit((rank + 1) % ranks, O_RDONLY);
    return MPI_Finalize();
}
