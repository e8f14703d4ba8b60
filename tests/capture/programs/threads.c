// Threads that are in MPI at once, pass requests between them, and come and go.
// ranks: 2
// threads: 3
#include "check.h"

#include <pthread.h>

static MPI_Request handed_over;
static pthread_barrier_t together;

// Its receive returns only after other threads' sends.
static void *listen(void *unused) {
    double last = 0;
    MPI_Wait(&handed_over, MPI_STATUS_IGNORE);
    pthread_barrier_wait(&together);
    MPI_Recv(&last, 1, MPI_DOUBLE, left, 9, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *talk(void *tag) {
    double buffer[8];
    for (int step = 0; step < 20; ++step) {
        MPI_Request request;
        MPI_Isend(out, *(int *)tag, MPI_DOUBLE, right, *(int *)tag, WORLD, &request);
        MPI_Recv(buffer, 8, MPI_DOUBLE, left, *(int *)tag, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

int main(void) {
    int level = 0, tags[] = {1, 2};
    pthread_t listener, talker;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    CHECK(level == MPI_THREAD_MULTIPLE);
    find_place();
    pthread_barrier_init(&together, NULL, 2);

    // 0: recv from=1 recv_bytes=40 request=0 !thread
    MPI_Irecv(in, 9, MPI_DOUBLE, MPI_ANY_SOURCE, 8, WORLD, &handed_over);
    MPI_Send(out, 5, MPI_DOUBLE, right, 8, WORLD);
    pthread_create(&listener, NULL, listen, NULL); // 0: wait list=[0] thread=1
    pthread_barrier_wait(&together);
    for (int round = 0; round < 2; ++round) {
        pthread_create(&talker, NULL, talk, &tags[0]); // 0: send tag=1 thread=2
        talk(&tags[1]);
        pthread_join(talker, NULL);
    }
    MPI_Send(out, 1, MPI_DOUBLE, right, 9, WORLD); // 0: send tag=9 !thread
    pthread_join(listener, NULL);
    return MPI_Finalize();
}
