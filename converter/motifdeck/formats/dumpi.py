"""DUMPI traces: PREFIX-0000.bin and so on, one for each rank, and perhaps PREFIX.meta."""

import re
from collections import defaultdict
from pathlib import Path

from motifdeck.formats import Input
from motifdeck.progress import progress_bar
from motifdeck_deck import Error
from motifdeck_native import importers

_RANK_FILE = re.compile(r"(.*)-([0-9]{4,8})\.bin")


def _traces(path: Path) -> dict[str, dict[int, Path]]:
    """The rank files of each trace that the path can mean, by their prefix."""
    named = _RANK_FILE.fullmatch(path.name)
    if not (path.is_dir() or named or path.suffix == ".meta"):
        return {}
    traces: dict[str, dict[int, Path]] = defaultdict(dict)
    for file in (path if path.is_dir() else path.parent).iterdir():
        found = _RANK_FILE.fullmatch(file.name)
        if found and not file.name.startswith("."):
            traces[found[1]][int(found[2])] = file
    if path.is_dir():
        return traces
    prefix = named[1] if named else path.stem
    return {prefix: traces[prefix]}


def _listed_ranks(meta: Path) -> int:
    listed = meta.is_file() and re.search(rb"numprocs\s*=\s*([0-9]{1,9})\b", meta.read_bytes(), re.IGNORECASE)
    return int(listed[1]) if listed else 0


def recognises(path: Path) -> bool:
    return bool(_traces(path))


def read(path: Path) -> Input:
    (prefix, files), *others = sorted(_traces(path).items())
    if not files:
        raise Error(f"{path}: there is no {prefix}-0000.bin beside it; copy the whole trace")
    first = files[min(files)]
    if others:
        raise Error(f"{path} holds {len(others) + 1} DUMPI traces; name a file of one, such as {first}")
    ranks = max(max(files) + 1, _listed_ranks(first.with_name(f"{prefix}.meta")))
    with progress_bar() as progress:
        source = importers.read_dumpi(bytes(path), ranks, {rank: bytes(file) for rank, file in files.items()}, progress)
    return Input(path, "dumpi", source=source)
