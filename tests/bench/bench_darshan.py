"""Converting a Darshan log with a million DXT segments"""

import sys
import time

from measure import RUNS, Row, alternate

from darshan_logs import LogWriter, in_turn
from support import motifdeck, run

RANKS, SEGMENTS = 16, 1_000_000
READ = "import darshan, sys; darshan.DarshanReport(sys.argv[1], read_all=True)"


def rows(folder):
    log, each = LogWriter(RANKS, seconds=100), SEGMENTS // RANKS // 2
    for rank in range(RANKS):
        writes, reads = (in_turn(each, 4096, rank * 4096, RANKS * 4096, at_s, takes_s=5e-4) for at_s in (1, 50))
        log.accesses("shared", rank, writes, reads, dxt=True)
    path = log.write(folder / "dxt.darshan")

    def seconds(command, *args):
        start = time.perf_counter()
        command(*args)
        return time.perf_counter() - start

    ours, theirs = alternate(
        lambda: seconds(motifdeck, "convert", path, "-o", folder / "dxt.deck", "--force"),
        lambda: seconds(run, sys.executable, "-c", READ, path),
        runs=min(RUNS, 5),
    )
    ratio = ours.median / theirs.median
    value = f"{ratio:.1f} times ({ours:.2f} s against {theirs:.2f} s)"
    yield Row("convert, against PyDarshan reading the log", value, "under 10 times", ratio < 10)
