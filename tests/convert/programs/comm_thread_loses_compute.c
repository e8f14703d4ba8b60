// On 2 ranks. Rank 0's helper thread receives while its main thread works for 100 ms; rank 1 works 95 ms and sends.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>
static char data[4096];
static void *fetch(void *p) {
    MPI_Recv(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return 0;
}
int main(int argc, char **argv) {
    int level, me;
    pthread_t id;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (int step = 0; step < 10; step++) {
        if (me == 0) {
            pthread_create(&id, 0, fetch, 0);
            usleep(100000);
            pthread_join(id, 0);
        } else {
            usleep(95000);
            MPI_Send(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
