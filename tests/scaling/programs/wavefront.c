/* A transport sweep from each of four corners, four planes at a time, with blocking calls on communicators for
   the rows and the columns. Ranks are in column-major order. */
#include "common.h"

enum { PLANES = 4 };

/* The neighbour `step` away along one axis, in that axis's communicator. */
static int beside(int place, int extent, int step) {
    return place + step >= 0 && place + step < extent ? place + step : MPI_PROC_NULL;
}

int main(int argc, char **argv) {
    const Run run = start(argc, argv);
    int dims[2] = {0, 0};
    MPI_Dims_create(run.ranks, 2, dims);
    const int pi = run.rank % dims[0], pj = run.rank / dims[0];
    const int ni = piece(run.cells, dims[0], pi), nj = piece(run.cells, dims[1], pj);
    MPI_Comm along_i, along_j;
    MPI_Comm_split(MPI_COMM_WORLD, pj, pi, &along_i);
    MPI_Comm_split(MPI_COMM_WORLD, pi, pj, &along_j);
    double *i_face = doubles((long)PLANES * (ni + nj)), *j_face = i_face + PLANES * nj, flux = 0;

    for (int step = 0; step < run.steps; ++step) {
        double own = 0;
        for (int corner = 0; corner < 4; ++corner) {
            const int di = corner < 2 ? -1 : 1, dj = corner % 2 == 0 ? -1 : 1;
            for (int k = 0; k < run.cells; k += PLANES) {
                MPI_Recv(j_face, PLANES * ni, MPI_DOUBLE, beside(pj, dims[1], -dj), k, along_j, MPI_STATUS_IGNORE);
                MPI_Recv(i_face, PLANES * nj, MPI_DOUBLE, beside(pi, dims[0], -di), k, along_i, MPI_STATUS_IGNORE);
                for (int plane = 0; plane < PLANES; ++plane) {
                    for (int j = plane * nj; j < (plane + 1) * nj; ++j) {
                        for (int i = plane * ni; i < (plane + 1) * ni; ++i) {
                            own += i_face[j] = j_face[i] = (1 + i_face[j] + j_face[i]) / 3;
                        }
                    }
                }
                MPI_Send(j_face, PLANES * ni, MPI_DOUBLE, beside(pj, dims[1], dj), k, along_j);
                MPI_Send(i_face, PLANES * nj, MPI_DOUBLE, beside(pi, dims[0], di), k, along_i);
            }
        }
        MPI_Allreduce(&own, &flux, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    free(i_face);
    return finish(run, flux);
}
