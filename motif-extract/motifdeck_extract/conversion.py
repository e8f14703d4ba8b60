"""One run's events to a deck (docs/converting.md)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from motifdeck_deck import Progress, Source
from motifdeck_native import extract


@dataclass(frozen=True)
class Conversion:
    text: str
    """The deck, which has been expanded and compared with the run."""
    ranks: int
    events: int
    omitted: dict[str, int]
    """What was dropped or cannot be replayed, and how many times."""
    messages: int
    bytes: int
    motif_messages: int
    motif_bytes: int
    """Point-to-point traffic, and the part of it that is in named motifs."""
    fallbacks: list[str]
    """Each shorter form that failed its check, and why."""


class CriticalPath(NamedTuple):
    ideal_ns: float
    slow_ns: float


def convert(
    source: Source,
    exact: bool = False,
    progress: Progress | None = None,
    *,
    io: bool = True,
    from_seconds: float = 0,
    to_seconds: float | None = None,
    notes: Mapping[str, object] | None = None,
    comment: str = "",
    team: extract.Team | None = None,
) -> Conversion:
    """With `exact`, the deck keeps every size, time and order. `notes` and `comment` go into it as they are."""
    pairs = [(key, str(value)) for key, value in (notes or {}).items()]
    stretch = round(from_seconds * 1e9), None if to_seconds is None else round(to_seconds * 1e9)
    return Conversion(**extract.convert(source, exact, io, *stretch, pairs, comment, progress, team or extract.Team()))


def tidy(source: Source, progress: Progress | None = None, *, exact: bool = False) -> Source:
    """The events that a deck of this run gives back: on one thread, complete, and with tags and files renumbered."""
    return extract.tidy(source, exact, progress)


def critical_path(source: Source, progress: Progress | None = None) -> CriticalPath:
    """How long the run would take on an ideal network, and on a slow one."""
    return CriticalPath(*extract.critical_path(source, progress))
