"""Each file's counters at the layers that the program called."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from motifdeck_darshan import aside
from motifdeck_darshan.choice import STACK, Modules, layers_of
from motifdeck_darshan.findings import Findings
from motifdeck_darshan.log import Log
from motifdeck_darshan.records import DIRECTIONS, NO_TRAFFIC, Reader, Record, by_rank, count_left_out
from motifdeck_darshan.sizes import Runs

_STAND_INS = {"PNETCDF_VAR": "pnetcdf_files_as_mpiio", "DFS": "daos_files_as_posix", "DAOS": "daos_files_as_posix"}
_APIS = {"H5D": "hdf5", "PNETCDF_VAR": "mpiio", "MPI-IO": "mpiio", "STDIO": "stdio"}


@dataclass(slots=True)
class File:
    """One use of a file: by one layer, and by its writers or its readers alone if those are different ranks."""

    id: int
    folder: str
    layer: str
    api: str
    records: list[Record]
    """One of ALL_RANKS, or one for each rank in order."""
    posix: list[Record]
    """The same file at the only layer that has offsets."""

    @property
    def dsync(self) -> bool:
        """Whether most of its syncs leave out the metadata."""
        return sum(2 * record.data_syncs - record.syncs for record in self.records) > 0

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
    rows: dict[int, Modules] = defaultdict(lambda: defaultdict(list))
    lower = _LowerFiles(log)
    runtime_files, tracer_files = aside.runtime_files(log.names), aside.tracer_files(log.names)
    for module, table in log.counters.items():
        # DFS sits on DAOS, but under other ids.
        for row in _rows(table) if module != "DAOS" or "DFS" not in log.counters else []:
            file_id = lower.id_of(row) if module.startswith(("H5", "PNETCDF")) else row["id"]
            if file_id is None:
                findings["unplaced_datasets"] += module in STACK
            elif file_id not in runtime_files:
                rows[file_id][module].append(row)
    readers = {name: Reader(name, frozenset(table.columns), log.ranks) for name, table in log.counters.items()}
    files = []
    for file_id, modules in rows.items():
        if file_id in tracer_files and not _is_input(modules):
            findings["tracer_files"] += 1
        else:
            files += _uses(file_id, log, dict(modules), readers, findings)
    count_left_out([record for file in files for record in file.records], findings)
    return files


def _is_input(modules: Modules) -> bool:
    """A program that only reads a trace has it for its data."""
    rows = [row for own in modules.values() for row in own]
    return any(row.get("BYTES_READ", 0) > 0 for row in rows) and not any(row.get("BYTES_WRITTEN") for row in rows)


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """As `to_dict("records")`, which converts each value on its own."""
    names = list(table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*(table[name].tolist() for name in names), strict=True)]


def _uses(file_id: int, log: Log, modules: Modules, readers: dict[str, Reader], findings: Findings) -> list[File]:
    def records_of(module: str) -> list[Record]:
        return by_rank([readers[module](row) for row in modules.get(module, [])])

    folder = log.names.get(file_id, "").rpartition("/")[0]
    chosen = layers_of(modules, log.ranks, findings)
    posix = records_of("POSIX")
    files: list[File] = []
    for layer in sorted(chosen, key=STACK.index):
        if layer in _STAND_INS:
            findings[_STAND_INS[layer]] += 1
        records = posix if layer == "POSIX" else records_of(layer)
        if layer in ("H5D", "PNETCDF_VAR"):
            # These count the opening of datasets; the layers around them count the file's.
            outer = next((name for name in ("H5F", "MPI-IO", "POSIX") if name in modules), layer)
            opens = {record.rank: record for record in records_of(outer)}
            for record in records:
                same = opens.get(record.rank)
                record.opens, record.syncs = (same.opens, same.syncs) if same else (0, 0)
        if len(modules) > 1 and any(name in modules for name in STACK if name != layer):
            records = _only(records, chosen[layer], files[0].records if files else [], len(chosen) == 1)
        # The replay's HDF5 cannot read what another interface wrote.
        api = "mpiio" if layer == "H5D" and len(chosen) > 1 else _APIS.get(layer, "posix")
        files.append(File(file_id, folder, layer, api, records, posix))
    if "STDIO" in modules:
        records = records_of("STDIO")
        files.append(File(file_id, folder, "STDIO", "stdio", records, records))
    return [part for file in files for part in _by_role(file)]


def _only(records: list[Record], ways: list[str], above: list[Record], alone: bool) -> list[Record]:
    """Without the other direction, or the opens that the layer above made."""
    opens_above = {record.rank: record.opens for record in above}
    return [
        replace(
            record,
            traffic={way: record.traffic[way] if way in ways else NO_TRAFFIC for way in DIRECTIONS},
            opens=max(0, record.opens - opens_above.get(record.rank, 0)),
            syncs=record.syncs * (alone or "write" in ways),
        )
        for record in records
    ]


def _by_role(file: File) -> list[File]:
    """If some ranks only write a file and others only read it, each side is a team of its own."""
    if len(file.records) == 1:
        return [file]
    roles: dict[tuple[bool, ...], list[Record]] = defaultdict(list)
    for record in file.records:
        roles[tuple(bool(record.traffic[way].sizes) for way in DIRECTIONS)].append(record)
    if (True, True) in roles or not {(True, False), (False, True)} <= set(roles):
        return [file]
    if file.api == "hdf5" or any(record.collective_opens for record in file.records):
        return [file]
    return [replace(file, records=records) for records in roles.values()]
