// As a preloaded tool, it holds up a thread whose non-blocking call has taken effect, as the scheduler may.
// As a program, it lets another thread's later calls depend on that call.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#ifdef TOOL
static int late(int result) {
    usleep(200000);
    return result;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    return late(PMPI_Isend(data, count, type, to, tag, comm, request));
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request) {
    return late(PMPI_Irecv(data, count, type, from, tag, comm, request));
}
#else
static void *post(void *sends) {
    char data[8] = {0};
    MPI_Request request;
    if (*(int *)sends) {
        MPI_Isend(data, 1, MPI_CHAR, 0, 1, MPI_COMM_WORLD, &request);
    } else {
        MPI_Irecv(data, 8, MPI_CHAR, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    int level = 0, rank = 0;
    char byte = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int sends = 0; sends < 2; ++sends) {
        if (rank == 0) {
            if (sends) {
                MPI_Recv(&byte, 1, MPI_CHAR, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            } else {
                MPI_Ssend(&byte, 1, MPI_CHAR, 1, 1, MPI_COMM_WORLD);
            }
            MPI_Send(&byte, 1, MPI_CHAR, 1, 2, MPI_COMM_WORLD);
            MPI_Recv(&byte, 1, MPI_CHAR, 1, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            pthread_t poster;
            MPI_Request request;
            MPI_Issend(&byte, 1, MPI_CHAR, 1, 4, MPI_COMM_WORLD, &request);
            MPI_Recv(&level, 1, MPI_CHAR, 1, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            pthread_create(&poster, NULL, post, &sends);
            MPI_Recv(&level, 1, MPI_CHAR, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            // This request's id comes free while the other thread is in its call.
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Send(&byte, 1, MPI_CHAR, 0, 3, MPI_COMM_WORLD);
            pthread_join(poster, NULL);
        }
    }
    return MPI_Finalize();
}
#endif
