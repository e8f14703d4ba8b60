"""A log's contents as tables, read by PyDarshan in a child process so that a crash there is only an error here."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from motifdeck_darshan import header
from motifdeck_deck import Error

try:
    from darshan.backend import cffi_backend as backend
except (ImportError, RuntimeError) as error:
    # PyDarshan has wheels for few platforms. Elsewhere pip installs it without its C library, and says nothing.
    raise Error(
        "Darshan logs need PyDarshan and its C library, darshan-util, of the same version. Install darshan-util "
        "(`spack install darshan-util`, a site's module, or from github.com/darshan-hpc/darshan), and put its "
        f"darshan-parser on PATH. PyDarshan says: {str(error).partition('!')[0]}"
    ) from None

_COUNTER_MODULES = {
    "POSIX": "posix_file",
    "MPI-IO": "mpiio_file",
    "STDIO": "stdio_file",
    "H5F": "hdf5_file",
    "H5D": "hdf5_dataset",
    "PNETCDF_FILE": "pnetcdf_file",
    "PNETCDF_VAR": "pnetcdf_var",
    "DFS": "dfs_file",
    "DAOS": "daos_object",
}
# As converter/importers/darshan/traced.hpp has it.
SEGMENT = np.dtype([("offset", "i8"), ("bytes", "i8"), ("start", "f8"), ("end", "f8")])
_MAX_RANKS = 1 << 24

Segments = NDArray[np.void]


@dataclass
class Heat:
    """The bytes that all ranks moved in one direction through one interface, in bins of time."""

    bin_s: float
    bytes: NDArray[np.int64]


@dataclass
class Log:
    path: Path
    version: str
    ranks: int = 0
    start_s: float = 0
    """Since 1970."""
    seconds: float = 0
    job_ids: set[int] = field(default_factory=set)
    processes: int = 0
    """How many logs were combined into this one, if any."""
    modules: list[str] = field(default_factory=list)
    partial: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Optional modules whose layout is newer than PyDarshan."""
    names: dict[int, str] = field(default_factory=dict)
    counters: dict[str, pd.DataFrame] = field(default_factory=dict)
    """A row for each record: `id`, `file` (a dataset's file), `rank`, and the counters without the module's prefix."""
    dxt: dict[tuple[str, int], dict[int, dict[str, Segments]]] = field(default_factory=dict)
    """By layer and file, then rank, then "read" or "write"."""
    heat: dict[tuple[str, str], Heat] = field(default_factory=dict)
    """By interface and direction."""
    apmpi: pd.DataFrame | None = None


def read_log(path: Path) -> Log:
    head = header.check(path)
    log = Log(path, head.version)
    if not head.is_bzip2:
        return _read_apart(log, path)
    with tempfile.NamedTemporaryFile(prefix="motifdeck-") as copy:
        header.write_with_zlib(path, head, copy.file)
        return _read_apart(log, Path(copy.name))


def _read_apart(log: Log, path: Path) -> Log:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_read_in_child, args=(log, path, sender))
    child.start()
    sender.close()
    try:
        # The public logs read at about 1 MB a second or more: a hundred times this.
        patience_s = 300 + path.stat().st_size / 1e4
        result = receiver.recv() if receiver.poll(patience_s) else "PyDarshan does not finish reading it"
    except EOFError:
        result = "PyDarshan crashes on it"
    finally:
        receiver.close()
        child.kill()
        child.join()
    if not isinstance(result, Log):
        raise header.damaged(log.path, result)
    return result


def _read_in_child(log: Log, path: Path, sender: Connection) -> None:
    # The library reports each fault on stderr, in its own words.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    try:
        _fill(log, path)
        sender.send(log)
    except ValueError as error:
        sender.send(str(error))


def _fill(log: Log, path: Path) -> None:
    ffi, library = backend.ffi, backend.libdutil
    handle = library.darshan_log_open(os.fsencode(path))
    job, seconds = ffi.new("struct darshan_job *"), ffi.new("double *")
    if not handle or library.darshan_log_get_job(handle, job) < 0 or not 0 < job.nprocs <= _MAX_RANKS:
        raise ValueError("its description of the job cannot be read")
    library.darshan_log_get_job_runtime(handle, job[0], seconds)
    # Older formats give whole seconds, plus one.
    log.ranks, log.seconds = job.nprocs, max(0.0, seconds[0] - (log.version < "3.41"))
    log.start_s, log.job_ids = job.start_time_sec + job.start_time_nsec / 1e9, {job.jobid}
    names, count = ffi.new("struct darshan_name_record **"), ffi.new("int *")
    library.darshan_log_get_name_records(handle, names, count)
    log.names = {names[0][k].id: os.fsdecode(ffi.string(names[0][k].name)) for k in range(count[0])}
    for name, module in backend.log_get_modules({"handle": handle, "modules": None}).items():
        log.modules.append(name)
        if module["partial_flag"]:
            log.partial.append(name)
        records = _records(handle, name, module["idx"])
        if name in _COUNTER_MODULES:
            log.counters[name] = _counter_table(log, name, records)
        elif name == "APMPI":
            log.apmpi = _apmpi_table(records)
        elif name == "HEATMAP" or name.startswith("DXT_"):
            try:
                (_add_heat if name == "HEATMAP" else _add_dxt)(log, name, records)
            except ValueError:
                log.unreadable.append(name)


def _records(handle: Any, name: str, index: int) -> Iterator[Any]:
    """PyDarshan's own readers take a failure for the end of the module."""
    found = False
    while True:
        record = backend.ffi.new("void **")
        status = backend.libdutil.darshan_log_get_record(handle, index, record)
        if status < 0 or (status == 0 and not found):
            raise ValueError(f"its {name} records cannot be read, or are newer than the installed PyDarshan")
        if status == 0:
            return
        found = True
        yield record[0]
        backend.libdutil.darshan_free(record[0])


def _counter_table(log: Log, module: str, records: Iterator[Any]) -> pd.DataFrame:
    ffi = backend.ffi
    ids, files, ranks, integers, reals = [], [], [], bytearray(), bytearray()
    for pointer in records:
        record = ffi.cast(f"struct darshan_{_COUNTER_MODULES[module]} *", pointer)
        ids.append(record.base_rec.id)
        files.append(getattr(record, "file_rec_id", ids[-1]))
        ranks.append(record.base_rec.rank)
        integers += ffi.buffer(record.counters)
        reals += ffi.buffer(record.fcounters)
    if not all(-1 <= rank < log.ranks for rank in ranks):
        raise ValueError(f"a {module} record is from a rank outside the job")
    prefix = module.replace("-", "") + "_"

    def table(data: bytearray, dtype: str, names: list[str]) -> pd.DataFrame:
        values = np.nan_to_num(np.frombuffer(data, dtype), posinf=0, neginf=0).reshape(len(ids), -1)
        return pd.DataFrame(values, columns=[name.removeprefix(prefix) for name in names])

    keys = pd.DataFrame({"id": np.array(ids, np.uint64), "file": np.array(files, np.uint64), "rank": ranks})
    counters = table(integers, "i8", backend.counter_names(module))
    return pd.concat([keys, counters, table(reals, "f8", backend.fcounter_names(module))], axis=1)


def _add_dxt(log: Log, module: str, records: Iterator[Any]) -> None:
    ffi = backend.ffi
    layer = "POSIX" if module == "DXT_POSIX" else "MPI-IO"
    # Later versions of Darshan add to a segment.
    offsets = [ffi.offsetof("segment_info", name) for name in ("offset", "length", "start_time", "end_time")]
    stored = np.dtype(
        {
            "names": list(SEGMENT.names or ()),
            "formats": [SEGMENT[k] for k in range(len(offsets))],
            "offsets": offsets,
            "itemsize": ffi.sizeof("segment_info"),
        }
    )
    for pointer in records:
        record = ffi.cast("struct dxt_file_record *", pointer)
        size = (record.write_count + record.read_count) * stored.itemsize
        segments = np.frombuffer(ffi.buffer(ffi.cast("char *", record + 1), size), stored).astype(SEGMENT)
        log.dxt.setdefault((layer, record.base_rec.id), {})[record.base_rec.rank] = {
            "write": segments[: record.write_count],
            "read": segments[record.write_count :],
        }


def _add_heat(log: Log, _module: str, records: Iterator[Any]) -> None:
    for pointer in records:
        record = backend.ffi.cast("struct darshan_heatmap_record *", pointer)
        interface = log.names.get(record.base_rec.id, "").removeprefix("heatmap:")
        for direction, bins in (("read", record.read_bins), ("write", record.write_bins)):
            moved = np.frombuffer(backend.ffi.buffer(bins, 8 * record.nbins), np.int64)
            heat = log.heat.setdefault((interface, direction), Heat(record.bin_width_seconds, np.zeros(0, np.int64)))
            heat.bytes = np.pad(heat.bytes, (0, max(0, len(moved) - len(heat.bytes))))
            heat.bytes[: len(moved)] += moved


def _apmpi_table(records: Iterator[Any]) -> pd.DataFrame:
    next(records)  # The header.
    rows, seconds = [], []
    for pointer in records:
        record = backend.ffi.cast("struct darshan_apmpi_perf_record *", pointer)
        rows.append(np.frombuffer(backend.ffi.buffer(record.counters), np.int64).copy())
        seconds.append(record.fglobalcounters[0])
    table = pd.DataFrame(rows, columns=backend.counter_names("APMPI"))
    return pd.concat([table, pd.Series(seconds, name="seconds", dtype=float)], axis=1)
