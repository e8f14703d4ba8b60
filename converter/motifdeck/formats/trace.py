"""motifdeck's own traces: a folder with a sub-folder for each launch, or step, which has files for each node.

Version 1 has one step, and a file for each rank in the folder itself.
"""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from motifdeck.formats import Input
from motifdeck_deck import Error, format_ranks

NODE_FILE = re.compile(r"(node-[0-9a-f]{16})\.(?:trace|open)")
RANK_FILE = re.compile(r"rank-(0|[1-9][0-9]{0,8})\.(?:trace|open)")


@dataclass(frozen=True)
class Step:
    path: Path
    ranks: int
    program: str
    launch: str
    """What the launcher calls it, such as `srun 4211.3`; may be empty."""
    started: datetime
    missing_ranks: list[int]

    def __str__(self) -> str:
        names = ", ".join(filter(None, [self.program, self.launch]))
        return f"{self.path}  {self.started:%Y-%m-%d %H:%M:%S}  {self.ranks:,} rank{'s' * (self.ranks != 1)}  {names}"


class SeveralSteps(Error):
    """The folder holds more than one launch, and one of them must be named."""

    def __init__(self, folder: Path, found: list[Step]) -> None:
        super().__init__("\n  ".join([f"{folder} holds {len(found)} steps; name one of them:", *map(str, found)]))
        self.steps = found


def _matches(folder: Path, pattern: re.Pattern[str]) -> set[str]:
    names = (path.name for path in folder.iterdir()) if folder.is_dir() else ()
    return {found[1] for name in names if (found := pattern.fullmatch(name))}


def _nodes(folder: Path) -> list[bytes]:
    return [os.fsencode(folder / name) for name in sorted(_matches(folder, NODE_FILE))]


def _step_folders(folder: Path) -> list[Path]:
    return [folder] if _nodes(folder) else [path for path in sorted(folder.glob("step-*")) if _nodes(path)]


def _absent(ranks: int, found: list[int]) -> list[int]:
    return sorted(set(range(ranks)).difference(found))


def _printable(text: bytes) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text.decode(errors="replace"))


def steps(folder: Path) -> list[Step]:
    """The folder's steps in the order in which they began, from their headers alone."""
    from motifdeck_native.trace import survey_step

    found = []
    for path in _step_folders(folder):
        step = survey_step(_nodes(path))
        started = datetime.fromtimestamp(min(max(step.started_ms / 1000, 0), 2**34))
        missing = _absent(step.ranks, step.found_ranks)
        found.append(Step(path, step.ranks, _printable(step.program), _printable(step.launch), started, missing))
    return sorted(found, key=lambda step: step.started)


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(_matches(path, RANK_FILE) or _step_folders(path))
    return bool(RANK_FILE.fullmatch(path.name) or NODE_FILE.fullmatch(path.name))


def read(path: Path) -> Input:
    from motifdeck_native.trace import open_step, open_version_1

    if not path.is_dir():
        raise Error(f"{path} is only a part of a trace; name its folder, {path.parent}")
    if ranks := _matches(path, RANK_FILE):
        trace = open_version_1(os.fsencode(path), sorted(map(int, ranks)))
    elif len(folders := _step_folders(path)) > 1:
        raise SeveralSteps(path, steps(path))
    else:
        trace = open_step(_nodes(folders[0]))

    if not trace.found_ranks:
        raise Error(f"{path} holds no rank's calls: the job ended, or the disk was full, before any could be written")
    if not trace.unfinished_ranks and (missing := _absent(trace.source.ranks, trace.found_ranks)):
        raise Error(
            f"{path} lacks {len(missing)} of {trace.source.ranks} ranks ({format_ranks(missing)}); gather every node's"
            " files into it, or record to a folder that all nodes share"
        )
    details: dict[str, object] = {"timing": "summary" if trace.summary_timing else "each"}
    if trace.unfinished_ranks:
        details["unfinished_ranks"] = format_ranks(trace.unfinished_ranks)
    return Input(path, "trace", source=trace.source, details=details)
