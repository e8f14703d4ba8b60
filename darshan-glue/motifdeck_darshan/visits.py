"""A file's counters as visits: what each of its ranks does from opening it to closing it.

A record of all ranks is dealt out among them. With 4 ranks, 8 opens, 10 writes and 4 reads, there are two visits, as
each rank opened the file twice. In the first, ranks 0-1 make 3 writes and ranks 2-3 make 2: two shares. In the second,
each makes one read.

Idle ranks follow from the variance of bytes over ranks. The largest accesses are taken to be the collective ones, and a
file's syncs to be all of its commoner kind, fsync or fdatasync.
"""

import math
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from motifdeck_darshan import sizes
from motifdeck_darshan.choice import ALL_RANKS
from motifdeck_darshan.layers import File
from motifdeck_darshan.order import Layout, layout_of, order_of
from motifdeck_darshan.records import DIRECTIONS, Record, Traffic, added
from motifdeck_darshan.sizes import Runs, bytes_of, count_of


@dataclass(frozen=True)
class Size:
    """How much of the run the deck keeps."""

    recorded_ranks: int
    ranks: int
    volume: float = 1


class Sweep(NamedTuple):
    """One loop over the file."""

    direction: str
    collective: bool
    layout: Layout


@dataclass(slots=True)
class Share:
    """What each of these ranks does."""

    ranks: range
    sizes: dict[tuple[str, bool], Runs] = field(default_factory=dict)
    """By direction, and whether the calls are collective."""
    opens: int = 0
    """In a visit, those beyond its own."""
    syncs: int = 0
    stats: int = 0

    def of(self, sweep: Sweep) -> Runs:
        return self.sizes.get((sweep.direction, sweep.collective), [])


@dataclass
class Visit:
    file: File
    team: Sequence[int]
    """The ranks that use the file."""
    together: bool
    """Whether the team opens it collectively."""
    sweeps: tuple[Sweep, ...]
    """Empty if the visit is only metadata calls."""
    shares: list[Share]
    start_s: float = 0
    end_s: float = 0
    busy_s: float = 0
    traced: bool = False
    """Whether DXT gives its calls, so that it serves only to order other visits."""
    round: int = 0
    first: bool = True
    """Whether no earlier visit used the file."""
    awaited: bool = False
    """Whether it must end before the next round."""

    @property
    def writes(self) -> bool:
        return any(sweep.direction == "write" for sweep in self.sweeps)

    @property
    def turns(self) -> bool:
        """Whether its ranks go from one direction to the other with the file open, and so must wait for each other."""
        return len(self.team) > 1 and len({sweep.direction for sweep in self.sweeps}) > 1

    @property
    def joint(self) -> bool:
        return self.together or self.turns

    @property
    def bytes(self) -> int:
        return sum(len(share.ranks) * bytes_of(share.of(sweep)) for share in self.shares for sweep in self.sweeps)


def team_of(file: File, ranks: int) -> Sequence[int]:
    team = [record.rank for record in file.records if record.rank < ranks]
    if team == [ALL_RANKS]:
        return range(ranks)
    return range(team[0], team[-1] + 1) if team and team[-1] - team[0] + 1 == len(team) else tuple(team)


def opens_together(file: File, team_ranks: int) -> bool:
    collective = any(
        record.collective_opens or any(traffic.collective_calls for traffic in record.traffic.values())
        for record in file.records
    )
    return team_ranks > 1 and (file.api == "hdf5" or collective)


def visits_of(files: list[File], size: Size, traced: Container[int] = ()) -> list[Visit]:
    """For a file whose `id()` is in `traced`, DXT gives one visit, and only the other metadata calls are left."""
    visits = []
    # A rank's own files mostly differ only in their times, and it is the rest that takes the work.
    plans: dict[Hashable, list[Visit]] = {}
    for file in files:
        if not (team := team_of(file, size.ranks)):
            continue
        totals = {way: added([record.traffic[way] for record in file.records]) for way in DIRECTIONS}
        ways = sorted((way for way in DIRECTIONS if totals[way].sizes), key=lambda way: totals[way].start_s)
        own = len(team) == len(file.records) == 1 and file.records[0].rank != ALL_RANKS
        key = (
            (file.layer, file.api, id(file) in traced, *ways, *map(_counts, file.records + file.posix)) if own else None
        )
        if (plan := plans.get(key)) is None:
            plan = _untimed_visits(file, team, ways, size, id(file) in traced)
            if own:
                plans[key] = plan
        for visit in plan:
            shares = visit.shares
            if own:
                shares = [Share(range(team[0], team[0] + 1), s.sizes, s.opens, s.syncs, s.stats) for s in shares]
            visits.append(Visit(file, team, visit.together, visit.sweeps, shares, *_times(file, visit.sweeps, totals)))
    return visits


def _counts(record: Record) -> Hashable:
    metadata = (record.opens, record.syncs, record.stats, record.gap_bytes, record.active_ranks)
    return record.traffic["read"].counts, record.traffic["write"].counts, metadata


def _times(file: File, sweeps: tuple[Sweep, ...], totals: dict[str, Traffic]) -> tuple[float, float, float]:
    """A visit's start, end and time in calls."""
    if not sweeps:
        at_s = max(total.end_s for total in totals.values()) or min(record.opened_s for record in file.records)
        return at_s, at_s, 0
    start_s, end_s, busy_s = math.inf, 0.0, 0.0
    for way in {sweep.direction for sweep in sweeps}:
        start_s, end_s = min(start_s, totals[way].start_s), max(end_s, totals[way].end_s)
        busy_s += max([record.traffic[way].busy_s for record in file.records])
    return start_s, end_s, busy_s


def _untimed_visits(file: File, team: Sequence[int], ways: list[str], size: Size, traced: bool) -> list[Visit]:
    together = opens_together(file, len(team))
    shares = _shares(file, size)
    sweeps = {way: _sweeps(file, way, shares) for way in ways if not traced}
    sweeps = {way: found for way, found in sweeps.items() if found}
    if together:
        # A sync is then collective too.
        fewest = min(share.syncs for share in shares)
        shares = [replace(share, syncs=fewest) for share in shares]
    # Other ranks see what a stream wrote only once it is closed.
    reopened = min(share.opens for share in shares) >= len(sweeps) or (file.api == "stdio" and len(team) > 1)
    visits: list[Visit] = []
    for part in [[way] for way in sweeps] if reopened else [list(sweeps)]:
        syncs = "write" in part or "write" not in sweeps
        own = [Share(share.ranks, share.sizes, syncs=share.syncs * syncs) for share in shares]
        visits.append(Visit(file, team, together, tuple(sweep for way in part for sweep in sweeps[way]), own))
    used_opens = 1 if traced else len(visits)
    if not visits:
        visits.append(Visit(file, team, False, (), [Share(share.ranks) for share in shares]))
    for share, last in zip(shares, visits[-1].shares, strict=True):
        last.opens, last.stats = max(0, share.opens - used_opens), share.stats
    return [visit for visit in visits if visit.sweeps or any(share.opens or share.stats for share in visit.shares)]


def _shares(file: File, size: Size) -> list[Share]:
    shares = []
    for record in file.records:
        folded = record.rank == ALL_RANKS
        places = size.recorded_ranks if folded else 1
        alone = record.busiest_rank % size.ranks if folded and record.active_ranks == 1 else 0
        # What is dealt out: the values, to how many places, and the first of those.
        piles: dict[tuple[str, bool], tuple[Runs, int, int]] = {}
        for way, traffic in record.traffic.items():
            # The counters do not say which calls were collective; the small ones are mostly headers, which are not.
            collective, independent = sizes.split(traffic.sizes, traffic.collective_calls)
            piles[way, True] = (collective, places, 0)
            piles[way, False] = (independent, record.active_ranks, alone)
        calls = [[(1, count)] for count in (record.opens, record.syncs, record.stats)]
        changes = {first + at for runs, count, first in piles.values() for at in sizes.hand_changes(runs, count)}
        changes.update(*(sizes.hand_changes(runs, places) for runs in calls))
        base = 0 if folded else record.rank
        for place, end in pairwise(sorted(changes)):
            if base + place < size.ranks:
                held = {
                    key: sizes.shrink(sizes.hand(runs, place - first, count), size.volume)
                    for key, (runs, count, first) in piles.items()
                }
                counts = [count_of(sizes.hand(runs, place, places)) for runs in calls]
                counts = [min(count, max(2, round(count * size.volume))) for count in counts]
                shares.append(Share(range(base + place, min(base + end, size.ranks)), held, *counts))
    for way in DIRECTIONS:
        # Every rank must make each collective call, if only with no data.
        most = max(count_of(share.sizes[way, True]) for share in shares)
        for share in shares:
            if (missing := most - count_of(share.sizes[way, True])) > 0:
                share.sizes[way, True] = [*share.sizes[way, True], (0, missing)]
    return shares


def _sweeps(file: File, direction: str, shares: list[Share]) -> list[Sweep]:
    def moved(share: Share) -> int:
        return sum(bytes_of(share.sizes[direction, collective]) for collective in (True, False))

    active = sum(len(share.ranks) for share in shares if moved(share))
    recorded = sum(record.active_ranks for record in file.records if record.traffic[direction].sizes)
    order = order_of(file, direction, recorded)
    if order.laps > 1 and active:
        # Fewer ranks that all read the same bytes still do.
        order = replace(order, laps=max(1.001, order.laps * active / recorded))
    sweeps: list[Sweep] = []
    for collective in (True, False):
        busiest = max((share.sizes[direction, collective] for share in shares), key=lambda runs: (bytes_of(runs), runs))
        if busiest:
            # A second sweep goes on from where the first ended.
            layout = Layout() if sweeps else layout_of(order, busiest, max(map(moved, shares)), max(1, active))
            sweeps.append(Sweep(direction, collective, layout))
    return sweeps
