"""What every target is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from motifdeck_deck import Job, ParsedDeck, Progress, Source


@dataclass
class PlacedJob:
    model: Job
    source: Source
    """The job's events; `source.ranks` is its size."""


@dataclass
class Request:
    deck: ParsedDeck
    jobs: list[PlacedJob]
    """In the deck's order."""
    params: Mapping[str, str]
    progress: Progress


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    """A sentence for each thing that the target cannot express, with its amount. The command prints them."""


def write_script(path: Path, body: str) -> None:
    """Write a shell script that runs `body` in the script's own folder, and stops at the first failure."""
    path.write_text(f'#!/bin/sh\nset -eu\ncd "$(dirname "$0")"\n{body.strip()}\n')
    path.chmod(0o755)
