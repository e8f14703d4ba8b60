// MPI-IO on one shared file: offsets, pointers, views, and collective, split and non-blocking calls.
#include "expect.h"

#include <mpi.h>

int main(int argc, char **argv) {
    static int data[1000];
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    MPI_File_open(MPI_COMM_WORLD, "shared.dat", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * 1000, data, 100, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek(file, rank * 1000 + 400, MPI_SEEK_SET);
    MPI_File_write(file, data, 50, MPI_INT, &status);
    MPI_File_iwrite(file, data, 100, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    // The ranks take turns with pieces of 8 integers.
    MPI_Datatype pieces;
    MPI_Type_vector(10, 8, 8 * ranks, MPI_INT, &pieces);
    MPI_Type_commit(&pieces);
    MPI_File_set_view(file, ranks * 1000 + rank * 32, MPI_INT, pieces, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, data, 80, MPI_INT, &status);
    MPI_File_sync(file);
    MPI_File_read_at(file, 8, data, 16, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&pieces);

    MPI_File_open(MPI_COMM_SELF, "./shared.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_read_at_all_begin(file, 16, data, 4, MPI_INT);
    MPI_File_read_at_all_end(file, data, &status);
    MPI_File_read_at(file, ranks * 1320 - 40, data, 100, MPI_INT, &status);
    int count = 0;
    MPI_Get_count(&status, MPI_INT, &count);
    EXPECT(count == 10);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_File_delete("shared.dat", MPI_INFO_NULL);
    }
    return MPI_Finalize();
}
