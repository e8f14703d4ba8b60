/* A motif of one's own: a token goes round the ranks, one after another.
 *
 *     mpicc -shared -fPIC token_ring.c -o libtoken_ring.so
 *     mpirun -n 4 motifdeck-replay token_ring.deck --plugin libtoken_ring.so
 *
 * motifdeck_plugin.h declares the three functions; a C library need not include it. */
#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>

struct token {
    int bytes;
    char data[];
};

int motifdeck_setup(MPI_Comm comm, int argc, char **argv, void **state) {
    (void)comm;
    const long bytes = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (bytes < 1 || bytes > 1 << 30) {
        fprintf(stderr, "%s: give the token's size in bytes, as in args=\"1024\"\n", argv[0]);
        return 1;
    }
    struct token *token = calloc(1, sizeof *token + bytes);
    if (token == NULL) {
        return 1;
    }
    token->bytes = (int)bytes;
    *state = token;
    return 0;
}

int motifdeck_run(MPI_Comm comm, void *state) {
    struct token *token = state;
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    if (ranks == 1) {
        return 0;
    }
    if (rank > 0) {
        MPI_Recv(token->data, token->bytes, MPI_BYTE, rank - 1, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Send(token->data, token->bytes, MPI_BYTE, (rank + 1) % ranks, 0, comm);
    if (rank == 0) {
        MPI_Recv(token->data, token->bytes, MPI_BYTE, ranks - 1, 0, comm, MPI_STATUS_IGNORE);
    }
    return 0;
}

int motifdeck_cleanup(MPI_Comm comm, void *state) {
    (void)comm;
    free(state);
    return 0;
}
