"""What the export tests share."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest

from motifdeck.export.request import Options
from motifdeck.export.run import export
from motifdeck.network.platform import platforms
from motifdeck.predict.sweep import predict

DECKS = Path(__file__).parent / "decks"
AWKWARD = DECKS / "awkward.deck"
JOBS = DECKS / "jobs.deck"


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not on PATH")


needs_simgrid = needs_program("smpirun")


def machines(file=None, **options):
    return platforms(file, {key: [str(value)] for key, value in options.items()})


def deck_file(folder, deck):
    """A deck's path, from that or its text."""
    if isinstance(deck, Path):
        return deck
    (folder / "test.deck").write_text(deck)
    return folder / "test.deck"


def exported(folder, deck, target, platform=None, options=None, **more):
    """The new folder, and the notes as one text."""
    out = folder / f"{target}{len(list(folder.iterdir()))}"
    machine = machines(**platform or {})[0]
    outcome = export(deck_file(folder, deck), target, out, platform=machine, options=Options(**options or {}), **more)
    return out, "\n".join(outcome.notes)


def rows(folder, deck, *, placements=("deck",), ranks=None, params=None, simulator="simgrid", file=None, **platform):
    """A prediction's."""
    found = machines(file, **platform)
    return predict(deck_file(folder, deck), found, placements, ranks=ranks, params=params, simulator=simulator).rows


def flow_rows(folder, deck, **more):
    with (exported(folder, deck, "flows", **more)[0] / "flows.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def messages(source, side="send"):
    """How many there are of each sender, receiver and size, as told by one side."""
    events = ((rank, event) for rank in range(source.ranks) for event in source.events(rank))
    if side == "send":
        return Counter((rank, e["to"], e.get("bytes", 0)) for rank, e in events if e["op"].startswith("send"))
    return Counter((e["from"], rank, e.get("recv_bytes", 0)) for rank, e in events if e["op"].endswith("recv"))
