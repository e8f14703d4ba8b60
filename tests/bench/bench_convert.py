"""motifdeck convert on a long trace from 1,024 ranks: speed, memory, and growth with the events"""

import os
import re
import subprocess
import time
from pathlib import Path

from measure import RUNS, Row, alternate

from support import BIN, ROOT, run

RANKS = 1024
# With this many, the longer trace has just over 100 million events.
STEPS = int(os.environ.get("STEPS", "8900"))
GIB = 2**30


def write_traces(folder):
    sources = [
        Path(__file__).with_name("long_trace.cpp"),
        ROOT / "pmpi/trace/writer.cpp",
        ROOT / "pmpi/trace/chunk.cpp",
    ]
    includes = [f"-I{ROOT / name}" for name in ("pmpi", "replay")]
    run("c++", "-std=c++17", "-O2", *includes, *sources, "-lzstd", "-pthread", "-o", folder / "long_trace")
    traces = {"short": (STEPS // 10, "whole"), "long": (STEPS, "whole"), "killed": (STEPS, "killed")}
    for name, run_kind in traces.items():
        (folder / name).mkdir()
        run(folder / "long_trace", folder / name, RANKS, *run_kind, timeout=900)
    return [folder / name for name in traces]


class Conversions:
    """Times the whole command, start-up and the check of the deck included."""

    def __init__(self, trace):
        self.trace = trace
        self.events = self.peak_bytes = 0

    def __call__(self):
        command = [BIN / "motifdeck", "convert", self.trace, "-o", self.trace.with_suffix(".deck"), "--force"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            report = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0, report
        self.events = int(re.search(r"from ([\d,]+) calls", report)[1].replace(",", ""))
        self.peak_bytes = max(self.peak_bytes, 1024 * usage.ru_maxrss)
        return seconds


def rows(folder):
    short, long, killed = map(Conversions, write_traces(folder))
    short_seconds, long_seconds = alternate(short, long, runs=min(RUNS, 5))
    rate = long.events / long_seconds.median / 1e6
    growth = long_seconds.median / short_seconds.median
    what = f"{long.events:,} events from {RANKS:,} ranks"
    yield Row(what, f"{rate:.2f} million events a second ({long_seconds:.1f} s)", "at least 5 million", rate >= 5)
    yield Row("Peak memory", f"{long.peak_bytes / GIB:.2f} GiB", "under 2 GiB", long.peak_bytes < 2 * GIB)
    yield Row(
        "Time for ten times the events",
        f"{growth:.1f} times as long (a tenth takes {short_seconds:.2f} s)",
        "at most 12 times",
        growth <= 12,
    )
    (seconds,) = alternate(killed, runs=min(RUNS, 3))
    rate = killed.events / seconds.median / 1e6
    value = f"{rate:.2f} million events a second ({seconds:.1f} s), in {killed.peak_bytes / GIB:.2f} GiB"
    yield Row("The long trace from a killed job, whose messages must be matched one by one", value)
