"""Darshan logs: a million DXT segments, and the cost of each file's record"""

import sys
import time

from measure import RUNS, Row, alternate

from darshan_logs import LogWriter, in_turn
from motifdeck.formats import open_input
from support import BIN, run

RANKS, SEGMENTS = 16, 1_000_000
READ = "import darshan, sys; darshan.DarshanReport(sys.argv[1], read_all=True)"


def seconds(command, *args):
    start = time.perf_counter()
    command(*args)
    return time.perf_counter() - start


def segments_log(path, segments):
    log, each = LogWriter(RANKS, seconds=100), segments // RANKS // 2
    for rank in range(RANKS):
        writes, reads = (in_turn(each, 4096, rank * 4096, RANKS * 4096, at_s, takes_s=5e-4) for at_s in (1, 50))
        log.accesses("shared", rank, writes, reads, dxt=True)
    return log.write(path)


def files_log(path, files, alike):
    """Ten files for each rank, of one size or each of its own."""
    log = LogWriter(files // 10, seconds=20)
    for file in range(files):
        log.accesses(str(file), file // 10, in_turn(4, 4096 + file * (not alike), at_s=1 + file % 10))
    return log.write(path)


def rows(folder):
    path = segments_log(folder / "dxt.darshan", SEGMENTS)
    ours, theirs = alternate(
        lambda: seconds(run, BIN / "motifdeck", "convert", path, "-o", folder / "dxt.deck", "--force"),
        lambda: seconds(run, sys.executable, "-c", READ, path),
        runs=min(RUNS, 5),
    )
    ratio = ours.median / theirs.median
    value = f"{ratio:.1f} times ({ours:.2f} s against {theirs:.2f} s)"
    yield Row("convert, against PyDarshan reading the log", value, "under 10 times", ratio < 10)
    for alike, kind in ((True, "alike"), (False, "all different")):
        logs = {files: files_log(folder / f"{files}.darshan", files, alike) for files in (2_000, 20_000)}
        sides = [lambda log=log, files=files: seconds(open_input, log) / files * 1e6 for files, log in logs.items()]
        small, large = alternate(*sides, runs=min(RUNS, 3))
        yield Row(f"From counters to a deck, 2,000 and 20,000 files {kind}", f"{small:.0f} and {large:.0f} us a file")
