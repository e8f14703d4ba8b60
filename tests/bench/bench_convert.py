"""motifdeck convert and fit on made-up traces from the real writer, and on an irregular code: speed and memory"""

import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from bench_commands import deck_commands, seconds
from bench_fidelity import Code
from measure import RUNS, TIMED, Row, alternate

from support import BIN, ENV, OPENMPI, ROOT, motifdeck, run

GIB = 2**30
# What each is, long_trace's arguments, and the events a second that it should reach.
TRACES = [
    ("A 26-neighbour halo with edges, drifting sizes, a split and a log", (100_000, 10, "whole", "halo"), 10e6),
    ("An all-to-all of random sizes, sent as messages", (128, 100, "whole", "alltoall"), 1e6),
    ("A wavefront of blocking calls", (65_536, 10, "whole", "sweep"), None),
    ("A 2-D solver", (1024, 890, "whole"), None),
    ("The same from a killed job, whose messages must be matched one by one", (1024, 890, "killed"), None),
]


class Conversions:
    """Times the whole command, start-up and the check of the deck included. `before` is its launcher."""

    def __init__(self, trace, name, *before):
        self.trace, self.deck, self.before = trace, trace.with_suffix(f".{name}.deck"), list(map(str, before))
        self.events = self.peak_bytes = 0

    def __call__(self):
        command = [*self.before, BIN / "motifdeck", "convert", self.trace, "-o", self.deck, "--force"]
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=os.environ | ENV | TIMED
        ) as process:
            report = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        taken = time.perf_counter() - start
        assert status == 0, report
        self.events = int(re.search(r"from ([\d,]+) calls", report)[1].replace(",", ""))
        self.peak_bytes = max(self.peak_bytes, 1024 * usage.ru_maxrss)
        return taken


def at_scale(threads):
    """One thread against two processes, and the commands that take the deck."""
    alone = Conversions(threads.trace, "alone", "taskset", "-c", min(os.sched_getaffinity(0)))
    launched = Conversions(threads.trace, "launched", *OPENMPI.launcher(2))
    one, two = alternate(alone, launched, runs=min(RUNS, 5))
    assert alone.deck.read_bytes() == launched.deck.read_bytes() == threads.deck.read_bytes()
    gain, gib = one.over(two), launched.peak_bytes / GIB
    value = f"{gain:.2f} times as fast ({two:.1f} s against {one:.1f} s), with at most {gib:.2f} GiB in each"
    yield Row("The same on two processes, against one with one thread", value, "1.7 times", gain.median >= 1.7)
    commands = deck_commands(threads.deck, threads.deck)
    for name in ("info", "compare", "report", "bundle"):
        (taken,) = alternate(partial(seconds, motifdeck, *commands[name]), runs=min(RUNS, 3))
        yield Row(f"{name} on that trace's deck", f"{taken:.1f} s", "5 s", taken.median <= 5)


def fit_row(folder):
    runs = [folder / f"solver-{ranks}" for ranks in (1024, 4096, 16_384)]
    for recorded, ranks in zip(runs, (1024, 4096, 16_384), strict=True):
        recorded.mkdir()
        run(folder / "long_trace", recorded, ranks, 40, "whole", timeout=900)
    command = partial(seconds, motifdeck, "fit", *runs, "-o", folder / "fitted.deck", "--force")
    (taken,) = alternate(command, runs=min(RUNS, 3))
    return Row("fit on 40 steps of that solver, on 1,024, 4,096 and 16,384 ranks", f"{taken:.1f} s")


def irregular_rows(folder):
    """Most of this run's steps are unlike each other, so the search for loops has the most to do."""
    runs = [folder / f"{ranks}.trace" for ranks in (4, 6, 8)]
    for recorded in runs:
        code = Code("qe_silicon", recorded.with_suffix(""), int(recorded.stem))
        code.launch([BIN / "motifdeck", "record", "-o", recorded, "--"], [], {})
    conversions = Conversions(runs[-1], "threads")
    fitting = partial(seconds, motifdeck, "fit", *runs, "-o", folder / "fitted.deck", "--force")
    converted, fitted = alternate(conversions, fitting, runs=min(RUNS, 3))
    yield Row(f"Quantum ESPRESSO with ScaLAPACK: {conversions.events:,} events from 8 ranks", f"{converted:.1f} s")
    yield Row("fit on its runs on 4, 6 and 8 ranks", f"{fitted:.1f} s")


def rows(folder):
    sources = [
        Path(__file__).with_name("long_trace.cpp"),
        *ROOT.glob("pmpi/trace/*.cpp"),
        *ROOT.glob("pmpi/encode/*.cpp"),
    ]
    includes = [f"-I{ROOT / name}" for name in ("pmpi", "replay")]
    run("c++", "-std=c++17", "-O2", *includes, *sources, "-lzstd", "-pthread", "-o", folder / "long_trace")
    for number, (what, words, target) in enumerate(TRACES):
        conversions = Conversions(folder / str(number), "threads")
        conversions.trace.mkdir()
        run(folder / "long_trace", conversions.trace, *words, timeout=900)
        (taken,) = alternate(conversions, runs=min(RUNS, 3))
        rate, gib = conversions.events / taken.median, conversions.peak_bytes / GIB
        yield Row(
            f"{what}: {conversions.events:,} events from {words[0]:,} ranks",
            f"{rate / 1e6:.2f} million events a second ({taken:.1f} s), in {gib:.2f} GiB",
            target and f"at least {target / 1e6:g} million, in 2 GiB",
            rate >= (target or 0) and gib <= 2,
        )
        yield from at_scale(conversions) if "halo" in words else ()
    yield fit_row(folder)
    yield from irregular_rows(folder)
