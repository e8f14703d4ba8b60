/* Smoothing of three fields with all 26 neighbours, on an open grid with x varying fastest. Each neighbour gets a
   receive and a send in turn, tagged by direction, and the interior is computed while the messages travel. */
#include "common.h"

enum { FIELDS = 3 };

int main(int argc, char **argv) {
    const Run run = start(argc, argv);
    int dims[3] = {0, 0, 0}, local[3];
    MPI_Dims_create(run.ranks, 3, dims);
    const int me[3] = {run.rank % dims[0], run.rank / dims[0] % dims[1], run.rank / (dims[0] * dims[1])};
    long size = FIELDS;
    for (int axis = 0; axis < 3; ++axis) {
        local[axis] = piece(run.cells, dims[axis], me[axis]);
        size *= local[axis];
    }
    double *state = doubles(55 * size), *out = state + size, *in = out + 27 * size, time = 0;
    state[0] = run.rank;

    for (int step = 0; step < run.steps; ++step) {
        MPI_Request requests[52];
        int posted = 0;
        long used = 0;
        for (int side = 0; side < 27; ++side) {
            /* The loop over z is the innermost. */
            const int offset[3] = {side / 9 - 1, side / 3 % 3 - 1, side % 3 - 1};
            int peer = 0, count = FIELDS, inside = side != 13;
            for (int axis = 2; axis >= 0; --axis) {
                const int place = me[axis] + offset[axis];
                inside &= place >= 0 && place < dims[axis];
                peer = peer * dims[axis] + place;
                count *= offset[axis] == 0 ? local[axis] : 1;
            }
            if (inside) {
                for (int i = 0; i < count; ++i) {
                    out[used + i] = state[i];
                }
                MPI_Irecv(in + used, count, MPI_DOUBLE, peer, 100 + 26 - side, MPI_COMM_WORLD, &requests[posted++]);
                MPI_Isend(out + used, count, MPI_DOUBLE, peer, 100 + side, MPI_COMM_WORLD, &requests[posted++]);
                used += count;
            }
        }
        for (long i = 1; i < size; ++i) {
            state[i] = (state[i] + state[i - 1]) / 2;
        }
        MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
        for (long i = 0; i < used; ++i) {
            state[i % size] = (state[i % size] + in[i]) / 2;
        }
        double allowed = 1 / (1 + state[0]), taken;
        MPI_Allreduce(&allowed, &taken, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
        time += taken;
    }
    free(state);
    return finish(run, time);
}
