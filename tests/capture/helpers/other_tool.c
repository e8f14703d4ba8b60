// Another preloaded library: a profiler with collectives of its own, and an allocator that opens a file as it starts.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

void *__libc_malloc(size_t bytes);

static long sends, allocations;

void *malloc(size_t bytes) {
    if (__atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED) % 1000 == 0) {
        char setting = 0;
        const int fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY);
        if (fd >= 0 && read(fd, &setting, 1) >= 0) {
            close(fd);
        }
    }
    return __libc_malloc(bytes);
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    ++sends;
    return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Finalize(void) {
    PMPI_Barrier(MPI_COMM_WORLD);
    printf("the tool saw %ld sends\n", sends);
    return PMPI_Finalize();
}
