"""One record's counters, in one vocabulary for all of Darshan's modules."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

from motifdeck_darshan import sizes
from motifdeck_darshan.choice import ALL_RANKS, Row
from motifdeck_darshan.findings import Findings
from motifdeck_darshan.sizes import Runs

DIRECTIONS = ("read", "write")

_CALLS = {
    "MPI-IO": ("INDEP_{}S", "COLL_{}S", "SPLIT_{}S", "NB_{}S"),
    "PNETCDF_VAR": ("INDEP_{}S", "COLL_{}S", "NB_{}S"),
    "DFS": ("{}S", "{}XS"),
}
_DAOS_CALLS = {"READ": ("ARRAY_READS", "OBJ_FETCHES", "KV_GETS"), "WRITE": ("ARRAY_WRITES", "OBJ_UPDATES", "KV_PUTS")}
_BINS = ("0_100", "100_1K", "1K_10K", "10K_100K", "100K_1M", "1M_4M", "4M_10M", "10M_100M", "100M_1G", "1G_PLUS")
_COMMONEST = [(f"ACCESS{k}_ACCESS", f"ACCESS{k}_COUNT") for k in range(1, 5)]
_METADATA = {
    "opens": ("OPENS", "INDEP_OPENS", "COLL_OPENS", "GLOBAL_OPENS", "OBJ_OPENS", "ARRAY_OPENS", "KV_OPENS"),
    "copies": ("FILENOS", "DUPS", "FDOPENS"),
    "syncs": ("FSYNCS", "FDSYNCS", "SYNCS", "FLUSHES"),
    "stats": ("STATS", "GET_SIZES", "LOOKUPS"),
}


class Traffic(NamedTuple):
    """One direction of one record."""

    sizes: tuple[tuple[int, int], ...] = ()
    collective_calls: int = 0
    extent_bytes: int = 0
    consecutive: int = 0
    sequential: int = 0
    start_s: float = 0
    end_s: float = 0
    busy_s: float = 0
    """One rank's time inside the calls."""

    @property
    def counts(self) -> tuple[object, ...]:
        """All but its times."""
        return self[:5]


NO_TRAFFIC = Traffic()


@dataclass(slots=True)
class Record:
    rank: int
    traffic: dict[str, Traffic]
    opens: int
    collective_opens: int
    syncs: int
    data_syncs: int
    """Those of `syncs` that are fdatasync."""
    stats: int
    opened_s: float
    gap_bytes: int
    """The commonest distance from the end of one access to the start of the next."""
    active_ranks: int
    """In a record of all ranks, how many moved data; if one, it is `busiest_rank`."""
    busiest_rank: int
    left_out: tuple[int, ...]
    """The counts of _LEFT_OUT."""


_LEFT_OUT = ("unmeasured_counters", "mmap_calls", "rename_calls")


def count_left_out(records: list[Record], findings: Findings) -> None:
    for name, counts in zip(_LEFT_OUT, zip(*(record.left_out for record in records), strict=True), strict=False):
        findings[name] += sum(counts)


class Reader:
    """Reads one module's rows. A log has one for each file and rank, so the counters' names are worked out once."""

    def __init__(self, module: str, counters: frozenset[str], ranks: int) -> None:
        self._ranks = ranks
        groups = dict(_METADATA)
        infix = "AGG_" if "SIZE_READ_AGG_0_100" in counters else ""
        for way, done in (("read", "READ"), ("write", "WRITTEN")):
            word = way.upper()
            calls = _DAOS_CALLS[word] if module == "DAOS" else [n.format(word) for n in _CALLS.get(module, ["{}S"])]
            groups |= {
                f"{way} bytes": (f"BYTES_{done}",),
                f"{way} calls": tuple(calls),
                f"{way} collective": (f"COLL_{word}S", f"SPLIT_{word}S"),
                f"{way} consecutive": (f"CONSEC_{word}S",),
                f"{way} sequential": (f"SEQ_{word}S",),
            }
        self._groups = {group: [name for name in names if name in counters] for group, names in groups.items()}
        self._bins = {way: [f"SIZE_{way.upper()}_{infix}{name}" for name in _BINS] for way in DIRECTIONS}
        others = {"COLL_OPENS", "FDSYNCS", "STRIDE1_STRIDE", "MMAPS", "RENAME_SOURCES", "REMOVES"}
        others |= {"MAX_BYTE_READ", "MAX_BYTE_WRITTEN", "USE_MPIIO_COLLECTIVE"}
        used = others.union(*self._groups.values(), *self._bins.values(), *_COMMONEST)
        self._used = sorted(used & counters)
        # The files of one kind differ only in their times.
        self._untimed = lru_cache(1024)(self._from_counts)

    def __call__(self, row: Row) -> Record:
        untimed = self._untimed(tuple(map(row.__getitem__, self._used)))
        record = replace(untimed, rank=row["rank"], opened_s=max(0, row.get("F_OPEN_START_TIMESTAMP", 0)))
        slowest_share = self._unfold(row, record) if record.rank == ALL_RANKS else 1
        record.traffic = {
            way: _timed(traffic, way, row, slowest_share) if traffic.sizes else traffic
            for way, traffic in untimed.traffic.items()
        }
        return record

    def _unfold(self, row: Row, record: Record) -> float:
        """Finds the ranks that did a shared file's work. Returns the slowest one's share of the time in its calls."""
        # If k of n ranks share the bytes evenly, variance / mean^2 = n / k - 1.
        mean = sum(sizes.bytes_of(traffic.sizes) for traffic in record.traffic.values()) / self._ranks
        active = round(self._ranks / (1 + max(0, row.get("F_VARIANCE_RANK_BYTES", 0)) / (mean**2 or 1)))
        # Ranks that all work, with sizes spread evenly from 0 to twice the mean, come out as 0.75 of them.
        record.active_ranks = max(1, active) if active < 0.6 * self._ranks else self._ranks
        busiest = "FASTEST" if row.get("FASTEST_RANK_BYTES", 0) > row.get("SLOWEST_RANK_BYTES", 0) else "SLOWEST"
        record.busiest_rank = max(0, row.get(f"{busiest}_RANK", 0)) % self._ranks
        # The first start and last end are the slowest rank's, so its time is the one to set against them.
        in_calls_s = sum(max(0, row.get(f"F_{part}_TIME", 0)) for part in ("READ", "WRITE", "META"))
        return float(max(1 / self._ranks, min(1, row.get("F_SLOWEST_RANK_TIME", 0) / (in_calls_s or 1))))

    def _from_counts(self, counts: tuple[int, ...]) -> Record:
        row = dict(zip(self._used, counts, strict=True))
        total, unmeasured = dict.fromkeys(self._groups, 0), 0
        for group, names in self._groups.items():
            for name in names:
                if row[name] >= 0:
                    total[group] += row[name]
                else:
                    unmeasured += 1
        bins = {way: [row.get(name, 0) for name in names] for way, names in self._bins.items()}
        known = _known_sizes(row, bins)
        traffic = dict.fromkeys(DIRECTIONS, NO_TRAFFIC)
        for way, extent in (("read", "MAX_BYTE_READ"), ("write", "MAX_BYTE_WRITTEN")):
            moved = total[f"{way} bytes"]
            if calls := total[f"{way} calls"] or int(moved > 0):
                traffic[way] = Traffic(
                    tuple(sizes.fit(calls, moved, bins[way], sizes.FILE_BIN_EDGES, known[way])),
                    calls if row.get("USE_MPIIO_COLLECTIVE", 0) > 0 else total[f"{way} collective"],
                    row.get(extent, -1) + 1 if moved else 0,
                    total[f"{way} consecutive"],
                    total[f"{way} sequential"],
                )
        renames = max(0, row.get("RENAME_SOURCES", 0)) + max(0, row.get("REMOVES", 0))
        return Record(
            rank=0,
            traffic=traffic,
            opens=max(0, total["opens"] - total["copies"]),
            collective_opens=max(0, row.get("COLL_OPENS", 0)),
            syncs=total["syncs"],
            data_syncs=max(0, row.get("FDSYNCS", 0)),
            stats=total["stats"],
            opened_s=0,
            gap_bytes=max(0, row.get("STRIDE1_STRIDE", 0)),
            active_ranks=1,
            busiest_rank=0,
            left_out=(unmeasured, max(0, row.get("MMAPS", 0)), renames),
        )


@cache
def _time_names(way: str) -> list[str]:
    return [f"F_{way.upper()}_{name}" for name in ("START_TIMESTAMP", "END_TIMESTAMP", "TIME")]


def _timed(traffic: Traffic, way: str, row: Row, share: float) -> Traffic:
    start_s, end_s, busy_s = (max(0, row.get(name, 0)) for name in _time_names(way))
    return Traffic(*traffic[:5], start_s, end_s, busy_s * share)


def _known_sizes(row: Row, bins: dict[str, list[int]]) -> dict[str, Runs]:
    """The four commonest sizes mix reads and writes: each is shared out as the calls in its bin are."""
    known: dict[str, Runs] = {way: [] for way in DIRECTIONS}
    left = {way: list(bins[way]) for way in DIRECTIONS}
    for size, times in ((row.get(size, 0), row.get(times, 0)) for size, times in _COMMONEST):
        at = sizes.bin_of(size, sizes.FILE_BIN_EDGES)
        calls = left["read"][at] + left["write"][at]
        if size >= 0 and 0 < times <= calls:
            reads = round(times * left["read"][at] / calls)
            for way, share in (("read", reads), ("write", times - reads)):
                known[way].append((size, share))
                left[way][at] -= share
    return known


def by_rank(records: list[Record]) -> list[Record]:
    """Adds up the records of a file's datasets."""
    if len(records) < 2:
        return records
    folded = max((record.active_ranks for record in records if record.rank == ALL_RANKS), default=0)
    merged: dict[int, Record] = {}
    for record in records:
        rank = ALL_RANKS if folded else record.rank
        if (total := merged.setdefault(rank, record)) is not record:
            total.left_out = tuple(map(sum, zip(total.left_out, record.left_out, strict=True)))
            total.opened_s = min(total.opened_s, record.opened_s)
            total.traffic = {way: added([total.traffic[way], record.traffic[way]]) for way in DIRECTIONS}
        total.rank, total.active_ranks = rank, max(1, folded)
    return [merged[rank] for rank in sorted(merged)]


def added(parts: list[Traffic]) -> Traffic:
    parts = [part for part in parts if part.sizes]
    if len(parts) < 2:
        return parts[0] if parts else NO_TRAFFIC
    return Traffic(
        tuple(sizes.largest_first(run for part in parts for run in part.sizes)),
        sum(part.collective_calls for part in parts),
        max(part.extent_bytes for part in parts),
        sum(part.consecutive for part in parts),
        sum(part.sequential for part in parts),
        min(part.start_s for part in parts),
        max(part.end_s for part in parts),
        sum(part.busy_s for part in parts),
    )
