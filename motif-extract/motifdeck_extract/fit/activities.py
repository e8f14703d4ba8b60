"""What a run does, and each time that it does so. model/sketch.hpp says what the fields are."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motifdeck_deck import Kind

Extents = tuple[int, ...]
Integers = NDArray[np.int64]
Reals = NDArray[np.float64]


class Family(IntEnum):
    EXCHANGE = 0
    COLLECTIVE = 1
    FILE = 2


@dataclass(eq=False)
class Activity:
    family: Family
    kind: Kind
    head: str
    args: dict[str, str]
    sites: frozenset[int]
    hints: list[int]
    ranks: Integers
    rows: Integers
    items: list[tuple[str, int]]
    time_keys: list[str]
    time_uses: list[float]
    share: float
    """Of the run's ranks."""
    reach: float
    """Of a collective: its groups have the run's ranks to this power, so 0 for a rank alone and 1 for all."""
    shapes: dict[int, Shape] = field(default_factory=dict)
    """For each of the reference's motifs that gives it back, by number: how that lies on this run."""

    @cached_property
    def label(self) -> tuple[object, ...]:
        """Equal for the activities of one line, in any run."""
        words = () if self.family == Family.EXCHANGE else (self.kind, self.head, self.args.get("op"))
        return self.family, *words

    @cached_property
    def outline(self) -> Outline:
        """Ask only once `shapes` is set."""
        return Outline(self.label, self.family, self.sites, frozenset(self.shapes), self.share, self.reach)


class Outline(NamedTuple):
    """All that decides which lines can take an activity."""

    label: tuple[object, ...]
    family: Family
    sites: frozenset[int]
    motifs: frozenset[int]
    share: float
    reach: float


class Occurrence(NamedTuple):
    activity: Activity
    sizes: Reals
    total: float
    """Of the sizes."""
    carried: float
    """The bytes that one repeat gives the network."""
    is_extra: bool
    repeats: float
    times_ns: list[float]
    slowest_ns: float
    line: int
    again: int
    fill: float = 1
    """How many messages a pair has in one repeat, on average."""

    def in_whole_repeats(self) -> Occurrence:
        """A drawn graph can have any number of pairs, but half a repeat would be left to chance."""
        if self.activity.head != "exchange" or self.repeats.is_integer():
            return self
        fill = self.repeats / (whole := float(max(round(self.repeats), 1)))
        return self._replace(repeats=whole, fill=fill, carried=self.carried * fill)

    @property
    def messages(self) -> float:
        return len(self.sizes) * self.repeats * self.fill if self.activity.family == Family.EXCHANGE else 0

    @property
    def collectives(self) -> float:
        is_counted = self.activity.family == Family.COLLECTIVE and self.activity.kind == Kind.MOTIF
        return len(self.sizes) * self.repeats if is_counted else 0

    @property
    def bytes(self) -> float:
        return self.carried * self.repeats


class Shape(NamedTuple):
    """The numbers that lay a motif on one run's ranks."""

    extents: Extents
    """Its own grid; of a butterfly, its stride and width."""
    members: tuple[int, ...] = ()
    """The ranks on that grid, unless they are all, in their own order."""
    with_self: bool = False
    """Whether a rank that is its own neighbour, on a periodic axis of one rank, sends to itself."""


def activity_of(
    all_ranks: int, family: int, kind: int, head: str, args: dict[str, str], sites: list[int], *rest: Any
) -> Activity:
    hints, ranks, rows, items, inner_keys, time_uses = rest
    arrays = np.frombuffer(ranks, np.int64), np.frombuffer(rows, np.int64).reshape(-1, 3)
    return Activity(
        Family(family),
        Kind(kind),
        head,
        args,
        frozenset(sites),
        hints,
        *arrays,
        items,
        ["gap", "gaps", *inner_keys],
        time_uses,
        len(arrays[0]) / all_ranks,
        math.log(arrays[1][:, 2].max(initial=1), max(all_ranks, 2)) if family == Family.COLLECTIVE else 0,
    )
