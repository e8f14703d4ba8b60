"""`mpirun -n N motifdeck convert` and `fit` share a run's ranks among the N processes."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

from motifdeck.installed import installed
from motifdeck_deck import Error
from motifdeck_native.extract import Dismissed, Team

# What Open MPI's launcher, those that use PMI, and those that use PMIx set in each process.
LAUNCH_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")


def _is_launched() -> bool:
    """A command that a rank's own script or program starts has these variables too, and must not wait for others."""
    inherited = b""
    # A batch system's daemon belongs to root.
    with suppress(OSError):
        inherited = b"\0" + Path(f"/proc/{os.getppid()}/environ").read_bytes()
    return any(name in os.environ and f"\0{name}=".encode() not in inherited for name in LAUNCH_VARIABLES)


@contextmanager
def launched_team() -> Iterator[Team]:
    """Only the leader writes or prints. For the others the block ends, in silence, once the leader's has."""
    team = Team(str(installed("libmotifdeck_mpi.so")), ascii([Path.cwd(), sys.argv[1:]])) if _is_launched() else Team()
    reason = "another process of the launch failed"
    try:
        if team.leads:
            yield team
            return
        try:
            with redirect_stderr(io.StringIO()), suppress(Dismissed):
                yield team
        except (Error, OSError) as error:
            reason = f"in another process of the launch: {error}"
    finally:
        team.disband(reason)
