"""From a deck to a bundle's files and its owner's key."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from motifdeck.bundling.archive import bundle_files
from motifdeck.bundling.rounding import Edit, round_deck
from motifdeck.bundling.sanitise import Renaming, sanitise
from motifdeck.comparison import Comparison, compare
from motifdeck.formats import Input, open_input
from motifdeck.formats.bundle import DECK
from motifdeck.runs import Launch, Run, run_of
from motifdeck_deck import Deck, Error, ParsedDeck, Progress
from motifdeck_native.summary import dry_run

MOST_DRY_RUN_WORK = 200_000_000


@dataclass
class Bundle:
    files: dict[str, bytes]
    key: dict[str, Any]
    """What the owner needs to read the vendor's results. It never enters the archive."""
    renaming: Renaming
    rounding_cost: Comparison | None
    left_exact: list[Edit]


def _run_of_text(text: str, ranks: Launch, progress: Progress | None) -> Run:
    run = run_of(Input(Path(DECK), "deck", deck=ParsedDeck(text, DECK)), ranks)
    run.progress = progress
    return run


def _replays(deck: Deck, exact: Run) -> bool:
    """Every deck gets the check that a replay starts with, and one that is short enough a dry run to its end."""
    try:
        run = _run_of_text(deck.text(), [job.ranks for job in exact.jobs], None)
        for job in run.jobs if exact.summary.work <= MOST_DRY_RUN_WORK else []:
            dry_run(job.source(), exact.progress)
    except Error:
        return False
    return True


def make_bundle(
    path: Path,
    ranks: int | None = None,
    keep_hdf5: bool = False,
    rounding: float | None = None,
    progress: Progress | None = None,
) -> Bundle:
    opened = open_input(path)
    if opened.kind != "deck" or opened.deck is None:
        raise Error(f"{path} is not a deck; `motifdeck convert {path} -o FILE.deck` makes one from a trace or log")
    sizes = [job.ranks for job in run_of(opened, ranks).jobs]
    deck = opened.deck.model()
    renaming = sanitise(deck, str(path), keep_hdf5)
    text = deck.text()
    run = _run_of_text(text, sizes, progress)
    cost, rounded = None, None
    if rounding:
        exact = run
        rounded = round_deck(deck, rounding, lambda trial: _replays(trial, exact))
        text = rounded.deck.text()
        run = _run_of_text(text, sizes, progress)
        cost = compare(exact, run)
    lines = {
        sent.line: original.line
        for job, model in zip(run.jobs, deck.jobs, strict=True)
        for sent, original in zip(job.model.walk(), model.walk(), strict=True)
    }
    key = {
        "format": "motifdeck-key",
        "version": 1,
        "deck": str(path),
        "bundled_deck_sha256": hashlib.sha256(text.encode()).hexdigest(),
        "names": {new: old for names in renaming.names.values() for old, new in names.items()},
        "lines": lines,
        "dropped": renaming.dropped,
    }
    files = bundle_files(text, run, renaming, rounded=rounded)
    return Bundle(files, key, renaming, cost, rounded.left_exact if rounded else [])
