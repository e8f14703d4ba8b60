"""A deck as plain data that Python can read, edit and write (see docs/decks.md)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from os import PathLike, fspath
from typing import Any

from motifdeck_native import deck as native


class Kind(IntEnum):
    OP = 0
    MOTIF = 1
    LOOP = 2
    EVERY = 3
    IF = 4
    ON = 5
    PHASE = 6


@dataclass
class Statement:
    kind: Kind
    head: str
    """What follows the tag: a name, a count, a condition or a rank set."""
    args: dict[str, str] = field(default_factory=dict)
    body: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)
    line: int = 0
    comment: str = ""


@dataclass
class Row:
    """A table's row. With neither ranks nor pairs, it serves all the rest."""

    runs: list[tuple[int, int]]
    """Each value, and how many times it comes."""
    ranks: str = ""
    pairs: list[tuple[int, int]] = field(default_factory=list)


@dataclass
class Job:
    name: str
    body: list[Statement] = field(default_factory=list)
    ranks: int = 0
    """0 if the job adapts to its nodes or to the launch."""
    params: dict[str, str] = field(default_factory=dict)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    nodes: str = ""
    ranks_per_node: int = 0
    congestor: bool = False
    notes: dict[str, str] = field(default_factory=dict)
    line: int = 0
    comment: str = ""

    def walk(self) -> Iterator[Statement]:
        """Every statement, in the order written."""
        return walk(self.body)


@dataclass(frozen=True)
class Scale:
    """Factors for one phase, or for the whole deck."""

    phase: str = ""
    compute: float = 1
    bytes: float = 1
    iterations: float = 1


@dataclass
class Deck:
    jobs: list[Job] = field(default_factory=list)
    seed: int = 0

    def text(self) -> str:
        return native.print_deck(self)


class ParsedDeck:
    """A deck's text, checked and ready to expand. Messages and events carry its line numbers."""

    def __init__(self, text: str | bytes, file: str = "deck") -> None:
        self.file = file
        self._parsed = native.ParsedDeck(text, file)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> ParsedDeck:
        return cls(native.read_deck_text(fspath(path)), fspath(path))

    def model(self) -> Deck:
        """A copy to inspect or edit."""
        jobs, seed = self._parsed.fields()
        return Deck([_job(*job) for job in jobs], seed)

    def expand(
        self,
        ranks: int,
        job: int = 0,
        *,
        params: Mapping[str, object] | None = None,
        scales: Iterable[Scale] = (),
        check: bool = True,
        loop_cap: int = 0,
    ) -> native.Source:
        """One job's events on this many ranks. `check` first refuses a job that cannot run.

        A `loop_cap` ends every loop after that many iterations, for a quick survey.
        """
        return self._parsed.expand(job, ranks, dict(params or {}), scales, check, loop_cap)


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        yield from walk(statement.body)
        yield from walk(statement.otherwise)


def _body(fields: list[Any]) -> list[Statement]:
    return [
        Statement(Kind(kind), head, args, _body(body), _body(otherwise), line)
        for kind, head, args, body, otherwise, line in fields
    ]


def _job(name: str, body: list[Any], ranks: int, params: dict[str, str], tables: dict[str, Any], *rest: Any) -> Job:
    rows = {table: [Row(*row) for row in fields] for table, fields in tables.items()}
    return Job(name, _body(body), ranks, params, rows, *rest)
