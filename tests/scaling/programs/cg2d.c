/* Conjugate gradients on a 5-point Laplacian. Ranks are in row-major order on an open grid. All receives are
   posted, then all sends, with a vector type for the columns. */
#include "common.h"

enum { NORTH, SOUTH, WEST, EAST };

static int rows, columns, neighbor[4];
static MPI_Datatype column_type;

static long at(int row, int column) { return (long)row * (columns + 2) + column; }

static void exchange(double *field) {
    const long edge[4] = {at(1, 1), at(rows, 1), at(1, 1), at(1, columns)};
    const long ghost[4] = {at(0, 1), at(rows + 1, 1), at(1, 0), at(1, columns + 1)};
    MPI_Request requests[8];
    for (int side = 0; side < 4; ++side) {
        MPI_Irecv(field + ghost[side], side < WEST ? columns : 1, side < WEST ? MPI_DOUBLE : column_type,
                  neighbor[side], side ^ 1, MPI_COMM_WORLD, &requests[side]);
    }
    for (int side = 0; side < 4; ++side) {
        MPI_Isend(field + edge[side], side < WEST ? columns : 1, side < WEST ? MPI_DOUBLE : column_type, neighbor[side],
                  side, MPI_COMM_WORLD, &requests[4 + side]);
    }
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

static double dot(const double *a, const double *b) {
    double own = 0, sum;
    for (int row = 1; row <= rows; ++row) {
        for (long i = at(row, 1); i <= at(row, columns); ++i) {
            own += a[i] * b[i];
        }
    }
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* y = a * x + b * y */
static void combine(double a, const double *x, double b, double *y) {
    for (int row = 1; row <= rows; ++row) {
        for (long i = at(row, 1); i <= at(row, columns); ++i) {
            y[i] = a * x[i] + b * y[i];
        }
    }
}

int main(int argc, char **argv) {
    const Run run = start(argc, argv);
    int dims[2] = {0, 0};
    MPI_Dims_create(run.ranks, 2, dims);
    const int my_row = run.rank / dims[1], my_column = run.rank % dims[1];
    rows = piece(run.cells, dims[0], my_row);
    columns = piece(run.cells, dims[1], my_column);
    neighbor[NORTH] = my_row > 0 ? run.rank - dims[1] : MPI_PROC_NULL;
    neighbor[SOUTH] = my_row + 1 < dims[0] ? run.rank + dims[1] : MPI_PROC_NULL;
    neighbor[WEST] = my_column > 0 ? run.rank - 1 : MPI_PROC_NULL;
    neighbor[EAST] = my_column + 1 < dims[1] ? run.rank + 1 : MPI_PROC_NULL;
    MPI_Type_vector(rows, 1, columns + 2, MPI_DOUBLE, &column_type);
    MPI_Type_commit(&column_type);

    const long size = at(rows + 2, 0);
    double *x = doubles(4 * size), *r = x + size, *p = r + size, *q = p + size;
    for (long i = 0; i < size; ++i) {
        q[i] = 1;
    }
    combine(1, q, 0, r);
    combine(1, r, 0, p);
    double residual = dot(r, r);
    for (int step = 0; step < run.steps; ++step) {
        exchange(p);
        for (int row = 1; row <= rows; ++row) {
            for (long i = at(row, 1); i <= at(row, columns); ++i) {
                q[i] = 4 * p[i] - p[i - 1] - p[i + 1] - p[i - columns - 2] - p[i + columns + 2];
            }
        }
        const double alpha = residual / dot(p, q), before = residual;
        combine(alpha, p, 1, x);
        combine(-alpha, q, 1, r);
        residual = dot(r, r);
        combine(1, r, residual / before, p);
    }
    free(x);
    return finish(run, residual);
}
