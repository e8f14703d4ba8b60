"""motifdeck convert on made-up traces from the real writer: speed and memory"""

import os
import re
import subprocess
import time
from pathlib import Path

from measure import RUNS, Row, alternate

from support import BIN, ROOT, run

GIB = 2**30
# What each is, long_trace's arguments, and the events a second that it should reach.
TRACES = [
    ("A 26-neighbour halo with edges, drifting sizes, a split and a log", (100_000, 10, "whole", "halo"), 10e6),
    ("An all-to-all of random sizes, sent as messages", (128, 100, "whole", "alltoall"), 1e6),
    ("A 2-D solver", (1024, 890, "whole"), None),
    ("The same from a killed job, whose messages must be matched one by one", (1024, 890, "killed"), None),
]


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
    sources = [
        Path(__file__).with_name("long_trace.cpp"),
        *ROOT.glob("pmpi/trace/*.cpp"),
        *ROOT.glob("pmpi/encode/*.cpp"),
    ]
    includes = [f"-I{ROOT / name}" for name in ("pmpi", "replay")]
    run("c++", "-std=c++17", "-O2", *includes, *sources, "-lzstd", "-pthread", "-o", folder / "long_trace")
    for number, (what, words, target) in enumerate(TRACES):
        conversions = Conversions(folder / str(number))
        conversions.trace.mkdir()
        run(folder / "long_trace", conversions.trace, *words, timeout=900)
        (seconds,) = alternate(conversions, runs=min(RUNS, 3))
        rate, gib = conversions.events / seconds.median, conversions.peak_bytes / GIB
        yield Row(
            f"{what}: {conversions.events:,} events from {words[0]:,} ranks",
            f"{rate / 1e6:.2f} million events a second ({seconds:.1f} s), in {gib:.2f} GiB",
            target and f"at least {target / 1e6:g} million, in 2 GiB",
            rate >= (target or 0) and gib <= 2,
        )
