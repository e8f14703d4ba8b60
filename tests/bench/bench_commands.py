"""What each command costs: to start, and for each event of real runs"""

import io
import os
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from measure import RUNS, Row, alternate

from corpus.scoring import ARCHIVES
from motifdeck import cli, load, open_run
from motifdeck.tables import MAX_EVENTS
from motifdeck_deck import ParsedDeck
from support import SHARED, corpus_runs, motifdeck

CODES = os.environ.get("CODES", "").split() or list(ARCHIVES)
SAMPLES = ("otf2/stencil4d-32", "dumpi/bgp-7", "darshan/ior-hdf5-dxt-4.darshan")


def seconds(action, *args):
    start = time.perf_counter()
    action(*args)
    return time.perf_counter() - start


def in_process(*words):
    """A command without its start. compare exits 1 for a difference, which is no concern here."""
    with patch.object(sys, "argv", ["motifdeck", *map(str, words)]), redirect_stdout(io.StringIO()):
        try:
            with redirect_stderr(io.StringIO()):
                cli.main()
        except SystemExit as stop:
            assert stop.code in (0, 1), stop.code


def load_tables(path):
    tables = load(path)
    ranks = tables.info["ranks"]
    return tables.pairs, tables.sites, tables.ranks, tables.events_of(range(ranks), MAX_EVENTS // ranks)


def deck_commands(deck, other):
    """Each command that takes a deck. `other` is what it is compared with."""
    out = deck.parent / "out"
    return {
        "info": ["info", deck],
        "compare": ["compare", other, deck],
        "report": ["report", deck, "-o", f"{out}.html", "--force"],
        "bundle": ["bundle", deck, "-o", f"{out}.tar.gz", "--force"],
        "export": ["export", deck, "--to", "goal", "-o", out, "--force"],
    }


def ten_times(deck):
    """A deck with ten of this one's job."""
    model = ParsedDeck.read(deck).model()
    model.jobs = [replace(model.jobs[0], name=f"job{k}") for k in range(10)]
    larger = deck.with_name("larger.deck")
    larger.write_text(model.text())
    return larger


def deck_costs(deck, other):
    commands = {name: seconds(in_process, *words) for name, words in deck_commands(deck, other).items()}
    return commands | {"load": seconds(load_tables, deck)}


def costs(recorded, folder):
    """The run's events, and each command's seconds: on the run and its deck, and on ten times that deck."""
    deck = folder / "run.deck"
    once = {
        "convert": seconds(in_process, "convert", recorded, "-o", deck, "--force"),
        "info of the run": seconds(in_process, "info", recorded),
        "load of the run": seconds(load_tables, recorded),
    }
    larger = ten_times(deck)
    return open_run(recorded).summary.calls, once | deck_costs(deck, recorded), deck_costs(larger, larger)


def cost_rows(title, measured):
    """`measured` has each input's events, and each command's seconds on it."""
    events = sum(count for count, _ in measured.values())
    for command in next(iter(measured.values()))[1]:
        spent = {name: by_command[command] for name, (_, by_command) in measured.items()}
        worst = max(spent, key=spent.get)
        value = f"{1e9 * sum(spent.values()) / events:,.0f} ns an event; the longest is {worst}, {spent[worst]:.1f} s"
        yield Row(f"{command}, beyond its start, on {title} ({events:,} events)", value)


def rows(folder):
    small = folder / "small.deck"
    small.write_text("[RANKS] 2\n[MOTIF] ring bytes=8 gap=1us\n")
    commands = deck_commands(small, small)
    starts = alternate(*(partial(seconds, motifdeck, *words) for words in commands.values()), runs=min(RUNS, 5))
    yield Row("A small info", f"{starts[0]:.2f} s", "0.3 s", starts[0].median <= 0.3)
    each = ", ".join(f"{name} {start.median:.2f} s" for name, start in zip(commands, starts, strict=True))
    yield Row("Each command on a deck of two calls", each)

    # This loads every library, so that no input pays for it.
    deck_costs(small, small)
    inputs = {code: corpus_runs(code, folder / code)[-1] for code in CODES}
    inputs |= {name: SHARED / "samples" / name for name in SAMPLES if SHARED.is_dir()}
    measured = {name: costs(recorded, folder) for name, recorded in inputs.items()}
    what = f"{len(inputs)} real runs"
    yield from cost_rows(what, {name: (events, once) for name, (events, once, _) in measured.items()})
    yield from cost_rows("ten times each", {name: (10 * events, ten) for name, (events, _, ten) in measured.items()})
