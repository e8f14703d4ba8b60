"""OTF2 and DUMPI import: events a second, from opening the log to the last rank's last event"""

import time

from measure import Row, alternate

from importers import dumpi_writer as d
from importers import made_logs
from importers.imported import source_of
from motifdeck import summarise

RANKS = 8
STEPS = 40_000
# A receive, a send and a wait. OTF2 takes ten records for them.
EVENTS = RANKS * STEPS * 3
TARGET = 2e6


def dumpi_ring(folder):
    ranks = [d.Rank() for _ in range(RANKS)]
    for r, rank in enumerate(ranks):
        for step in range(STEPS):
            rank.irecv(1000, d.BYTE, (r - 1) % RANKS, 0, d.WORLD, 2)
            rank.isend(100 + step % 7, d.BYTE, (r + 1) % RANKS, 0, d.WORLD, 3)
            rank.waitall(2, [2, 3])
    return d.write(folder, ranks)


def millions_a_second(log):
    start = time.perf_counter()
    assert summarise(source_of(log)).messages == RANKS * STEPS
    return EVENTS / (time.perf_counter() - start) / 1e6


def rows(folder):
    otf2, dumpi = made_logs.otf2_ring(folder / "otf2", RANKS, STEPS), dumpi_ring(folder / "dumpi")
    rates = alternate(lambda: millions_a_second(otf2), lambda: millions_a_second(dumpi))
    for name, rate in zip(("OTF2", "DUMPI"), rates, strict=True):
        yield Row(
            f"{name} import and summary of {EVENTS:,} events",
            f"{rate:.2f} million events a second",
            "at least 2 million",
            rate.median * 1e6 >= TARGET,
        )
