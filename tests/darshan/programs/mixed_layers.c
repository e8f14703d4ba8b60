// Each rank writes 8 MiB of one file with pwrite, and reads 4 KiB of it back through MPI-IO.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

static char block[1 << 20];

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int descriptor = open("mixed.dat", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 8; ++i) {
        if (pwrite(descriptor, block, sizeof block, (8L * rank + i) << 20) != sizeof block) {
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    close(descriptor);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "mixed.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_read_at(file, 4096L * rank, block, 4096, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
