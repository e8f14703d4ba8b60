// Derived datatypes keep their size and layout, although their handles are used again.
#include "check.h"

static void pass(int count, MPI_Datatype *type) {
    MPI_Type_commit(type);
    MPI_Sendrecv(out, count, *type, right, 0, in, count, *type, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(type);
}

int main(void) {
    MPI_Datatype type, column;
    begin();
    MPI_Type_contiguous(5, MPI_DOUBLE, &type);
    pass(2, &type); // 0: sendrecv bytes=80 !layout !block
    MPI_Type_vector(10, 2, 7, MPI_DOUBLE, &type);
    pass(1, &type); // 0: sendrecv bytes=160 recv_bytes=160 layout=strided block=16
    MPI_Type_vector(10, 2, 2, MPI_DOUBLE, &type);
    pass(1, &type); // 0: sendrecv bytes=160 !layout
    MPI_Type_indexed(2, (const int[]){1, 3}, (const int[]){0, 9}, MPI_DOUBLE, &type);
    pass(3, &type); // 0: sendrecv bytes=96 layout=irregular block=16
    MPI_Type_create_subarray(3, (const int[]){4, 5, 6}, (const int[]){3, 2, 6}, (const int[]){0, 0, 0}, MPI_ORDER_C,
                             MPI_DOUBLE, &type);
    pass(1, &type); // 0: sendrecv bytes=288 layout=strided block=96
    MPI_Type_create_resized(MPI_DOUBLE, 0, 32, &type);
    pass(4, &type); // 0: sendrecv bytes=32 layout=strided block=8
    MPI_Type_vector(3, 1, 4, MPI_INT, &column);
    MPI_Type_create_struct(2, (const int[]){1, 1}, (const MPI_Aint[]){0, 64}, (const MPI_Datatype[]){column, MPI_INT},
                           &type);
    pass(1, &type);   // 0: sendrecv bytes=16 layout=irregular block=4
    pass(1, &column); // 0: sendrecv bytes=12 layout=strided block=4
    return MPI_Finalize();
}
