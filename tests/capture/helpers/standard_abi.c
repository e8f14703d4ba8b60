// A program, and with -DLIBRARY its MPI, which has the standard ABI's handles and ends the process on any other.
#include <stdlib.h>

#define WORLD ((void *)0x101)

#ifdef LIBRARY
int MPIR_Dup_fn;

int PMPI_Abi_get_version(int *major, int *minor) {
    *major = 1;
    *minor = 0;
    return 0;
}

int PMPI_Comm_rank(void *comm, int *rank) {
    if (comm != WORLD) {
        abort();
    }
    return *rank = 0;
}

int MPI_Init(int *argc, char ***argv) { return argc != NULL || argv != NULL; }
int MPI_Finalize(void) { return 0; }
// Its predefined callbacks are small numbers.
int MPI_Comm_create_keyval(void *copy, void *end, int *key, void *state) {
    return copy != (void *)1 || end != NULL || key == NULL || state != NULL;
}
int MPI_Barrier(void *comm) { return comm != WORLD; }
#else
int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);
int MPI_Comm_create_keyval(void *copy, void *end, int *key, void *state);
int MPI_Barrier(void *comm);

int main(void) {
    int key = 0;
    return MPI_Init(NULL, NULL) || MPI_Comm_create_keyval((void *)1, NULL, &key, NULL) || MPI_Barrier(WORLD) ||
           MPI_Finalize();
}
#endif
