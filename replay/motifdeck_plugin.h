/* A user's own motif, or a whole application, as a shared library for `motifdeck-replay --plugin`.
 *
 * Each function is called on every rank of `comm`, which holds the ranks that the deck line runs on and belongs to that
 * line alone. Each returns 0, or any other number to end the replay. MPI is already initialised, and the library must
 * not finalise it. */
#ifndef MOTIFDECK_PLUGIN_H
#define MOTIFDECK_PLUGIN_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Optional. Runs before each pass, untimed. argv has the library's name and then the words of the line's `args`, and
 * lasts until the clean-up. What it puts in *state is passed to the other two. */
int motifdeck_setup(MPI_Comm comm, int argc, char **argv, void **state);

/* Runs, timed, whenever the deck reaches the line. */
int motifdeck_run(MPI_Comm comm, void *state);

/* Optional. Runs after each pass, untimed. */
int motifdeck_cleanup(MPI_Comm comm, void *state);

#ifdef __cplusplus
}
#endif

#endif
