// Only the main loop is recorded, on a communicator and a datatype that were made before it.
// counters: no
// messages: 12
// omitted: pcontrol_pauses
#include "check.h"

int main(void) {
    MPI_Comm copy;
    MPI_Datatype triple;
    MPI_Request early;
    begin();
    MPI_Pcontrol(0);
    MPI_Comm_dup(WORLD, &copy); // 0: comm_dup made=1 !gap_ns
    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MPI_Type_commit(&triple);
    MPI_Irecv(in + 8, 1, MPI_DOUBLE, left, 1, WORLD, &early);
    MPI_Send(out, 1, MPI_DOUBLE, right, 1, WORLD);
    MPI_Barrier(WORLD);

    MPI_Pcontrol(1);
    MPI_Wait(&early, MPI_STATUS_IGNORE);
    for (int step = 0; step < 4; ++step) {
        // 0: sendrecv comm=1 bytes=24
        MPI_Sendrecv(out, 1, triple, right, 2, in, 1, triple, left, 2, copy, MPI_STATUS_IGNORE);
    }
    MPI_Pcontrol(0);

    MPI_Sendrecv(out, 1, triple, right, 2, in, 1, triple, left, 2, copy, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy); // 0: comm_free comm=1
    return MPI_Finalize();
}
