// Two threads each duplicate MPI_COMM_SELF and then a communicator of their own, each with MPI_Comm_idup and a wait.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>
static MPI_Comm own[2];
static int me;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static void *copy(void *p) {
    long t = (long)p;
    MPI_Comm c;
    MPI_Request r;
    if (t == me)
        usleep(300000);
    pthread_mutex_lock(&turn);
    MPI_Comm_idup(MPI_COMM_SELF, &c, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&turn);
    MPI_Comm_free(&c);
    MPI_Comm_idup(own[t], &c, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    MPI_Comm_free(&c);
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
        pthread_create(id + t, 0, copy, (void *)t);
    for (long t = 0; t < 2; t++)
        pthread_join(id[t], 0);
    for (long t = 0; t < 2; t++)
        MPI_Comm_free(own + t);
    MPI_Finalize();
}
