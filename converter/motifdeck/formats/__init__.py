"""Inputs. Each file here is one format, with `recognises(path)` and `read(path)`; anything else is read as a deck."""

import importlib
import pkgutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from motifdeck_deck import Error, Job, ParsedDeck, Source


@dataclass
class Input:
    """A run's events, or a deck: the file itself, or what a log of counters amounts to."""

    path: Path
    kind: str
    source: Source | None = None
    deck: ParsedDeck | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """What only this format knows. It is laid over the summary that `info` makes from the events."""

    @cached_property
    def jobs(self) -> list[Job]:
        """The deck's, to read and not to change. Long tables make them slow to build."""
        return self.deck.model().jobs if self.deck else []


def open_input(path: Path) -> Input:
    if not path.exists():
        raise Error(f"{path}: no such file or folder")
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if module.recognises(path):
            opened: Input = module.read(path)
            return opened
    if path.is_dir():
        raise Error(f"{path} holds no trace or log; `motifdeck record -o DIR -- mpirun ...` makes one")
    return Input(path, "deck", deck=ParsedDeck.read(path))
