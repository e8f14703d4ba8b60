// Usage: ring STEPS [kill|abort|exit|hang|spawn|thread|STATUS]
// Passes a sum round a ring. The second argument is what the last rank then does. With `kill` it is idle
// for the last 2 seconds, and with `hang` it spends them in MPI.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int ends_by(int argc, char **argv, const char *way) { return argc > 2 && strcmp(argv[2], way) == 0; }

int main(int argc, char **argv) {
    int rank = 0, ranks = 0;
    MPI_Comm other = MPI_COMM_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;

    long sum = rank + 1, received = 0;
    MPI_Request request;
    for (long step = 0, steps = strtol(argv[1], NULL, 10); step < steps; ++step) {
        MPI_Irecv(&received, 1, MPI_LONG, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&sum, 1, MPI_LONG, right, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        sum = (sum + received) % 1000003;
        if (step % 10 == 9) {
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
        }
    }

    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL && ends_by(argc, argv, "spawn")) {
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    }
    if (other != MPI_COMM_NULL) {
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
    }

    // A fault leaves a message with no receiver, and a receive with no message.
    MPI_Irecv(&received, 1, MPI_LONG, left, 1, MPI_COMM_WORLD, &request);
    if (rank == ranks - 1) {
        if (ends_by(argc, argv, "hang")) {
            alarm(2);
            MPI_Recv(&received, 1, MPI_LONG, left, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (ends_by(argc, argv, "kill")) {
            sleep(2);
            raise(SIGKILL);
        } else if (ends_by(argc, argv, "abort")) {
            MPI_Abort(MPI_COMM_WORLD, 3);
        } else if (ends_by(argc, argv, "exit")) {
            exit(4);
        }
    } else if (ends_by(argc, argv, "hang") || ends_by(argc, argv, "kill")) {
        sleep(60);
    }
    MPI_Send(&sum, 1, MPI_LONG, right, 1, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) {
        printf("sum %ld\n", sum);
    }
    MPI_Finalize();
    if (ends_by(argc, argv, "thread")) {
        pthread_exit(NULL);
    }
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
