"""Default decks against the codes that they came from, on 2 ranks

Each round runs the code, records it, converts that trace and replays the deck, so no one recording decides the result.
The code's time is from MPI_Init to MPI_Finalize, untraced. Its time in MPI can only be the recorded run's, which holds
the recorder's own cost. WORKLOADS="a b" picks some.
"""

import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

from measure import RUNS, TCP, TIMED, Row, Sample

from support import BIN, OPENMPI, WORKLOADS, info, motifdeck, replay, run, workload

RANKS = 2
ROUNDS = 2 * RUNS + 1
OVER_TCP = {"lammps_latency", "gromacs_water", "qe_silicon"}


class Code:
    def __init__(self, name, folder, ranks=RANKS):
        self.inputs, self.folder = folder / "inputs", folder / "run"
        self.command = workload(name, self.inputs, ranks)
        self.ranks = ranks

    def launch(self, before, between, env):
        """Run in a fresh copy of the inputs, as some codes restart from the files that they find."""
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.inputs, self.folder)
        run(*before, *OPENMPI.launcher(self.ranks), *between, *self.command, cwd=self.folder, env=env, timeout=600)

    def seconds(self, env, before=(), launcher_options=()):
        stopwatch = OPENMPI.compile(Path(__file__).with_name("stopwatch.c"), "-shared", "-fPIC")
        self.launch(before, [*launcher_options, "env", f"LD_PRELOAD={stopwatch}", "STOPWATCH=seconds"], env)
        return max(map(float, (self.folder / "seconds").read_text().split()))

    def record(self, deck, env=TIMED):
        """Write the deck, and return the recorded run's time and its mean time in MPI."""
        self.launch([BIN / "motifdeck", "record", "-o", "trace", "--"], [], env)
        motifdeck("convert", self.folder / "trace", "-o", deck, "--force")
        times = info(self.folder / "trace")["time"]
        return sum(times[f"{part}_seconds"] for part in ("compute", "mpi", "io")), times["mpi_seconds"]


def replayed(deck, env):
    done = replay(deck, RANKS, "--json", "-", "--io-dir", deck.parent, env=env, timeout=600)
    return json.loads(done.stdout)["jobs"][0]


def row(measure, deck, code, tolerance=None):
    excess = Sample(deck).excess_over(Sample(code))
    value = f"{excess:+.1%} of {Sample(code):.2f} s"
    if tolerance is None:
        return Row(measure, value)
    itself = Sample(code[1:]).excess_over(Sample(code[:-1]))
    value += f"; the code against itself {itself:+.1%}"
    return Row(measure, value, f"within {tolerance:.0%}", abs(excess.median) <= tolerance)


def workload_rows(name, folder):
    code, deck = Code(name, folder), folder / "code.deck"
    seen = defaultdict(list)
    for _ in range(ROUNDS):
        taken = {"code": code.seconds(TIMED)}
        taken["recorded"], taken["recorded mpi"] = code.record(deck)
        job = replayed(deck, TIMED)
        taken |= {"deck": job["seconds"], "deck mpi": job["mpi_seconds"]}
        if name in OVER_TCP:
            taken |= {"code tcp": code.seconds(TCP), "deck tcp": replayed(deck, TCP)["seconds"]}
        for key, seconds in taken.items():
            seen[key].append(seconds)
    yield row(f"{name}: total time", seen["deck"], seen["code"], 0.03)
    yield row(f"{name}: total time, against the run that was recorded", seen["deck"], seen["recorded"])
    yield row(f"{name}: time in MPI", seen["deck mpi"], seen["recorded mpi"], 0.15)
    if name in OVER_TCP:
        yield row(f"{name}: recorded over shared memory, both run over TCP", seen["deck tcp"], seen["code tcp"], 0.07)


def rows(folder):
    scripts = sorted(path.stem for path in WORKLOADS.glob("*.sh"))
    for name in os.environ.get("WORKLOADS", "").split() or scripts:
        yield from workload_rows(name, folder / name)
