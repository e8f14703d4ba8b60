"""A deck as plain data that Python can read, edit and write (see docs/decks.md)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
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
    PROC = 7
    CALL = 8


class Meaning(IntEnum):
    """What a key holds; replay/deck/syntax/motif.hpp says more."""

    SIZE = 0
    TIME = 1
    COUNT = 2
    PEER = 3
    NUMBER = 4
    WORD = 5
    PHRASE = 6
    TEXT = 7
    LABEL = 8
    RANK_SET = 9
    GROUPS = 10

    @property
    def is_formula(self) -> bool:
        return self <= Meaning.NUMBER


FIT_MEANINGS = {key: Meaning(meaning) for key, meaning in native.fit_meanings().items()}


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

    def meanings(self) -> Mapping[str, Meaning]:
        """Of each key that it may have, and under "" of a block's or a call's head."""
        names_keys = self.kind in (Kind.PROC, Kind.CALL)
        head = self.head if self.kind in (Kind.OP, Kind.MOTIF) else ""
        return _meanings(self.kind, head, tuple(self.args) if names_keys else ())


@cache
def _meanings(kind: Kind, head: str, keys: tuple[str, ...]) -> Mapping[str, Meaning]:
    return {key: Meaning(meaning) for key, meaning in native.meanings(kind, head, keys).items()}


@dataclass(frozen=True)
class Row:
    """A table's row. With neither ranks nor pairs, it serves all the rest."""

    runs: list[tuple[int, int]]
    """Each value, and how many times it comes."""
    ranks: str = ""
    pairs: list[tuple[int, int]] = field(default_factory=list)


@dataclass(eq=False)
class _ParsedRows:
    """A parsed table, which is read only if someone looks at it."""

    parsed: native.ParsedTable

    def __iter__(self) -> Iterator[Row]:
        return (Row(*row) for row in self.parsed.rows())


@dataclass
class Job:
    name: str
    body: list[Statement] = field(default_factory=list)
    ranks: int = 0
    """0 if the job adapts to its nodes or to the launch."""
    params: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Iterable[Row]] = field(default_factory=dict)
    nodes: str = ""
    ranks_per_node: int = 0
    congestor: bool = False
    notes: dict[str, str] = field(default_factory=dict)
    line: int = 0
    fit: dict[str, str] = field(default_factory=dict)
    """The keys of [FIT]; see FIT_MEANINGS."""
    memory: str = ""
    pace: str = ""
    """A formula: the factor on all of a rank's times."""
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


@dataclass(frozen=True)
class Trust:
    """What a fitted job says of itself, for one rank count."""

    checked: list[int]
    """The rank counts of the runs that it gives back."""
    expected_error: float
    """The share by which bytes or messages may be off."""
    axes_undecided: bool
    assumed: dict[str, str]
    """Each assumption's word in the language, and a sentence that says what it means."""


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

    def trust(self, ranks: int, job: int = 0, *, params: Mapping[str, object] | None = None) -> Trust | None:
        """None for a job without [FIT]."""
        fields = self._parsed.trust(job, ranks, dict(params or {}))
        return Trust(*fields) if fields else None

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
    return Job(name, _body(body), ranks, params, {table: _ParsedRows(rows) for table, rows in tables.items()}, *rest)
