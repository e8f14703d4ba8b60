"""The mean of each size and time in a run's deck, measured by expanding the deck itself."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from motifdeck_deck import Deck, Job, Kind, ParsedDeck, Source, Statement

SIZE_KEYS = ("bytes", "back_bytes", "recv_bytes", "count_bytes", "handshake_bytes", "write_bytes")
TIME_KEYS = ("gap", "gaps", "time", "overlap", "block_gap")
# Stands in for a value, to count its uses. It is a whole number of every type's elements.
UNIT = 48 * 1024


class Totals(NamedTuple):
    calls: float = 0
    messages: float = 0
    bytes: float = 0
    compute_ns: float = 0


LineCounter = Callable[[Source], Mapping[int, Totals]]
"""Adds up an expanded deck's events over all ranks, for each deck line."""


def items(value: str) -> list[str]:
    """Splits a value at the commas outside parentheses."""
    parts, depth = [""], 0
    for letter in value:
        depth += (letter == "(") - (letter == ")")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return parts


class Use(NamedTuple):
    times: float
    total: float


@dataclass
class Meter:
    """One run's job. Sizes and times add up, so with all but one of them set to 0, a line's total is that one's."""

    job: Job
    count_lines: LineCounter

    def __post_init__(self) -> None:
        self._places = {id(statement): place for place, statement in enumerate(self.job.walk())}
        self._uses: dict[tuple[str, int], list[Use]] = {}
        self._totals = self._count(self.job)
        self.whole = Totals(*map(sum, zip(*self._totals, strict=True)))

    def totals(self, statement: Statement) -> Totals:
        return self._totals[self._places[id(statement)]]

    def use(self, statement: Statement, key: str, item: int) -> Use:
        """How often one item of a key is used on a line, over all ranks, and the sum of its values."""
        if (key, item) not in self._uses:
            counted, summed = self._probe(key, item, str(UNIT)), self._probe(key, item, None)
            self._uses[key, item] = [Use(round(a / UNIT), b) for a, b in zip(counted, summed, strict=True)]
        return self._uses[key, item][self._places[id(statement)]]

    def _probe(self, wanted: str, item: int, stand_in: str | None) -> list[float]:
        job = copy.copy(self.job)
        job.body = copy.deepcopy(self.job.body)
        for statement in job.walk():
            if statement.kind == Kind.MOTIF and wanted not in statement.args:
                statement.args["if"] = "0"
            for key in statement.args.keys() & (TIME_KEYS if wanted in TIME_KEYS else SIZE_KEYS):
                parts = enumerate(items(statement.args[key]))
                statement.args[key] = ",".join((stand_in or v) if (key, k) == (wanted, item) else "0" for k, v in parts)
            if wanted in SIZE_KEYS:
                # Only to spare the calls of a write that is cut into pieces.
                statement.args.pop("transfer", None)
        return [totals.compute_ns if wanted in TIME_KEYS else totals.bytes for totals in self._count(job)]

    def _count(self, job: Job) -> list[Totals]:
        parsed = ParsedDeck(Deck([job]).text())
        by_line = self.count_lines(parsed.expand(job.ranks, check=False))
        return [by_line.get(statement.line, Totals()) for statement in parsed.model().jobs[0].walk()]
