"""Prediction: its cost against hand-written SMPI, and its error against LAMMPS and on the testbed"""

import csv
import json
import re
import shutil
import time
from functools import partial
from pathlib import Path

from measure import RUNS, TCP, TIMED, Row, alternate

from support import OPENMPI, corpus_runs, has_testbed, motifdeck, on_testbed, run, workload

SIDE, STEPS, BYTES = 8, 10, 32768
HALO = f"[LOOP] {STEPS}\n[MOTIF] compute time=1ms\n[MOTIF] halo3d grid={SIDE},{SIDE},{SIDE} bytes={BYTES}\n[END]\n"
RATE, TRUNK_HOSTS = "200mbit", 8
# Codes whose time is on the wire, and their ranks. The hosts share two cores, which would set the time of the rest.
CORPUS = {"comd_strong": 8, "swfft": 8, "npb_bt": 4, "npb_lu": 4, "npb_cg": 4, "qe": 2}
# Half of each job is on each side of the trunk.
BESIDE = """[JOB_NAME] halo
[NID_LIST] 0,1,4,5
[MOTIF] halo2d grid=2,2 periodic=yes bytes=48KiB gap=1ms iterations=40
[JOB_NAME] noise
[NID_LIST] 2,3,6,7
[CONGESTOR]
[MOTIF] alltoall bytes=48KiB iterations=4
"""


def wall_seconds(command, *args, **options):
    start = time.perf_counter()
    command(*args, **options)
    return time.perf_counter() - start


def predicted_seconds(folder, deck, *options, column="seconds"):
    motifdeck("predict", deck, *options, "--csv", "predicted.csv", "--force", cwd=folder, timeout=900)
    with (folder / "predicted.csv").open() as file:
        return float(next(csv.DictReader(file))[column])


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
        runs=min(RUNS, 2),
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
        ours, real = alternate(partial(predicted, env), partial(measured, env), runs=min(RUNS, 3))
        error = ours.median / real.median - 1
        value = f"{error:+.1%} ({ours:.3f} s against {real:.3f} s)"
        yield Row(f"Calibrated prediction of lammps_latency over {name}", value, "within 15%", abs(error) <= 0.15)


def large_halo(folder):
    (folder / "halo4096.deck").write_text(HALO.replace(f" grid={SIDE},{SIDE},{SIDE}", ""))
    start = time.perf_counter()
    said = motifdeck("predict", "halo4096.deck", "--ranks", 4096, cwd=folder, timeout=900).stderr
    seconds, notice = time.perf_counter() - start, re.search(r"roughly [^;]*", said)
    value = f"{seconds:.1f} s" + (f", announced as {notice[0]}" if notice else "")
    target = "at most 30 s, or a message at the start"
    return Row(f"predict, a {STEPS}-step halo on 4,096 ranks", value, target, seconds <= 30 or bool(notice))


def replayed(folder, deck, hosts, *options, trunk=None):
    """The first job's results."""
    (folder / "testbed.json").unlink(missing_ok=True)
    replay = ["motifdeck-replay", deck, "--quiet", "--json", "testbed.json"]
    on_testbed(hosts, RATE, "mpirun", "-n", hosts, *replay, *options, trunk=trunk, cwd=folder, timeout=600)
    return json.loads((folder / "testbed.json").read_text())["jobs"][0]


def error_row(measure, ours, real, unit):
    error = ours / real - 1
    return Row(measure, f"{error:+.1%} ({ours:.3f}{unit} against {real:.3f}{unit})", "within 10%", abs(error) <= 0.1)


def testbed_errors(folder):
    (folder / "calibrate.deck").write_text(motifdeck("calibrate", "--print-deck").stdout)
    replayed(folder, "calibrate.deck", 2, "--warmup", 0, "--repeats", 1)
    motifdeck("calibrate", "--results", "testbed.json", "-o", "testbed.platform", cwd=folder)
    platform, passes = ("--platform", "testbed.platform"), ("--warmup", 1, "--repeats", min(RUNS, 3))
    for code, ranks in CORPUS.items():
        [trace] = (path for path in corpus_runs(code, folder / code) if path.stem == str(ranks))
        motifdeck("convert", trace, "-o", f"{code}.deck", cwd=folder)
        real = replayed(folder, f"{code}.deck", ranks, *passes)["seconds"]
        ours = predicted_seconds(folder, f"{code}.deck", *platform)
        yield error_row(f"Prediction of {code} on {ranks} hosts of the testbed at {RATE}", ours, real, " s")
    (folder / "beside.deck").write_text(BESIDE)
    real = replayed(folder, "beside.deck", TRUNK_HOSTS, *passes, "--alone", trunk=RATE)["congestion_impact"]["median"]
    # Two routers with one link between them.
    ours = predicted_seconds(folder, "beside.deck", *platform, "--shape", "2x1:4", column="congestion_impact")
    yield error_row("Prediction of a halo's slowdown beside an all-to-all, across a shared trunk", ours, real, "")


def rows(folder):
    yield cost(folder)
    yield large_halo(folder)
    yield from errors(folder)
    if has_testbed():
        yield from testbed_errors(folder)
