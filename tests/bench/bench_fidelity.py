"""Default decks against the codes that they came from, on 2 ranks

Each round runs the code, records it, converts that trace and replays the deck, so no one recording decides the result.
The code's time is from MPI_Init to MPI_Finalize, untraced; its time in MPI is the trace's. WORKLOADS="a b" picks some.
"""

import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

from measure import RUNS, TCP, TIMED, Row, Sample

from support import BIN, OPENMPI, SHARED, info, motifdeck, replay, run, workload

RANKS = 2
# A round is up to five launches of a real code.
ROUNDS = (RUNS + 1) // 2
OVER_TCP = {"lammps_latency", "gromacs_water", "qe_silicon"}


class Code:
    def __init__(self, name, folder):
        self.inputs, self.folder = folder / "inputs", folder / "run"
        self.command = workload(name, self.inputs, RANKS)

    def launch(self, before, between, env):
        """Run in a fresh copy of the inputs, as some codes restart from the files that they find."""
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.inputs, self.folder)
        run(*before, *OPENMPI.launcher(RANKS), *between, *self.command, cwd=self.folder, env=env, timeout=600)

    def seconds(self, env):
        stopwatch = OPENMPI.compile(Path(__file__).with_name("stopwatch.c"), "-shared", "-fPIC")
        self.launch([], ["env", f"LD_PRELOAD={stopwatch}", "STOPWATCH=seconds"], env)
        return max(map(float, (self.folder / "seconds").read_text().split()))

    def record(self, deck):
        """Write the deck, and return the recorded run's mean time in MPI."""
        self.launch([BIN / "motifdeck", "record", "-o", "trace", "--"], [], TIMED)
        motifdeck("convert", self.folder / "trace", "-o", deck, "--force")
        return info(self.folder / "trace")["time"]["mpi_seconds"]


def replayed(deck, env):
    done = replay(deck, RANKS, "--json", "-", "--io-dir", deck.parent, env=env, timeout=600)
    return json.loads(done.stdout)["jobs"][0]


def row(measure, pairs, tolerance):
    code, deck = (Sample(list(side)) for side in zip(*pairs, strict=True))
    excess = deck.median / code.median - 1
    value = f"deck {deck:.3f} s, code {code:.3f} s: {excess:+.1%}"
    return Row(measure, value, f"within {tolerance:.0%}", abs(excess) <= tolerance)


def workload_rows(name, folder):
    code, deck = Code(name, folder), folder / "code.deck"
    pairs = defaultdict(list)
    for _ in range(ROUNDS):
        seconds = code.seconds(TIMED)
        mpi_seconds = code.record(deck)
        job = replayed(deck, TIMED)
        pairs["total time", 0.03].append((seconds, job["seconds"]))
        pairs["time in MPI", 0.15].append((mpi_seconds, job["mpi_seconds"]))
        if name in OVER_TCP:
            pair = code.seconds(TCP), replayed(deck, TCP)["seconds"]
            pairs["recorded over shared memory, both run over TCP", 0.07].append(pair)
    for (measure, tolerance), values in pairs.items():
        yield row(f"{name}: {measure}", values, tolerance)


def rows(folder):
    scripts = sorted(path.stem for path in (SHARED / "workloads").glob("*.sh"))
    if not scripts:
        print("  skipped: the folder ../shared is absent")
    for name in os.environ.get("WORKLOADS", "").split() or scripts:
        yield from workload_rows(name, folder / name)
