"""Opens a log before MPI starts, runs a helper on it, writes checkpoints, and reads them in a pool of workers."""

import multiprocessing
import subprocess
from pathlib import Path

with Path("helper.log").open("w") as log:
    from mpi4py import MPI

    subprocess.run(["true"], stdout=log, check=True)
files = [Path(f"checkpoint{step}.dat") for step in range(5)]
for file in files:
    file.write_bytes(bytes(1 << 20))


def size_of(file):
    return len(file.read_bytes())


with multiprocessing.get_context("fork").Pool(4) as pool:
    assert sum(pool.map(size_of, 4 * files)) == 20 << 20
MPI.COMM_WORLD.Barrier()
