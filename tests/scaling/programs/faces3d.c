/* Heat flow in a periodic box. A Cartesian communicator gives the neighbours, and faces move by Sendrecv shifts,
   up and then down each axis. On an axis of one rank, a rank sends to itself. */
#include "common.h"

static int local[3];
static long stride[3];

/* Copies the plane at `level` along `axis` to the buffer, or from it. Returns its cells. */
static int copy_plane(double *field, int axis, int level, double *buffer, int to_buffer) {
    const int u = (axis + 1) % 3, v = (axis + 2) % 3;
    int count = 0;
    for (int i = 1; i <= local[u]; ++i) {
        for (int j = 1; j <= local[v]; ++j, ++count) {
            double *cell = field + level * stride[axis] + i * stride[u] + j * stride[v];
            *(to_buffer ? buffer + count : cell) = *(to_buffer ? cell : buffer + count);
        }
    }
    return count;
}

int main(int argc, char **argv) {
    const Run run = start(argc, argv);
    int dims[3] = {0, 0, 0}, periods[3] = {1, 1, 1}, coordinates[3];
    MPI_Comm cart;
    MPI_Dims_create(run.ranks, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periods, 0, &cart);
    MPI_Cart_coords(cart, run.rank, 3, coordinates);
    long size = 1;
    for (int axis = 2; axis >= 0; --axis) {
        local[axis] = piece(run.cells, dims[axis], coordinates[axis]);
        stride[axis] = size;
        size *= local[axis] + 2;
    }
    double *heat = doubles(4 * size), *change = heat + size, *out = change + size, *in = out + size, peak = 0;
    heat[stride[0] + stride[1] + 1] = run.rank + 1;

    for (int step = 0; step < run.steps; ++step) {
        for (int axis = 0; axis < 3; ++axis) {
            for (int way = 1; way >= -1; way -= 2) {
                int from, to;
                MPI_Cart_shift(cart, axis, way, &from, &to);
                const int count = copy_plane(heat, axis, way > 0 ? local[axis] : 1, out, 1);
                MPI_Sendrecv(out, count, MPI_DOUBLE, to, 7, in, count, MPI_DOUBLE, from, 7, cart, MPI_STATUS_IGNORE);
                copy_plane(heat, axis, way > 0 ? 0 : local[axis] + 1, in, 0);
            }
        }
        for (long i = stride[0]; i < size - stride[0]; ++i) {
            change[i] = -6 * heat[i];
            for (int axis = 0; axis < 3; ++axis) {
                change[i] += heat[i - stride[axis]] + heat[i + stride[axis]];
            }
        }
        peak = 0;
        for (long i = 0; i < size; ++i) {
            heat[i] += change[i] / 8;
            peak = heat[i] > peak ? heat[i] : peak;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_DOUBLE, MPI_MAX, cart);
    MPI_Comm_free(&cart);
    free(heat);
    return finish(run, peak);
}
