"""A run's totals, from one native pass over its events. `summarise(source)` is the way in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from motifdeck_deck import Progress, Source
from motifdeck_native.summary import Tally


class Traffic(NamedTuple):
    calls: int
    bytes: int


class Times(NamedTuple):
    compute: float
    mpi: float
    io: float


class SiteTotals(NamedTuple):
    """One operation at one call site, or on one deck line, over all ranks."""

    site: int
    op: str
    family: str
    """p2p, collective, one_sided, io or other."""
    calls: int
    messages: int
    bytes: int
    compute_seconds: float
    """Before the calls."""
    mpi_seconds: float
    io_seconds: float


class RankTotals(NamedTuple):
    rank: int
    weight: float
    """How many ranks this one stands for; 1 unless ranks were sampled."""
    messages: int
    bytes: int
    bytes_read: int
    bytes_written: int
    seconds: float
    compute_seconds: float
    mpi_seconds: float
    io_seconds: float


class FileTotals(NamedTuple):
    file: int
    api: str
    ranks: int
    reads: int
    bytes_read: int
    writes: int
    bytes_written: int
    io_seconds: float


class Timeline(NamedTuple):
    bin_seconds: float
    bytes_read: list[int]
    bytes_written: list[int]


def _histogram(counts: list[float]) -> dict[int, int]:
    return {(1 << k) >> 1: round(count) for k, count in enumerate(counts) if count}


def _seconds(times_ns: Iterable[float]) -> Iterator[float]:
    return (ns / 1e9 for ns in times_ns)


class Summary:
    """Totals over all ranks. Each size histogram maps the least size of a power-of-two class to a count."""

    def __init__(self, tally: Tally, ranks: int) -> None:
        self._tally = tally
        self.ranks = ranks
        self.sites = sorted(
            SiteTotals._make([*row[:3], *map(round, row[3:6]), *_seconds(row[6:])]) for row in tally.sites()
        )
        self.by_rank = [
            RankTotals._make([*row[:2], *map(round, row[2:6]), *_seconds(row[6:])]) for row in tally.ranks()
        ]
        self.message_sizes, self.read_sizes, self.write_sizes = map(_histogram, tally.sizes())
        self.calls = sum(site.calls for site in self.sites)
        self.messages = sum(site.messages for site in self.sites)
        self.bytes = sum(site.bytes for site in self.sites if site.family == "p2p")
        self.collectives = self._by_op("collective")
        self.one_sided = self._by_op("one_sided")
        self.io = self._by_op("io")
        self.reads = self.io.get("read", Traffic(0, 0))
        self.writes = self.io.get("write", Traffic(0, 0))
        self.buffers = {kind: Traffic(*map(round, used)) for kind, used in tally.buffers().items()}
        """For each kind of memory but the plain, the calls with a buffer there, and what they send or receive."""
        self.pair_count = round(tally.pair_count)
        self.work = round(tally.full_work)
        """What it takes to count the whole run: about one unit for each event."""
        self.loops_shortened = tally.shortened
        self.ranks_sampled = len(self.by_rank) < ranks

    @property
    def estimated(self) -> bool:
        return self.loops_shortened or self.ranks_sampled

    @property
    def seconds(self) -> float:
        """The slowest rank's time."""
        return max((rank.seconds for rank in self.by_rank), default=0)

    @property
    def mean_seconds(self) -> Times:
        """One rank's time, on average, with its threads added together."""
        parts = [(site.compute_seconds, site.mpi_seconds, site.io_seconds) for site in self.sites]
        return Times(*(sum(part[k] for part in parts) / max(self.ranks, 1) for k in range(3)))

    @cached_property
    def packed_pairs(self) -> memoryview[float]:
        """Sender, receiver, messages and bytes of each pair in turn: millions of pairs fit where `pairs` would not."""
        return memoryview(self._tally.pairs()).cast("d")

    @cached_property
    def pairs(self) -> dict[tuple[int, int], tuple[int, int]]:
        """{(sender, receiver): (messages, bytes)}"""
        numbers = map(round, self.packed_pairs)
        return {(s, r): (m, b) for s, r, m, b in zip(numbers, numbers, numbers, numbers, strict=True)}

    @cached_property
    def files(self) -> list[FileTotals]:
        return [FileTotals._make([*row[:2], *map(round, row[2:7]), row[7] / 1e9]) for row in self._tally.files()]

    @cached_property
    def timeline(self) -> Timeline:
        bin_ns, read, written = self._tally.timeline()
        used = max((k + 1 for k in range(len(read)) if read[k] or written[k]), default=0)
        return Timeline(bin_ns / 1e9, [round(b) for b in read[:used]], [round(b) for b in written[:used]])

    def _by_op(self, family: str) -> dict[str, Traffic]:
        totals: dict[str, Traffic] = defaultdict(lambda: Traffic(0, 0))
        for site in self.sites:
            if site.family == family:
                totals[site.op] = Traffic(totals[site.op].calls + site.calls, totals[site.op].bytes + site.bytes)
        return dict(sorted(totals.items()))


def summarise(source: Source, progress: Progress | None = None) -> Summary:
    """Count every event of every rank."""
    tally = Tally()
    for rank in range(source.ranks):
        tally.add(source, rank, 0, 1, 0, progress)
    return Summary(tally, source.ranks)
