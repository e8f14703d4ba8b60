"""motifdeck's own traces: a folder with a file for each rank."""

import os
import re
from pathlib import Path

from motifdeck.formats import Input
from motifdeck_deck import Error, format_ranks

RANK_FILE = re.compile(r"rank-(0|[1-9][0-9]{0,8})\.(?:trace|open)")


def recorded_ranks(folder: Path) -> list[int]:
    names = (entry.name for entry in folder.iterdir()) if folder.is_dir() else ()
    return sorted({int(found[1]) for name in names if (found := RANK_FILE.fullmatch(name))})


def recognises(path: Path) -> bool:
    return bool(recorded_ranks(path) if path.is_dir() else RANK_FILE.fullmatch(path.name))


def read(path: Path) -> Input:
    from motifdeck_native.trace import open_trace

    if not path.is_dir():
        raise Error(f"{path} is one rank's part of a trace; name its folder, {path.parent}")
    source, summary_timing, unfinished = open_trace(os.fsencode(path), recorded_ranks(path))
    details: dict[str, object] = {"timing": "summary" if summary_timing else "each"}
    if unfinished:
        details["unfinished_ranks"] = format_ranks(unfinished)
    return Input(path, "trace", source=source, details=details)
