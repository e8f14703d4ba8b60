// Polls so quick that most are not timed, and then compute.
#include <mpi.h>
#include <unistd.h>

int main(void) {
    char data[8] = {0};
    int found = 0;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    for (int round = 0; round < 3; ++round) {
        MPI_Irecv(data, 8, MPI_CHAR, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        for (int poll = 0; poll < 10000 + round; ++poll) {
            MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        }
        usleep(50000);
        MPI_Send(data, round + 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
