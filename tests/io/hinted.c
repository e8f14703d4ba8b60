// A collective write under hints. The argument goes into a hint's key, and into the values of known and unknown ones.
#include <mpi.h>
#include <stdio.h>

static double cells[32 * 32 * 32];

int main(int argc, char **argv) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "striping_factor", "64");
    MPI_Info_set(hints, "romio_cb_write", "ENABLE");
    MPI_Info_set(hints, "cb_config_list", "*:1");
    MPI_Info_set(hints, argv[1], "1");
    MPI_Info_set(hints, "filename", argv[1]);
    MPI_Info_set(hints, "access_style", argv[1]);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, hints, &file);

    MPI_Datatype slab;
    MPI_Type_create_subarray(3, (int[]){32, 32, 32 * ranks}, (int[]){32, 32, 32}, (int[]){0, 0, 32 * rank}, MPI_ORDER_C,
                             MPI_DOUBLE, &slab);
    MPI_Type_commit(&slab);
    MPI_Info later;
    MPI_Info_create(&later);
    MPI_Info_set(later, "cb_buffer_size", "16384");
    MPI_File_set_view(file, 0, MPI_DOUBLE, slab, "native", later);
    MPI_File_set_view(file, 0, MPI_DOUBLE, slab, "native", later);
    MPI_File_write_all(file, cells, 32 * 32 * 32, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
