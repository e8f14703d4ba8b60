"""Chooses, for each direction of a file, the layer that the program called.

Each layer counts all that the layers above it pass down, and also what the program sends to it directly. So the top
layer is taken, unless it cannot account for the one below:

    MPI-IO reads 8 KiB, POSIX writes 16 MiB      the writes are POSIX's: MPI-IO made none
    MPI-IO writes 1 GiB, POSIX reads 1 GiB       no reads: MPI-IO read the blocks that it then wrote in part
    MPI-IO writes 1 GiB, POSIX 4 GiB meanwhile   MPI-IO's writes, which it padded
    MPI-IO writes 1 GiB, POSIX 4 GiB till later  POSIX's writes, which hold the others too
"""

from typing import Any

from motifdeck_darshan.findings import Findings

Row = dict[Any, Any]
Modules = dict[str, list[Row]]
"""One file's records, by module."""

ALL_RANKS = -1
# Highest first. STDIO stands apart: no other module sees its accesses.
STACK = ("H5D", "PNETCDF_VAR", "DFS", "DAOS", "MPI-IO", "POSIX")
# The modules that hold the opening and closing of these layers' files.
_FILE_MODULES = {"H5D": "H5F", "PNETCDF_VAR": "PNETCDF_FILE"}
_BYTES = {"read": "BYTES_READ", "write": "BYTES_WRITTEN"}
# A layer's own metadata adds about this much at most below it. In a public log of IOR, HDF5's adds 0.2% to 4 MiB,
# while below a layer that misses one rank of four there is 33% more.
_METADATA_SHARE = 0.1


def layers_of(modules: Modules, ranks: int, findings: Findings) -> dict[str, list[str]]:
    """Each chosen layer's directions. A file that moved no data has its top layer, with none."""
    present = [layer for layer in STACK if layer in modules]
    if len(present) < 2 and all(min(r["BYTES_READ"], r["BYTES_WRITTEN"]) >= 0 for n in present for r in modules[n]):
        return {layer: list(_BYTES) for layer in present}
    sound = [name for name in present if all(min(r["BYTES_READ"], r["BYTES_WRITTEN"]) >= 0 for r in modules[name])]
    findings["overflowed_files"] += sound[:1] != present[:1]
    stack = sound or present[:1]
    if len(stack) > 1 and _misses_ranks(modules[stack[0]], modules[stack[1]], ranks):
        findings["missing_rank_files"] += 1
        stack = stack[1:]
    chosen: dict[str, list[str]] = {}
    for way in _BYTES if stack else ():
        layer = stack[0]
        for below in stack[1:]:
            layer = layer if _accounts_for(modules, layer, below, way) else below
        if any(count > 0 for row in modules[layer] for count in _calls_and_bytes(row, way)):
            chosen.setdefault(layer, []).append(way)
        extra = _moved(modules[stack[-1]], way) - _moved(modules[layer], way)
        findings["library_bytes"] += extra * (extra > _METADATA_SHARE * _moved(modules[layer], *_BYTES))
    findings["bypassed_files"] += any(layer != stack[0] for layer in chosen)
    return chosen or {layer: [] for layer in stack[:1]}


def _calls_and_bytes(row: Row, way: str) -> list[int]:
    word = way.upper()
    return [row.get(name, 0) for name in (_BYTES[way], f"{word}S", f"INDEP_{word}S", f"COLL_{word}S")]


def _moved(rows: list[Row], *ways: str) -> int:
    return sum(max(0, row[_BYTES[way]]) for row in rows for way in ways)


def _misses_ranks(top: list[Row], below: list[Row], ranks: int) -> bool:
    """Whether Darshan failed to see the top layer on some ranks, or those ranks went round it."""

    def seen(rows: list[Row]) -> int:
        own = {row["rank"] for row in rows}
        return ranks if ALL_RANKS in own else len(own)

    ways = [way for way in _BYTES if _moved(top, way)]
    return seen(top) < seen(below) and _moved(below, *ways) > (1 + _METADATA_SHARE) * _moved(top, *ways)


def _accounts_for(modules: Modules, layer: str, below: str, way: str) -> bool:
    top, low = modules[layer], modules[below]
    if _moved(low, way) - _moved(top, way) <= _METADATA_SHARE * _moved(top, *_BYTES) and (
        _moved(top, way) or layer in _FILE_MODULES or not _moved(low, way)
    ):
        return True
    sieved = way == "read" and _moved(top, "write") > 0 and _moved(low, way) <= _moved(low, "write")
    return (_moved(top, way) > 0 or sieved) and _ran_within(modules, layer, low, way)


def _ran_within(modules: Modules, layer: str, low: list[Row], way: str) -> bool:
    """Whether the accesses below may all have been made inside the layer's calls. Missing times allow it."""
    rows = modules.get(_FILE_MODULES.get(layer, layer), [])
    deferred = ("NB_READS", "NB_WRITES", "SPLIT_READS", "SPLIT_WRITES")
    blocking = layer == "MPI-IO" and not any(row[name] > 0 for row in rows for name in deferred)
    # Other layers hold data back until the file is closed.
    first, last = (("READ", "WRITE"),) * 2 if blocking else (("OPEN",), ("CLOSE",))
    starts, ends = _times(rows, first, "START"), _times(rows, last, "END")
    if not starts or not ends:
        return True
    word = way.upper()
    if any(not min(starts) <= time <= max(ends) for end in ("START", "END") for time in _times(low, (word,), end)):
        return False
    inside_s = sum(row["F_READ_TIME"] + row["F_WRITE_TIME"] for row in rows) if blocking else 0
    return inside_s <= 0 or sum(row[f"F_{word}_TIME"] for row in low) <= inside_s


def _times(rows: list[Row], kinds: tuple[str, ...], end: str) -> list[float]:
    return [time for row in rows for kind in kinds if (time := row.get(f"F_{kind}_{end}_TIMESTAMP", 0)) > 0]
