// Usage: gpu_buffers DRIVER NCCL
// Loads a stand-in driver, and a library named as NCCL is, only after its first messages.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int rank;

static void exchange(void *out, void *in) {
    MPI_Sendrecv(out, 8, MPI_BYTE, rank, 0, in, 8, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    char plain[2][8] = {{0}};
    char *pinned = NULL, *device = NULL, *managed = NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange(plain[0], plain[1]);

    void *driver = dlopen(argv[1], RTLD_NOW);
    const int is_cuda = strstr(argv[1], "libcuda") != NULL;
#define CALL(name, ...) ((int (*)())dlsym(driver, name))(__VA_ARGS__)
    exchange(plain[0], plain[1]);
    if (is_cuda) {
        void *context = NULL;
        int count = 0;
        // The recorder must not have started it.
        if (CALL("cuDeviceGetCount", &count) != 3) {
            return 1;
        }
        CALL("cuInit", 0);
        CALL("cuDevicePrimaryCtxRetain", &context, rank / 2);
        CALL("cuCtxSetCurrent", context);
    } else {
        CALL("hipSetDevice", rank / 2);
    }
    CALL(is_cuda ? "cuMemHostAlloc" : "hipHostMalloc", &pinned, 64L, 0);
    CALL(is_cuda ? "cuMemAlloc_v2" : "hipMalloc", &device, 64L);
    CALL(is_cuda ? "cuMemAllocManaged" : "hipMallocManaged", &managed, 64L, 1);
    exchange(pinned, device + 8);
    exchange(managed, plain[1]);
    MPI_Allreduce(MPI_IN_PLACE, device, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

    const long *queries = dlsym(driver, "stand_in_queries");
    const long before = *queries;
    for (int step = 0; step < 2000; ++step) {
        MPI_Send(device + step % 8, 8, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    }
    if (*queries - before > 1000 || (!is_cuda && CALL("hipGetLastError", 0) != 0) || !dlopen(argv[2], RTLD_NOW)) {
        return 2;
    }
    return MPI_Finalize();
}
