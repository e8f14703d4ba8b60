"""Each file's counters at its highest layer, in one vocabulary for all of Darshan's modules."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from motifdeck_darshan import sizes
from motifdeck_darshan.findings import Findings
from motifdeck_darshan.log import Log
from motifdeck_darshan.sizes import Runs

DIRECTIONS = ("read", "write")
ALL_RANKS = -1

# Highest first. STDIO stands apart: no other module sees its accesses.
_STACK = ("H5D", "PNETCDF_VAR", "DFS", "DAOS", "MPI-IO", "POSIX")
_APIS = {"H5D": "hdf5", "PNETCDF_VAR": "mpiio", "MPI-IO": "mpiio", "STDIO": "stdio"}
_CALLS = {
    "MPI-IO": ("INDEP_{}S", "COLL_{}S", "SPLIT_{}S", "NB_{}S"),
    "PNETCDF_VAR": ("INDEP_{}S", "COLL_{}S", "NB_{}S"),
    "DFS": ("{}S", "{}XS"),
}
_DAOS_CALLS = {"READ": ("ARRAY_READS", "OBJ_FETCHES", "KV_GETS"), "WRITE": ("ARRAY_WRITES", "OBJ_UPDATES", "KV_PUTS")}
_BINS = ("0_100", "100_1K", "1K_10K", "10K_100K", "100K_1M", "1M_4M", "4M_10M", "10M_100M", "100M_1G", "1G_PLUS")
# The standard streams, and the files that Open MPI makes for itself.
_SET_ASIDE = re.compile(r"<STD(IN|OUT|ERR)>|heatmap:.*|.*\.locktest\.\d+|.*_cid-[-\d]+\.sm")


@dataclass
class Traffic:
    """One direction of one record."""

    sizes: Runs = field(default_factory=list)
    collective_calls: int = 0
    extent_bytes: int = 0
    consecutive: int = 0
    sequential: int = 0
    start_s: float = 0
    end_s: float = 0
    busy_s: float = 0
    """One rank's time inside the calls."""


@dataclass
class Record:
    rank: int
    traffic: dict[str, Traffic]
    opens: int
    collective_opens: int
    syncs: int
    stats: int
    opened_s: float
    gap_bytes: int
    """The commonest distance from the end of one access to the start of the next."""
    active_ranks: int
    """In a record of all ranks, how many moved data; if one, it is `busiest_rank`."""
    busiest_rank: int
    left_out: Findings


@dataclass
class File:
    id: int
    layer: str
    records: list[Record]
    """One of ALL_RANKS, or one for each rank in order."""
    posix: list[Record]
    """The same file at the only layer that has offsets."""

    @property
    def api(self) -> str:
        return _APIS.get(self.layer, "posix")

    def total(self, direction: str) -> Runs:
        return [run for record in self.records for run in record.traffic[direction].sizes]


class _LowerFiles:
    """Finds the file that a library's record describes. Old logs name it only in the dataset's name, and loosely."""

    def __init__(self, log: Log) -> None:
        self._names = log.names
        self._ids = {int(i) for name in ("MPI-IO", "POSIX") if name in log.counters for i in log.counters[name]["id"]}
        self._by_last_part: dict[str, list[int]] = defaultdict(list)
        for file_id in self._ids:
            self._by_last_part[log.names.get(file_id, "").rpartition("/")[2]].append(file_id)
        # Otherwise the lower layers hold every file that the library used.
        self._may_lack = not self._ids or not {"MPI-IO", "POSIX"}.isdisjoint(log.partial) or "DFS" in log.counters

    def id_of(self, row: dict[Any, Any]) -> int | None:
        """None if the record cannot be placed, and so might count twice."""
        if row["file"] in self._ids:
            return int(row["file"])
        name = self._names.get(row["file"]) or self._names.get(row["id"], "").rpartition(":")[0]
        candidates = self._by_last_part.get(name.rpartition("/")[2], []) if name else []
        matches = [i for i in candidates if f"/{self._names[i]}".endswith("/" + name.removeprefix("./"))]
        if len(matches) == 1:
            return matches[0]
        return int(row["file"] if row["file"] in self._names else row["id"]) if self._may_lack and not matches else None


def files_of(log: Log, findings: Findings) -> list[File]:
    rows: dict[int, dict[str, list[dict[Any, Any]]]] = defaultdict(lambda: defaultdict(list))
    lower = _LowerFiles(log)
    for module, table in log.counters.items():
        # DFS sits on DAOS, but under other ids.
        for row in table.to_dict("records") if module != "DAOS" or "DFS" not in log.counters else []:
            file_id = lower.id_of(row) if module.startswith(("H5", "PNETCDF")) else row["id"]
            if file_id is None:
                findings["unplaced_datasets"] += module in _STACK
            elif not _SET_ASIDE.fullmatch(log.names.get(file_id, "")):
                rows[file_id][module].append(row)
    files = []
    for file_id, modules in rows.items():
        for layer in (_highest_layer(modules, log.ranks, findings), "STDIO"):
            if layer in modules:
                files.append(_file(file_id, layer, modules, log.ranks))
    for file in files:
        findings["pnetcdf_files_as_mpiio"] += file.layer == "PNETCDF_VAR"
        findings["daos_files_as_posix"] += file.layer in ("DFS", "DAOS")
        for record in file.records:
            findings.update(record.left_out)
    return files


def _file(file_id: int, layer: str, modules: dict[str, list[dict[Any, Any]]], ranks: int) -> File:
    records = _by_rank([_record(layer, row, ranks) for row in modules[layer]])
    if layer in ("H5D", "PNETCDF_VAR"):
        # These count the opening of datasets; the layers around them count the file's.
        outer = next((name for name in ("H5F", "MPI-IO", "POSIX") if name in modules), layer)
        opens = {record.rank: record for record in _by_rank([_record(outer, row, ranks) for row in modules[outer]])}
        for record in records:
            same = opens.get(record.rank)
            record.opens, record.syncs = (same.opens, same.syncs) if same else (0, 0)
    if layer in ("POSIX", "STDIO"):
        return File(file_id, layer, records, records)
    return File(file_id, layer, records, _by_rank([_record("POSIX", row, ranks) for row in modules.get("POSIX", [])]))


def _highest_layer(modules: dict[str, list[dict[Any, Any]]], ranks: int, findings: Findings) -> str:
    def moved(layer: str) -> int:
        return sum(row["BYTES_READ"] + row["BYTES_WRITTEN"] for row in modules[layer])

    def seen_ranks(layer: str) -> int:
        seen = {row["rank"] for row in modules[layer]}
        return ranks if ALL_RANKS in seen else len(seen)

    present = [layer for layer in _STACK if layer in modules]
    sound = [name for name in present if all(min(r["BYTES_READ"], r["BYTES_WRITTEN"]) >= 0 for r in modules[name])]
    findings["overflowed_files"] += sound[:1] != present[:1]
    if len(sound) > 1:
        top, below = sound[:2]
        # A little more below is the top layer's own metadata.
        if seen_ranks(top) < seen_ranks(below) and moved(below) > 1.1 * moved(top):
            findings["missing_rank_files"] += 1
            return below
    return (sound or present or [""])[0]


def _record(module: str, row: dict[Any, Any], ranks: int) -> Record:
    left_out = Findings()

    def counted(*names: str) -> int:
        left_out["unmeasured_counters"] += sum(row.get(name, 0) < 0 for name in names)
        return sum(max(0, row.get(name, 0)) for name in names)

    sharers = ranks if row["rank"] == ALL_RANKS else 1
    infix = "AGG_" if "SIZE_READ_AGG_0_100" in row else ""
    bins = {way: [row.get(f"SIZE_{way.upper()}_{infix}{name}", 0) for name in _BINS] for way in DIRECTIONS}
    known = _known_sizes(row, bins)
    in_calls_s = sum(max(0, row.get(f"F_{part}_TIME", 0)) for part in ("READ", "WRITE", "META"))
    # The first start and last end of a shared file are the slowest rank's, so its time is the one to set against them.
    slowest_share = max(1 / sharers, min(1, row.get("F_SLOWEST_RANK_TIME", 0) / (in_calls_s or 1)))
    traffic = {}
    for way, done in (("read", "READ"), ("write", "WRITTEN")):
        word = way.upper()
        names = _DAOS_CALLS[word] if module == "DAOS" else [name.format(word) for name in _CALLS.get(module, ["{}S"])]
        total = counted(f"BYTES_{done}")
        calls = counted(*names) or int(total > 0)
        traffic[way] = Traffic(
            sizes.fit(calls, total, bins[way], sizes.FILE_BIN_EDGES, known[way]),
            calls if row.get("USE_MPIIO_COLLECTIVE", 0) > 0 else counted(f"COLL_{word}S", f"SPLIT_{word}S"),
            row.get(f"MAX_BYTE_{done}", -1) + 1 if total else 0,
            counted(f"CONSEC_{word}S"),
            counted(f"SEQ_{word}S"),
            max(0, row.get(f"F_{word}_START_TIMESTAMP", 0)),
            max(0, row.get(f"F_{word}_END_TIMESTAMP", 0)),
            max(0, row.get(f"F_{word}_TIME", 0)) * slowest_share,
        )
    # If k of n ranks share the bytes evenly, variance / mean^2 = n / k - 1.
    mean = sum(sizes.bytes_of(part.sizes) for part in traffic.values()) / sharers
    active = round(sharers / (1 + max(0, row.get("F_VARIANCE_RANK_BYTES", 0)) / (mean**2 or 1)))
    busiest = "FASTEST" if row.get("FASTEST_RANK_BYTES", 0) > row.get("SLOWEST_RANK_BYTES", 0) else "SLOWEST"
    left_out["mmap_calls"] = max(0, row.get("MMAPS", 0))
    left_out["rename_calls"] = sum(max(0, row.get(name, 0)) for name in ("RENAME_SOURCES", "REMOVES"))
    opens = counted("OPENS", "INDEP_OPENS", "COLL_OPENS", "GLOBAL_OPENS", "OBJ_OPENS", "ARRAY_OPENS", "KV_OPENS")
    return Record(
        rank=row["rank"],
        traffic=traffic,
        opens=max(0, opens - counted("FILENOS", "DUPS", "FDOPENS")),
        collective_opens=counted("COLL_OPENS"),
        syncs=counted("FSYNCS", "FDSYNCS", "SYNCS", "FLUSHES"),
        stats=counted("STATS", "GET_SIZES", "LOOKUPS"),
        opened_s=max(0, row.get("F_OPEN_START_TIMESTAMP", 0)),
        gap_bytes=max(0, row.get("STRIDE1_STRIDE", 0)),
        active_ranks=max(1, active) if active < 0.6 * sharers else sharers,
        busiest_rank=max(0, row.get(f"{busiest}_RANK", 0)) % ranks,
        left_out=left_out,
    )


def _known_sizes(row: dict[Any, Any], bins: dict[str, list[int]]) -> dict[str, Runs]:
    """The four commonest sizes mix reads and writes: each is shared out as the calls in its bin are."""
    known: dict[str, Runs] = {way: [] for way in DIRECTIONS}
    left = {way: list(bins[way]) for way in DIRECTIONS}
    for k in range(1, 5):
        size, times = row.get(f"ACCESS{k}_ACCESS", 0), row.get(f"ACCESS{k}_COUNT", 0)
        at = sizes.bin_of(size, sizes.FILE_BIN_EDGES)
        calls = left["read"][at] + left["write"][at]
        if size >= 0 and 0 < times <= calls:
            reads = round(times * left["read"][at] / calls)
            for way, share in (("read", reads), ("write", times - reads)):
                known[way].append((size, share))
                left[way][at] -= share
    return known


def _by_rank(records: list[Record]) -> list[Record]:
    """Adds up the records of a file's datasets."""
    folded = max((record.active_ranks for record in records if record.rank == ALL_RANKS), default=0)
    merged: dict[int, Record] = {}
    for record in records:
        rank = ALL_RANKS if folded else record.rank
        if (total := merged.setdefault(rank, record)) is not record:
            total.left_out.update(record.left_out)
            total.opened_s = min(total.opened_s, record.opened_s)
            total.traffic = {way: added([total.traffic[way], record.traffic[way]]) for way in DIRECTIONS}
        total.rank, total.active_ranks = rank, max(1, folded)
    return [merged[rank] for rank in sorted(merged)]


def added(parts: list[Traffic]) -> Traffic:
    parts = [part for part in parts if part.sizes] or [Traffic()]
    return Traffic(
        sizes.largest_first(run for part in parts for run in part.sizes),
        sum(part.collective_calls for part in parts),
        max(part.extent_bytes for part in parts),
        sum(part.consecutive for part in parts),
        sum(part.sequential for part in parts),
        min(part.start_s for part in parts),
        max(part.end_s for part in parts),
        sum(part.busy_s for part in parts),
    )
