"""The event vocabulary and the deck language."""

from collections.abc import Callable

from motifdeck_deck.model import Deck, Job, Kind, ParsedDeck, Row, Scale, Statement, walk
from motifdeck_native.deck import Error, Source, even_grid, format_ranks, parse_ranks, source_from_events

Progress = Callable[[str, int, int], None]
"""Told of long work: its stage, the units done, and their total."""

__all__ = [
    "Deck",
    "Error",
    "Job",
    "Kind",
    "ParsedDeck",
    "Progress",
    "Row",
    "Scale",
    "Source",
    "Statement",
    "even_grid",
    "format_ranks",
    "parse_ranks",
    "source_from_events",
    "walk",
]
