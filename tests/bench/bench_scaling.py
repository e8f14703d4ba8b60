"""A fitted deck on a million ranks"""

import time

from measure import RUNS, Row, Sample

from motifdeck.commands.fit import count
from motifdeck_deck import ParsedDeck
from motifdeck_extract.fit import Recording, fit

RANKS = 1_000_000
SOLVER = """[PARAMS] n=720 pz,py,px=grid(ranks,3)
[LOOP] 30
  [MOTIF] halo3d grid=px,py,pz periodic=yes bytes=8*n/py*n/pz,8*n/px*n/pz,8*n/px*n/py gap=n^3/ranks
  [MOTIF] allreduce bytes=8
[END]
"""


def first_event_ms(text, rank):
    start = time.perf_counter()
    next(ParsedDeck(text).expand(RANKS).events(rank))
    return (time.perf_counter() - start) * 1e3


def rows(folder):
    text = fit([Recording(f"run{n}", ParsedDeck(SOLVER).expand(n), None) for n in (12, 18, 27, 36)], count).text
    taken = Sample([first_event_ms(text, rank) for rank in range(0, RANKS, RANKS // (3 * RUNS))])
    value = f"{taken:.2f} ms, at worst {max(taken.values):.2f} ms"
    yield Row("From the deck's text to one rank's first event", value, "within 10 ms", max(taken.values) <= 10)
