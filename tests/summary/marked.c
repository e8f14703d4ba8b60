// A program with a marker in everything that a person could have named.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MARKER "zqmarker"
enum { marked_tag = 1357924680, payload_bytes = 4096 };
static char payload[payload_bytes];

__attribute__((noinline)) void zqmarker_exchange(MPI_Comm comm, int rank, int ranks) {
    static char received[payload_bytes];
    MPI_Request requests[4];
    // Receives are posted against the order of the sends, so that the tags are needed to match them.
    for (int k = 0; k < 2; ++k) {
        MPI_Irecv(received + 2048 * k, 2048, MPI_CHAR, (rank + ranks - 1) % ranks, marked_tag + 1 - k, comm,
                  &requests[k]);
    }
    for (int k = 0; k < 2; ++k) {
        MPI_Isend(payload, 2048 >> k, MPI_CHAR, (rank + 1) % ranks, marked_tag + k, comm, &requests[2 + k]);
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_Bcast(payload, 64, MPI_CHAR, 0, comm);
}

__attribute__((noinline)) int zqmarker_checkpoint(MPI_Comm comm, int rank, MPI_Info info) {
    MPI_File shared;
    MPI_File_open(comm, MARKER "-shared.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &shared);
    MPI_File_write_at_all(shared, rank * payload_bytes, payload, payload_bytes, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);

    char name[64];
    snprintf(name, sizeof name, MARKER "-%d.dat", rank);
    const int own = open(name, O_CREAT | O_WRONLY, 0600);
    const int failed = write(own, payload, payload_bytes) != payload_bytes;
    close(own);
    FILE *log = fopen(MARKER ".log", "a");
    fprintf(log, MARKER " %d\n", rank);
    fclose(log);
    return failed;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (size_t at = 0; at < payload_bytes; ++at) {
        payload[at] = MARKER[at % strlen(MARKER)];
    }
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, MARKER "_key", MARKER "_value");
    MPI_Comm comm;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Comm_set_name(comm, MARKER "_comm");
    for (int step = 0; step < 20; ++step) {
        usleep(1000);
        zqmarker_exchange(comm, rank, ranks);
    }
    const int failed = zqmarker_checkpoint(comm, rank, info);
    MPI_Comm_free(&comm);
    MPI_Info_free(&info);
    MPI_Finalize();
    return failed;
}
