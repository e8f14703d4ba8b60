// Two threads each reduce on a communicator of their own. They are joined, and the main thread frees both.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>
static MPI_Comm own[2];
static int me;
static void *reduce(void *p) {
    long t = (long)p;
    int v[1024] = {0};
    if (t == me)
        usleep(200000);
    MPI_Allreduce(MPI_IN_PLACE, v, 1024, MPI_INT, MPI_SUM, own[t]);
    return 0;
}
int main(int argc, char **argv) {
    int level;
    pthread_t id[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (long t = 0; t < 2; t++)
        MPI_Comm_dup(MPI_COMM_WORLD, own + t);
    for (long t = 0; t < 2; t++)
        pthread_create(id + t, 0, reduce, (void *)t);
    for (long t = 0; t < 2; t++)
        pthread_join(id[t], 0);
    for (long t = 0; t < 2; t++)
        MPI_Comm_free(own + t);
    int x = 0, y;
    MPI_Reduce(&x, &y, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
