"""What each command costs: to start, on a deck of 100,000 ranks, and for each event of real runs"""

import os
import random
import sys
import time

from measure import RUNS, Row, alternate

from corpus.scoring import ARCHIVES
from support import BIN, SHARED, corpus_runs, info, run

CODES = os.environ.get("CODES", "").split() or list(ARCHIVES)
SAMPLES = ("otf2/stencil4d-32", "dumpi/bgp-7", "darshan/ior-hdf5-dxt-4.darshan")
HALO_RANKS, HALO_STEPS = 100_000, 40
LOAD = "import sys, motifdeck; run = motifdeck.load(sys.argv[1]); run.pairs, run.sites, run.ranks, run.events"


def seconds(*command):
    start = time.perf_counter()
    # compare exits 1 for a difference, which is no concern here.
    done = run(*command, status=None, timeout=900)
    assert done.returncode == 0 or "A and B differ" in done.stdout, done.stderr
    return time.perf_counter() - start


def deck_commands(deck, other):
    """Each command that takes a deck. `other` is what it is compared with."""
    out = deck.parent / "out"
    words = {
        "info": ["info", deck],
        "compare": ["compare", other, deck],
        "report": ["report", deck, "-o", f"{out}.html", "--force"],
        "bundle": ["bundle", deck, "-o", f"{out}.tar.gz", "--force"],
        "export": ["export", deck, "--to", "goal", "-o", out, "--force"],
    }
    return {name: [BIN / "motifdeck", *each] for name, each in words.items()} | {
        "load": [sys.executable, "-c", LOAD, deck]
    }


def run_commands(recorded, deck):
    return {
        "convert": [BIN / "motifdeck", "convert", recorded, "-o", deck, "--force"],
        "info of the run": [BIN / "motifdeck", "info", recorded],
        "load of the run": [sys.executable, "-c", LOAD, recorded],
    }


def halo_deck(path):
    """26 neighbours with edges, sizes that drift and differ between ranks, a split of the world, and rank 0's log."""
    draws = random.Random(0)
    drift = " ".join(str(1000 + 3 * step + draws.randrange(9)) for step in range(HALO_STEPS))
    pace = "\n".join(f"  {rank}: {draws.randrange(90, 111)}" for rank in range(HALO_RANKS))
    path.write_text(f"""
        [RANKS] {HALO_RANKS}
        [TABLE] drift *: {drift}
        [TABLE] pace {pace}
        [OP] comm_split new=1 grid=50,50,40 along=0,1
        [OP] open file=0 new=0 access=write create=yes on=0
        [LOOP] {HALO_STEPS}
          [MOTIF] halo3d grid=50,50,40 neighbors=all gap=10us*pace
            bytes=8*drift,8*drift,8*drift,320+8*(src%3),320,320,8
          [MOTIF] allreduce bytes=8 comm=1
          [OP] write handle=0 bytes=80 on=0
        [END]
        [OP] close handle=0 on=0
    """)
    return path


def ten_times(deck):
    """A deck that runs this one ten times over."""
    from motifdeck_deck import Kind, ParsedDeck, Statement

    model = ParsedDeck.read(deck).model()
    for job in model.jobs:
        procedures = [top for top in job.body if top.kind == Kind.PROC]
        job.body = [*procedures, Statement(Kind.LOOP, "10", body=[top for top in job.body if top.kind != Kind.PROC])]
    longer = deck.with_name("longer.deck")
    longer.write_text(model.text())
    return longer


def costs(recorded, folder, start):
    """The events, and each command's seconds beyond its start, on the run and its deck and on ten times that deck."""
    deck = folder / "run.deck"
    commands = run_commands(recorded, deck) | deck_commands(deck, recorded)
    once = {name: seconds(*command) - start[name] for name, command in commands.items()}
    longer = ten_times(deck)
    tenfold = {name: seconds(*command) - start[name] for name, command in deck_commands(longer, longer).items()}
    return info(deck, "--full")["calls"], once, tenfold


def cost_rows(title, measured):
    """`measured` has each input's events, and each command's seconds on it."""
    events = sum(count for count, _ in measured.values())
    for command in next(iter(measured.values()))[1]:
        spent = {name: max(by_command[command], 0) for name, (_, by_command) in measured.items()}
        worst = max(spent, key=spent.get)
        value = f"{1e9 * sum(spent.values()) / events:,.0f} ns an event; the longest is {worst}, {spent[worst]:.1f} s"
        yield Row(f"{command}, beyond its start, on {title} ({events:,} events)", value)


def rows(folder):
    small = folder / "small.deck"
    small.write_text("[RANKS] 2\n[MOTIF] ring bytes=8 gap=1us\n")
    commands = deck_commands(small, small)
    samples = alternate(*(lambda each=each: seconds(*each) for each in commands.values()), runs=min(RUNS, 5))
    start = {name: sample.median for name, sample in zip(commands, samples, strict=True)}
    yield Row("A small info", f"{samples[0]:.2f} s", "0.3 s", start["info"] <= 0.3)
    yield Row("Each command on a deck of four calls", ", ".join(f"{name} {s:.2f} s" for name, s in start.items()))
    start |= {"convert": start["info"], "info of the run": start["info"], "load of the run": start["load"]}

    halo = halo_deck(folder / "halo.deck")
    for name, command in list(deck_commands(halo, halo).items())[:4]:
        (taken,) = alternate(lambda command=command: seconds(*command), runs=min(RUNS, 3))
        yield Row(f"{name} on a 26-neighbour halo of {HALO_RANKS:,} ranks", f"{taken:.1f} s", "5 s", taken.median <= 5)

    inputs = {code: corpus_runs(code, folder / code)[-1] for code in CODES}
    inputs |= {name: SHARED / "samples" / name for name in SAMPLES if SHARED.is_dir()}
    measured = {name: costs(recorded, folder, start) for name, recorded in inputs.items()}
    what = f"{len(inputs)} real runs"
    yield from cost_rows(what, {name: (events, once) for name, (events, once, _) in measured.items()})
    yield from cost_rows("ten times each", {name: (10 * events, ten) for name, (events, _, ten) in measured.items()})
