/* A small solver to record: Jacobi iteration for the heat equation on a 2-D grid of ranks.
   Build and run:  mpicc -O2 heat.c -o heat && mpirun -n 4 ./heat [CELLS [STEPS]] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHECK_EVERY = 10 };

typedef struct {
    MPI_Comm comm;
    MPI_Datatype column;
    int rows, columns, north, south, west, east;
} Block;

static double *cell(const Block *block, double *field, int row, int column) {
    return field + (long)row * (block->columns + 2) + column;
}

static void exchange_halo(const Block *b, double *field) {
    MPI_Request requests[8];
    MPI_Irecv(cell(b, field, 0, 1), b->columns, MPI_DOUBLE, b->north, 0, b->comm, &requests[0]);
    MPI_Irecv(cell(b, field, b->rows + 1, 1), b->columns, MPI_DOUBLE, b->south, 0, b->comm, &requests[1]);
    MPI_Irecv(cell(b, field, 1, 0), 1, b->column, b->west, 0, b->comm, &requests[2]);
    MPI_Irecv(cell(b, field, 1, b->columns + 1), 1, b->column, b->east, 0, b->comm, &requests[3]);
    MPI_Isend(cell(b, field, 1, 1), b->columns, MPI_DOUBLE, b->north, 0, b->comm, &requests[4]);
    MPI_Isend(cell(b, field, b->rows, 1), b->columns, MPI_DOUBLE, b->south, 0, b->comm, &requests[5]);
    MPI_Isend(cell(b, field, 1, 1), 1, b->column, b->west, 0, b->comm, &requests[6]);
    MPI_Isend(cell(b, field, 1, b->columns), 1, b->column, b->east, 0, b->comm, &requests[7]);
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

/* Returns the sum of the squared changes. */
static double relax(const Block *block, double *old, double *next) {
    double change = 0;
    for (int row = 1; row <= block->rows; ++row) {
        const double *up = cell(block, old, row - 1, 0), *here = cell(block, old, row, 0);
        const double *down = cell(block, old, row + 1, 0);
        double *out = cell(block, next, row, 0);
        for (int j = 1; j <= block->columns; ++j) {
            out[j] = (up[j] + down[j] + here[j - 1] + here[j + 1] + 1) / 4;
            change += (out[j] - here[j]) * (out[j] - here[j]);
        }
    }
    return change;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const double start = MPI_Wtime();
    const int cells = argc > 1 ? atoi(argv[1]) : 720, steps = argc > 2 ? atoi(argv[2]) : 2000;
    int rank, ranks, dims[2] = {0, 0}, periods[2] = {0, 0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, dims);

    Block block = {.rows = cells / dims[0], .columns = cells / dims[1]};
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &block.comm);
    MPI_Cart_shift(block.comm, 0, 1, &block.north, &block.south);
    MPI_Cart_shift(block.comm, 1, 1, &block.west, &block.east);
    MPI_Type_vector(block.rows, 1, block.columns + 2, MPI_DOUBLE, &block.column);
    MPI_Type_commit(&block.column);

    const long size = (long)(block.rows + 2) * (block.columns + 2);
    double *fields = calloc(2 * size, sizeof(double)), residual = 0;
    for (int step = 0; step < steps; ++step) {
        double *old = fields + step % 2 * size, *next = fields + (step + 1) % 2 * size;
        exchange_halo(&block, old);
        const double change = relax(&block, old, next);
        if ((step + 1) % CHECK_EVERY == 0) {
            MPI_Allreduce(&change, &residual, 1, MPI_DOUBLE, MPI_SUM, block.comm);
        }
    }
    if (rank == 0) {
        printf("residual %.6g after %d steps, in %.3f s\n", residual, steps, MPI_Wtime() - start);
    }
    free(fields);
    return MPI_Finalize();
}
