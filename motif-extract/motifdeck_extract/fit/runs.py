"""Recorded runs as `fit` sees them, and the motifs that it looks for in each."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from motifdeck_deck import Error, Progress, Source, format_ranks, parse_ranks
from motifdeck_extract.fit.activities import Activity, Extents, Family, Integers, Occurrence, Reals, Shape, activity_of
from motifdeck_native import extract

Service = tuple[frozenset[int], int | None]
"""Call sites, and the end of the messages at which rank 0 is: 0 as the sender, and 1 as the receiver."""


class Recording(NamedTuple):
    name: str
    source: Source
    size: float | None = None
    """The problem's size, if the user gave it."""
    grid: Extents | None = None
    """Ranks along each axis, the fastest first, if the user gave them."""


class Totals(NamedTuple):
    messages: float
    bytes: float
    """Point to point and in collectives."""
    collectives: float
    compute_ns: float
    """Of the mean rank."""


# A count with a fraction is rounded by a draw. Up to this many draws may leave a line's total off by a sixth.
FEW_DRAWS = 9
JUDGED = ("messages", "bytes", "collectives")


def listed(numbers: Sequence[object]) -> str:
    return ",".join(map(str, numbers))


def coordinates(places: Integers, extents: Extents) -> Integers:
    """A row for each axis."""
    strides = np.cumprod([1, *extents[:-1]])
    return np.array([places // stride % extent for stride, extent in zip(strides, extents, strict=True)])


def factorings(ranks: int, axes: int) -> Iterator[Extents]:
    return map(tuple, extract.factorings(ranks, axes))


@dataclass(eq=False)
class Motif:
    """One of the reference run's named exchanges, which the other runs are searched for."""

    head: str
    args: dict[str, str]
    """Without those that lay it on the ranks."""
    shape: Shape
    sites: set[int]
    place: str
    """`grid` on the run's grid, `strided` on a part of it, `own` on a grid of its own, or `ranks` on none."""
    last: tuple[bool, ...] = ()
    """Of a strided one: whether each axis keeps the last rank of each block, or the first."""

    def shapes_on(self, run: Run) -> Iterator[Shape]:
        ranks, grid = run.ranks, run.grid
        if self.place in ("grid", "strided") and not grid:
            return
        if self.place == "grid":
            yield Shape(grid, run.members)
            yield from [Shape(grid, run.members, True)] * (1 in grid and "periodic" in self.args)
        elif self.place == "strided":
            cells = coordinates(np.arange(ranks), grid)
            for strides in itertools.product(*([s for s in (1, 2, 4, 8) if n % s == 0] for n in grid)):
                kept = [at % s == (s - 1) * last for at, s, last in zip(cells, strides, self.last, strict=True)]
                extents = tuple(n // s for n, s in zip(grid, strides, strict=True))
                members = tuple(map(int, np.flatnonzero(np.all(kept, axis=0)))) * (extents != grid)
                yield from (Shape(extents, members, own) for own in {False, 1 in extents and "periodic" in self.args})
        elif self.head == "butterfly":
            strides = (1,) if self.shape.extents[0] == 1 else tuple(s for s, _ in factorings(ranks, 2))
            yield from (Shape((s, 2**k)) for s in strides for k in range(1, (ranks // s).bit_length()))
        elif self.shape.members:
            # A role: the first ranks or the last, on any grid.
            for size in range(2, ranks):
                role = range(size) if self.shape.members[0] == 0 else range(ranks - size, ranks)
                yield from (Shape(own, tuple(role)) for own in factorings(size, len(self.shape.extents)))
        elif self.place == "own":
            yield from map(Shape, factorings(ranks, len(self.shape.extents)))
        else:
            yield Shape(())

    def keys_for(self, shape: Shape) -> dict[str, str]:
        if self.head == "butterfly":
            return {"stride": str(shape.extents[0]), "width": str(shape.extents[1])} | self.args
        members = {"members": format_ranks(shape.members)} if shape.members else {}
        grid = {"grid": listed(shape.extents)} if shape.extents else {}
        return grid | members | self.args | ({"self": "yes"} if shape.with_self else {})


def motif_of(activity: Activity, run: Run) -> Motif | None:
    """None for an exchange that has no name, or whose ranks follow no rule that we know."""
    args = dict(activity.args)
    extents = tuple(int(extent) for extent in args.pop("grid", "").split(",") if extent)
    members = tuple(parse_ranks(args.pop("members"))) if "members" in args else ()
    place = "own" if extents else "ranks"
    last: tuple[bool, ...] = ()
    if activity.head == "exchange" or abs(int(args.get("shift", 1))) > 2:
        return None
    if "root" in args and "group" not in args and not members:
        args["root"] = "ranks-1" if int(args["root"]) == run.ranks - 1 else f"min({args['root']},ranks-1)"
    if activity.head == "butterfly":
        extents, place = (int(args.pop("stride", 1)), int(args.pop("width"))), "own"
    elif extents and extents == run.grid and members == run.members:
        place = "grid"
    elif activity.head == "mirror":
        extents = (1, *extents)[-3:]
    elif activity.head == "transpose" and extents:
        along = int(args["along"])
        extents, args["along"] = (math.prod(extents[:along]), extents[along], math.prod(extents[along + 1 :])), "1"
    elif members and run.grid and len(extents) == len(run.grid) and (last := _strides(members, extents, run.grid)):
        place = "strided"
    elif members and members not in (tuple(range(len(members))), tuple(range(run.ranks - len(members), run.ranks))):
        return None
    return Motif(activity.head, args, Shape(extents, members), set(), place, last)


def _strides(members: Sequence[int], extents: Extents, grid: Extents) -> tuple[bool, ...]:
    cells = coordinates(np.array(members), grid)
    firsts = [int(axis.min()) for axis in cells]
    for axis, first, own, whole in zip(cells, firsts, extents, grid, strict=True):
        if whole % own or first not in (0, whole // own - 1) or set(axis) != set(range(first, whole, whole // own)):
            return ()
    return (any(firsts),) * len(grid)


class Run:
    def __init__(self, recording: Recording, tape: extract.Tape, progress: Progress | None) -> None:
        self.name, self.source, self.size = recording.name, recording.source, recording.size
        self.ranks = recording.source.ranks
        self._progress = progress
        self.served: dict[Service, list[Occurrence]] = {}
        self._tape = tape
        self._grids = [(tuple(own), tuple(members), share, ways) for own, members, share, ways in self._tape.grids()]
        self.stated_grid = recording.grid
        if recording.grid and math.prod(recording.grid) != self.ranks:
            raise Error(f"{self.name} ran on {self.ranks} ranks, which the grid {listed(recording.grid)} does not fit")
        self.grid: Extents = recording.grid or (self._grids[0][0] if self._grids else ())
        self.members: tuple[int, ...] = self._grids[0][1] if self._grids and self._grids[0][0] == self.grid else ()

    def take_grid_like(self, model: Extents) -> None:
        """Choose the grid with as many axes that explains the most traffic, and is most nearly in the same order."""

        def unlikeness(grid: Extents) -> float:
            pairs = itertools.combinations(zip(grid, model, strict=True), 2)
            return sum((a - b) * (c - d) < 0 for (a, c), (b, d) in pairs) + max(grid) / self.ranks / 2

        options = []
        for extents, members, share, directions in self._grids:
            for places in itertools.combinations(range(len(model)), len(extents)):
                grid = tuple(extents[places.index(axis)] if axis in places else 1 for axis in range(len(model)))
                # On two ranks a ring has one direction fewer, so that says little.
                options.append((-round(share, 1), directions > 3 ** len(model), unlikeness(grid), grid, members))
        if not self.stated_grid:
            self.grid, self.members = min(options)[3:] if options else ((), ())

    def add_thin_axes(self) -> bool:
        """Take on the axes of one rank along which a halo among ranks also sends to itself. True if there are any."""
        halos = (one for one in self.activities if one.args.get("self") == "yes" and "periodic" in one.args)
        grids = [tuple(map(int, one.args["grid"].split(","))) for one in halos if np.diff(one.rows[:, :2]).any()]
        wider = [grid for grid in grids if tuple(extent for extent in grid if extent > 1) == self.grid]
        self.grid = max(wider, key=len, default=self.grid)
        return bool(wider)

    def read(self, motifs: Sequence[Motif] = (), fold: bool = False) -> None:
        hints = [(number, shape) for number, motif in enumerate(motifs) for shape in motif.shapes_on(self)]
        given = [(motifs[at].head, motifs[at].keys_for(shape), sorted(motifs[at].sites)) for at, shape in hints]
        fields = self._tape.sketch(self.grid, self.members, given, fold, self._progress)
        activities, sizes, occurrences, compute_ns, self.tail_ns, idle, self.calls_left_out, *rest = fields
        self.neighborhood, self.tree = rest
        self.activities = [activity_of(self.ranks, *one) for one in activities]
        for activity in self.activities:
            activity.shapes = dict(hints[at] for at in reversed(activity.hints))
        arrays = [np.frombuffer(packed) for packed in sizes]

        @cache
        def with_sizes(place: int, number: int) -> tuple[Activity, Reals, float, float]:
            activity, own = self.activities[place], arrays[number]
            each = activity.rows[:, 2] if activity.head.startswith("alltoall") else 1
            return activity, own, float(own.sum()), float((own * each).sum()) if activity.family != Family.FILE else 0

        self.occurrences = [Occurrence(*with_sizes(place, number), *more) for place, number, *more in occurrences]
        uses = Counter(one.activity.sites for one in self.occurrences)
        self.occurrences = [
            one if uses[one.activity.sites] > FEW_DRAWS else one.in_whole_repeats() for one in self.occurrences
        ]
        self.compute_ns = np.array(compute_ns, dtype=float)
        self.idle_motifs = {hints[at][0] for at in idle if motifs[hints[at][0]].place == "grid"}

    def set_served_aside(self, reference: Run) -> None:
        """Where rank 0 serves the others one at a time, the steps between them multiply with the ranks."""

        def end_of(one: Occurrence) -> int | None:
            is_exchange = one.activity.family == Family.EXCHANGE and len(one.activity.rows) == 1
            return next((end for end in (1, 0) if is_exchange and one.activity.rows[0, end] == 0), None)

        if self is reference:
            peers: dict[Service, set[int]] = defaultdict(set)
            for one in self.occurrences:
                if one.is_extra and (end := end_of(one)) is not None:
                    peers[one.activity.sites, end].add(int(one.activity.rows[0, 1 - end]))
            self.served = {key: [] for key, own in peers.items() if len(own) == self.ranks - 1 > 1}
        self.served = {key: [] for key in reference.served}
        others: list[Occurrence] = []
        for one in self.occurrences:
            may_go = one.is_extra or self is not reference
            (self.served.get((one.activity.sites, end_of(one)), others) if may_go else others).append(one)
        self.occurrences = others

    def name_motifs(self) -> list[Motif]:
        """Of the reference run, once it has been read."""
        numbers: dict[object, int] = {}
        motifs: list[Motif] = []
        for activity in self.activities:
            if activity.family == Family.EXCHANGE and (motif := motif_of(activity, self)):
                number = numbers.setdefault((motif.head, *motif.args.items(), motif.shape), len(motifs))
                motifs += [motif] * (number == len(motifs))
                motifs[number].sites |= activity.sites
                activity.shapes = {number: motif.shape}
        return motifs
