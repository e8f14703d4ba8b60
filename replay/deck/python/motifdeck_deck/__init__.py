"""The event vocabulary and the deck language."""

from collections.abc import Callable

from motifdeck_deck.formula import Form, Formula
from motifdeck_deck.model import FIT_MEANINGS, Deck, Job, Kind, Meaning, ParsedDeck, Row, Scale, Statement, Trust, walk
from motifdeck_native.deck import (
    Error,
    Source,
    even_grid,
    format_ranks,
    is_reserved_name,
    parse_ranks,
    source_from_events,
)

Progress = Callable[[str, int, int], None]
"""Told of long work: its stage, the units done, and their total."""

__all__ = [
    "FIT_MEANINGS",
    "Deck",
    "Error",
    "Form",
    "Formula",
    "Job",
    "Kind",
    "Meaning",
    "ParsedDeck",
    "Progress",
    "Row",
    "Scale",
    "Source",
    "Statement",
    "Trust",
    "even_grid",
    "format_ranks",
    "is_reserved_name",
    "parse_ranks",
    "source_from_events",
    "walk",
]
