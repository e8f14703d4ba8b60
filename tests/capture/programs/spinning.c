// Polls that wait for the call that ends them, and polls that look for something else.
// ranks: 2
#include "check.h"

#include <unistd.h>

int main(void) {
    int found = 0;
    begin();
    MPI_Iprobe(left, 1, WORLD, &found, MPI_STATUS_IGNORE); // 0: poll count=1 aside=True
    MPI_Barrier(WORLD);
    if (rank == 1) {
        usleep(500000);
        MPI_Send(out, 1, MPI_DOUBLE, 0, 1, WORLD);
    } else {
        while (!found) {
            MPI_Iprobe(1, 1, WORLD, &found, MPI_STATUS_IGNORE); // 0: poll !aside
        }
        MPI_Recv(in, 1, MPI_DOUBLE, 1, 1, WORLD, MPI_STATUS_IGNORE); // 0: probe polled=True
    }
    return MPI_Finalize();
}
