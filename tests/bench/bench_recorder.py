"""The recorder's cost in time and bytes, beside EZTrace's."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

from measure import RUNS, TIMED, Row, Sample, alternate

from capture.capturing import helper, library, record
from support import OPENMPI, run, workload

SUMMARY = {"MOTIFDECK_TIMING": "summary"}


class Runner:
    """Runs one command plainly or under a tracer, and gives its output and the bytes of its trace."""

    def __init__(self, folder, ranks, *command):
        self.folder, self.ranks, self.command = folder, ranks, command

    def plain(self):
        return run(*OPENMPI.launcher(self.ranks), *self.command, cwd=self.folder, env=TIMED).stdout, 0

    def ours(self, settings=None):
        trace = self.folder / "trace"
        return self.finish(record(trace, self.ranks, *self.command, settings=settings, cwd=self.folder, env=TIMED))

    def eztrace(self):
        tracer = ["eztrace", "-t", "openmpi", "-o", self.folder / "trace"]
        return self.finish(run(*OPENMPI.launcher(self.ranks), *tracer, *self.command, cwd=self.folder, env=TIMED))

    def finish(self, result):
        size = sum(path.stat().st_size for path in (self.folder / "trace").rglob("*") if path.is_file())
        shutil.rmtree(self.folder / "trace")
        return result.stdout, size


def figure(pattern, side):
    return lambda: float(re.search(pattern, side()[0])[1])


def added_time(folder, sizes):
    runner = Runner(folder, 1, OPENMPI.compile(Path(__file__).with_name("cheap_calls.c")), 200000, sizes)
    sides = (figure(r"ns_per_call (\S+)", side) for side in (runner.plain, runner.ours, runner.eztrace))
    plain, *traced = alternate(*sides, runs=5 * RUNS)
    ours, theirs = (Sample([a - b for a, b in zip(side.values, plain.values, strict=True)]) for side in traced)
    share = ours.over(theirs)
    return Row(
        f"Time added per call, {sizes} sizes",
        f"{share:.3f} of EZTrace's ({ours:.0f} ns against {theirs:.0f} ns); untraced {plain:.0f} ns",
        "at most 1/6",
        share.median <= 1 / 6,
    )


def regular_growth(folder):
    short, long = (Runner(folder, 2, helper("ring.c"), steps).ours(SUMMARY)[1] for steps in (10000, 1000000))
    return Row(
        "A regular stencil with --timing summary, run 100 times as long",
        f"{short:,} and {long:,} bytes ({long / short:.2f} times)",
        "at most twice the size",
        long <= 2 * short,
    )


def slowdown(folder):
    runner = Runner(folder, 2, *workload("lammps_latency", folder, 2))
    sides = (figure(r"Loop time of (\S+)", side) for side in (runner.plain, runner.ours, runner.plain))
    plain, ours, again = alternate(*sides, runs=9 * RUNS)
    excess = Sample(ours.excess_over(plain).values + ours.excess_over(again).values)
    return Row(
        "Slowdown of lammps_latency on 2 ranks",
        f"{excess:+.1%} of {plain:.2f} s; untraced against itself {again.excess_over(plain):+.1%}",
        "at most 2%",
        excess.median <= 0.02,
    )


def hpcc_slowdown(folder):
    runner = Runner(folder, 2, *workload("hpcc", folder, 2))
    stopwatch = OPENMPI.compile(Path(__file__).with_name("stopwatch.c"), "-shared", "-fPIC")

    def seconds(preload):
        log = folder / "seconds"
        log.unlink(missing_ok=True)
        record(
            folder / "trace",
            2,
            *runner.command,
            settings={"LD_PRELOAD": preload, "STOPWATCH": log},
            cwd=folder,
            env=TIMED,
        )
        shutil.rmtree(folder / "trace", ignore_errors=True)
        return max(map(float, log.read_text().split()))

    sides = (partial(seconds, preload) for preload in (stopwatch, f"{library()}:{stopwatch}", stopwatch))
    plain, ours, again = alternate(*sides, runs=3 * RUNS)
    excess = Sample(ours.excess_over(plain).values + ours.excess_over(again).values)
    return Row(
        "Slowdown of hpcc on 2 ranks",
        f"{excess:+.1%} of {plain:.2f} s; untraced against itself {again.excess_over(plain):+.1%}",
        "at most 5%",
        excess.median <= 0.05,
    )


def memory(folder):
    runner = Runner(folder, 1, helper("irregular.c"), 2000000)
    plain, ours = (json.loads(side()[0])["peak_kib"] / 1024 for side in (runner.plain, runner.ours))
    return Row(
        "Memory on a rank, for 6 million irregular calls", f"{ours - plain:.1f} MiB", "under 16 MiB", ours - plain < 16
    )


def melt_sizes(folder):
    runner = Runner(folder, 2, *workload("lammps_melt", folder, 2))
    (ours,) = alternate(lambda: runner.ours()[1], runs=min(RUNS, 3))
    theirs, summary = runner.eztrace()[1], runner.ours(SUMMARY)[1]
    yield Row(
        "Trace of lammps_melt on 2 ranks",
        f"{ours:,.0f} bytes, EZTrace {theirs:,} (1/{theirs / ours.median:.1f})",
        "at most 22,798 bytes",
        ours.median <= 22798,
    )
    yield Row("The same with --timing summary", f"{summary:,} bytes", "at most 10 kB", summary <= 10000)


def rows(folder):
    for sizes in ("fixed", "random"):
        yield added_time(folder, sizes)
    yield regular_growth(folder)
    yield memory(folder)
    yield slowdown(folder / "latency")
    yield hpcc_slowdown(folder / "hpcc")
    yield from melt_sizes(folder / "melt")
