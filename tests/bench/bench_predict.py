"""Prediction: its cost against hand-written SMPI, and its error against LAMMPS"""

import csv
import re
import shutil
import time
from functools import partial
from pathlib import Path

from measure import RUNS, TCP, TIMED, Row, alternate

from support import OPENMPI, SHARED, motifdeck, run, workload

SIDE, STEPS, BYTES = 8, 10, 32768
HALO = f"[LOOP] {STEPS}\n[MOTIF] compute time=1ms\n[MOTIF] halo3d grid={SIDE},{SIDE},{SIDE} bytes={BYTES}\n[END]\n"


def wall_seconds(command, *args, **options):
    start = time.perf_counter()
    command(*args, **options)
    return time.perf_counter() - start


def predicted_seconds(folder, deck, *options):
    motifdeck("predict", deck, *options, "--csv", "predicted.csv", "--force", cwd=folder, timeout=900)
    with (folder / "predicted.csv").open() as file:
        return float(next(csv.DictReader(file))["seconds"])


def cost(folder):
    """Both sides run on the same platform file, with SMPI's options for speed."""
    ranks = SIDE**3
    (folder / "halo.deck").write_text(HALO)
    motifdeck("export", "halo.deck", "--to", "simgrid", "-o", "smpi", "--ranks", ranks, cwd=folder)
    run("smpicc", "-O2", Path(__file__).with_name("smpi_halo.c"), "-o", folder / "smpi/halo")
    by_hand = ["smpirun", "-no-privatize", "-np", ranks, "-platform", "platform.xml", "-hostfile", "hosts", "./halo"]
    by_hand += [SIDE, STEPS, BYTES, "--cfg=smpi/simulate-computation:no"]
    ours, theirs = alternate(
        lambda: wall_seconds(predicted_seconds, folder, "halo.deck", "--ranks", ranks),
        lambda: wall_seconds(run, *by_hand, cwd=folder / "smpi", timeout=900),
        runs=min(RUNS, 3),
    )
    ratio = ours.median / theirs.median
    measure = f"predict over hand-written SMPI, a {STEPS}-step halo on {ranks} ranks"
    return Row(measure, f"{ratio:.2f} ({ours:.2f} s against {theirs:.2f} s)", "at most 1.5", ratio <= 1.5)


def errors(folder):
    """The deck is recorded over shared memory, and predicted for both transports."""
    launch = [*OPENMPI.launcher(2), *workload("lammps_latency", folder, 2)]

    def recorded():
        shutil.rmtree(folder / "trace", ignore_errors=True)
        motifdeck("record", "-o", "trace", "--", *launch, cwd=folder, env=TIMED)
        motifdeck("convert", "trace", "-o", "lammps.deck", "--force", cwd=folder)

    def predicted(env):
        recorded()
        motifdeck("calibrate", "-o", "here.platform", "--force", "--", *OPENMPI.launcher(2), cwd=folder, env=env)
        return predicted_seconds(folder, "lammps.deck", "--platform", "here.platform")

    def measured(env):
        # The main loop is all but a few milliseconds of the time from MPI_Init to MPI_Finalize.
        return float(re.search(r"Loop time of ([\d.]+)", run(*launch, cwd=folder, env=env).stdout)[1])

    for name, env in (("shared memory", TIMED), ("TCP", TCP)):
        ours, real = alternate(partial(predicted, env), partial(measured, env), runs=min(RUNS, 5))
        error = ours.median / real.median - 1
        value = f"{error:+.1%} ({ours:.3f} s against {real:.3f} s)"
        yield Row(f"Calibrated prediction of lammps_latency over {name}", value, "within 15%", abs(error) <= 0.15)


def rows(folder):
    yield cost(folder)
    if SHARED.is_dir():
        yield from errors(folder)
