"""Fitted decks: on a million ranks, and on more hosts of the testbed than they were fitted on

Each code is recorded on at most 9 ranks over shared memory. It and its deck then run on 16 hosts, whose links are set
so that the bytes alone take about 8 s.
"""

import os
import time

from bench_fidelity import Code
from bench_hosts import FORWARDED, bits_per_host, replayed
from measure import RUNS, Row, Sample, alternate

from motifdeck.commands.fit import count
from motifdeck_deck import ParsedDeck
from motifdeck_extract.fit import Recording, fit
from support import BIN, TESTBED, has_testbed, motifdeck

RANKS = 1_000_000
HOSTS, NETWORK_SECONDS = 16, 8
COUNTS = (4, 6, 8)
# Sixteen hosts share two cores, so each code's work is cut: a file of its input and a change to it, and more options.
CODES = {
    "lammps_melt": ("melt.in", "run 1200", "run 200", []),
    "qe_silicon": ("si.in", "6 6 6", "2 2 2", ["-nd", 1, "-nk", 1]),
    "gromacs_water": ("water.mdp", "", "", ["-nsteps", 100, "-npme", 0, "-dlb", "no"]),
}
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


def hosts_row(name, folder):
    file, old, new, options = CODES[name]
    code, deck = Code(name, folder), folder / "any.deck"
    code.command += options
    (code.inputs / file).write_text((code.inputs / file).read_text().replace(old, new))
    for code.ranks in COUNTS:
        code.launch([BIN / "motifdeck", "record", "-o", folder / f"{code.ranks}.trace", "--"], [], {})
    motifdeck("fit", *folder.glob("*.trace"), "-o", deck)
    code.ranks = HOSTS
    rate = f"{max(round(bits_per_host(deck, HOSTS) / NETWORK_SECONDS / 1e3), 1)}kbit"
    real, ours = alternate(
        lambda: code.seconds({}, before=[TESTBED, HOSTS, rate], launcher_options=FORWARDED),
        lambda: replayed(deck, HOSTS, rate, "--io-dir", folder)["seconds"],
        runs=min(RUNS, 2),
    )
    excess = ours.excess_over(real)
    measure = f"{name}, fitted on {COUNTS}, on {HOSTS} hosts at {rate}/s: deck against code"
    return Row(measure, f"{excess:+.1%} of {real:.1f} s", "within 10%", abs(excess.median) <= 0.1)


def rows(folder):
    text = fit([Recording(f"run{n}", ParsedDeck(SOLVER).expand(n), None) for n in (12, 18, 27, 36)], count).text
    taken = Sample([first_event_ms(text, rank) for rank in range(0, RANKS, RANKS // (3 * RUNS))])
    value = f"{taken:.2f} ms, at worst {max(taken.values):.2f} ms"
    yield Row("From the deck's text to one rank's first event", value, "within 10 ms", max(taken.values) <= 10)
    for name in (os.environ.get("WORKLOADS", "").split() or CODES) if has_testbed() else ():
        yield hosts_row(name, folder / name)
