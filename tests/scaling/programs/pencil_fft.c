/* A 3-D Fourier transform in pencils, forwards and back. Ranks are in row-major order. Transposes are
   point-to-point: Sendrecv rounds within a row, and all receives then all sends within a column. */
#include "common.h"

#include <complex.h>
#include <math.h>
#include <string.h>

typedef double complex Value;

static int n;
static Value *data, *out, *in, *roots;

/* Cooley and Tukey, on the smallest factor of `count`. */
static void transform(const Value *from, int stride, int count, Value *to) {
    if (count <= 1) {
        *to = *from;
        return;
    }
    int factor = 2;
    while (count % factor != 0) {
        ++factor;
    }
    const int part = count / factor;
    Value parts[count];
    for (int f = 0; f < factor; ++f) {
        transform(from + f * stride, stride * factor, part, parts + f * part);
    }
    for (int k = 0; k < count; ++k) {
        to[k] = 0;
        for (int f = 0; f < factor; ++f) {
            to[k] += parts[f * part + k % part] * roots[f * k % count * stride] / sqrt(factor);
        }
    }
}

static void transform_pencils(int pencils) {
    for (long pencil = 0; pencil < pencils; ++pencil) {
        transform(data + pencil * n, 1, n, out + pencil * n);
    }
    memcpy(data, out, sizeof(Value) * pencils * n);
}

/* In each of `planes` planes, swaps the whole axis with the one that the communicator shares out. */
static void transpose(MPI_Comm comm, int planes, int in_rounds) {
    int me, size;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &size);
    const int mine = piece(n, size, me), lines = planes * mine;
    int first[size + 1], count[size];
    first[0] = 0;
    for (int peer = 0; peer < size; ++peer) {
        first[peer + 1] = first[peer] + piece(n, size, peer);
        count[peer] = lines * piece(n, size, peer);
    }
    for (int line = 0; line < lines; ++line) {
        for (int k = 0; k < n; ++k) {
            out[k * lines + line] = data[line * n + k];
        }
    }
    memcpy(in + first[me] * lines, out + first[me] * lines, sizeof(Value) * count[me]);
    MPI_Request requests[2 * size];
    int posted = 0;
    for (int peer = 0; !in_rounds && peer < size; ++peer) {
        if (peer != me) {
            MPI_Irecv(in + first[peer] * lines, count[peer], MPI_C_DOUBLE_COMPLEX, peer, peer, comm,
                      &requests[posted++]);
        }
    }
    for (int round = 1; round < size; ++round) {
        const int to = (me + round) % size, from = (me + size - round) % size;
        if (in_rounds) {
            MPI_Sendrecv(out + first[to] * lines, count[to], MPI_C_DOUBLE_COMPLEX, to, round, in + first[from] * lines,
                         count[from], MPI_C_DOUBLE_COMPLEX, from, round, comm, MPI_STATUS_IGNORE);
        } else {
            MPI_Isend(out + first[to] * lines, count[to], MPI_C_DOUBLE_COMPLEX, to, me, comm, &requests[posted++]);
        }
    }
    if (posted > 0) {
        MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
    }
    const Value *next = in;
    for (int peer = 0; peer < size; ++peer) {
        for (int line = 0; line < lines; ++line) {
            for (int k = first[peer]; k < first[peer + 1]; ++k) {
                data[(line % planes * mine + line / planes) * n + k] = *next++;
            }
        }
    }
}

/* Swaps the two shared axes of this rank's `a` by `b` pencils. */
static void turn(int a, int b) {
    for (long pencil = 0; pencil < (long)a * b; ++pencil) {
        memcpy(out + (pencil % b * a + pencil / b) * n, data + pencil * n, sizeof(Value) * n);
    }
    memcpy(data, out, sizeof(Value) * a * b * n);
}

int main(int argc, char **argv) {
    const Run run = start(argc, argv);
    int dims[2] = {0, 0};
    MPI_Dims_create(run.ranks, 2, dims);
    const int my_row = run.rank / dims[1], my_column = run.rank % dims[1];
    MPI_Comm row, column;
    MPI_Comm_split(MPI_COMM_WORLD, my_row, my_column, &row);
    MPI_Comm_split(MPI_COMM_WORLD, my_column, my_row, &column);
    n = run.cells;
    const int a = piece(n, dims[0], my_row), b = piece(n, dims[1], my_column);
    const long size = (long)a * b * n;
    data = calloc(3 * size + n, sizeof(Value));
    out = data + size;
    in = out + size;
    roots = in + size;
    for (int k = 0; k < n; ++k) {
        roots[k] = cexp(-2 * M_PI * I * k / n);
    }
    data[0] = 1;

    double energy = 0;
    for (int step = 0; step < run.steps; ++step) {
        transform_pencils(a * b);
        transpose(row, a, 1);
        transform_pencils(a * b);
        turn(a, b);
        transpose(column, b, 0);
        transform_pencils(a * b);

        double own = 0;
        for (long i = 0; i < size; ++i) {
            own += creal(data[i] * conj(data[i]));
            data[i] = conj(data[i]);
        }
        MPI_Allreduce(&own, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

        transform_pencils(a * b);
        transpose(column, b, 0);
        turn(b, a);
        transform_pencils(a * b);
        transpose(row, a, 1);
        transform_pencils(a * b);
    }
    free(data);
    return finish(run, energy);
}
