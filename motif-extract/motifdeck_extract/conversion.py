"""One run's events to a deck (docs/converting.md)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from motifdeck_deck import Kind, Progress, Source, Statement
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
    """Point-to-point traffic, and the part of it that is in motifs."""
    shapes: list[Statement]
    """The deck's recognised motifs without their sizes and times: the `hints` for another run of the same code."""
    fallbacks: list[str]
    """Each shorter form that failed its check, and why."""


def convert(
    source: Source,
    exact: bool = False,
    progress: Progress | None = None,
    *,
    hints: Iterable[Statement] = (),
    notes: Mapping[str, object] | None = None,
    comment: str = "",
) -> Conversion:
    """With `exact`, the deck keeps every size and compute time. `notes` and `comment` go into it as they are."""
    lines = [(int(hint.kind), hint.head, list(hint.args.items())) for hint in hints]
    pairs = [(key, str(value)) for key, value in (notes or {}).items()]
    fields = extract.convert(source, exact, lines, pairs, comment, progress)
    fields["shapes"] = [Statement(Kind(kind), head, args) for kind, head, args in fields["shapes"]]
    return Conversion(**fields)


def tidy(source: Source, progress: Progress | None = None) -> Source:
    """The events that a deck of this run gives back: on one thread, complete, and with tags and files renumbered."""
    return extract.tidy(source, progress)
