/* A time-step loop whose buffers are of every kind, with 2 ranks on each GPU. */
#include <mpi.h>
#include <stddef.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int gpu);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(char **made, size_t bytes);
int cuMemHostAlloc(char **made, size_t bytes, unsigned flags);
int cuMemAllocManaged(char **made, size_t bytes, unsigned flags);

enum { FACE = 4096, BYTES = 4 * FACE };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int neighbors[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};

    static char plain[BYTES];
    void *context = NULL;
    char *device = NULL;
    char *pinned = NULL;
    char *managed = NULL;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, rank / 2) || cuCtxSetCurrent(context) ||
        cuMemAlloc_v2(&device, BYTES) || cuMemHostAlloc(&pinned, BYTES, 0) || cuMemAllocManaged(&managed, BYTES, 1)) {
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    for (int step = 0; step < 30; ++step) {
        MPI_Request requests[4];
        for (int side = 0; side < 2; ++side) {
            MPI_Irecv(device + side * FACE, FACE, MPI_BYTE, neighbors[side], side, MPI_COMM_WORLD, &requests[side]);
        }
        for (int side = 0; side < 2; ++side) {
            MPI_Isend(device + (2 + side) * FACE, FACE, MPI_BYTE, neighbors[1 - side], side, MPI_COMM_WORLD,
                      &requests[2 + side]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(device, plain, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        MPI_Sendrecv(pinned, 300, MPI_BYTE, neighbors[1], 2, managed, 300, MPI_BYTE, neighbors[0], 2, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, managed, 4, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        MPI_Bcast(pinned, 100, MPI_BYTE, 0, MPI_COMM_WORLD);
        MPI_Alltoall(plain, 64, MPI_BYTE, device, 64, MPI_BYTE, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
