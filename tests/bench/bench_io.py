"""Decks of storage-bound programs against the programs"""

import json
import os
from pathlib import Path

from measure import RUNS, TIMED, Row, alternate

from capture.capturing import record
from support import OPENMPI, motifdeck, replay, run

# Workers must be free to use the other cores.
UNBOUND = TIMED | {"OMPI_MCA_hwloc_base_binding_policy": "none"}
USERS = {
    "synchronous": ("a writer with O_DSYNC", {}),
    "direct": ("a reader with O_DIRECT", {"input": 256 << 20}),
    "metadata": ("a storm of 80,000 metadata calls", {}),
    "loader": ("a data loader with four workers", {f"samples/{sample}": 1 << 17 for sample in range(1024)}),
}


def start_afresh(folder, inputs):
    """As the replay does: no output, and new inputs that are in no cache of the kernel's."""
    (folder / "output").unlink(missing_ok=True)
    for name, size in inputs.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        with (folder / name).open("wb") as file:
            file.write(os.urandom(size))
            file.flush()
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare(folder, user):
    title, inputs = USERS[user]
    command = (OPENMPI.compile(Path(__file__).parent / "storage_users.c", "-O2"), user)
    folder.mkdir()
    start_afresh(folder, inputs)
    record(folder / "trace", 1, *command, cwd=folder, env=UNBOUND)
    motifdeck("convert", folder / "trace", "-o", folder / "run.deck")

    def program():
        start_afresh(folder, inputs)
        return float(run(*OPENMPI.launcher(1), *command, cwd=folder, env=UNBOUND).stdout)

    def deck():
        done = replay(folder / "run.deck", 1, "--json", "-", "--io-dir", folder, env=UNBOUND)
        return json.loads(done.stdout)["jobs"][0]["seconds"]

    ours, real = alternate(deck, program, runs=RUNS)
    excess = ours.excess_over(real)
    value = f"{excess:+.1%} ({ours:.2f} s against {real:.2f} s)"
    return Row(f"the deck of {title}, against the program", value, "within 10%", abs(excess.median) <= 0.1)


def rows(folder):
    for user in USERS:
        yield compare(folder / user, user)
