"""strace as the outside witness of what a launch does to its files."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

MOVES = "read,write,pread64,pwrite64,readv,writev,preadv,pwritev"
_CALL = re.compile(r"(\w+)\(\d+<([^>]+)>(?:\(deleted\))?(.*)\) += (\d+)$")


@dataclass(frozen=True)
class FileCall:
    process: str
    name: str
    """read, write or sync."""
    path: Path
    bytes: int
    offset: int | None
    """None unless the call gives one."""


def straced(folder):
    """Words to put before a rank's command; `file_calls` reads what they leave in `folder`."""
    folder.mkdir()
    return ["strace", "-ff", "--seccomp-bpf", "-y", "-s0", "-e", f"trace={MOVES},fsync,fdatasync", "-o", folder / "pid"]


def file_calls(folder, under):
    calls = []
    for log in sorted(folder.iterdir()):
        for found in filter(None, map(_CALL.match, log.read_text().splitlines())):
            call, path, rest, result = found.groups()
            if Path(path).is_relative_to(under) and ".locktest" not in path:
                name = "sync" if call == "fsync" else "settle" if call == "fdatasync" else call.strip("pv64")
                offset = int(rest.rpartition(" ")[2]) if call.startswith("p") else None
                calls.append(FileCall(log.suffix, name, Path(path), int(result), offset))
    return calls


def timed(calls):
    """A replay's calls without those that make its input files, which each rank ends with an fdatasync."""
    kept = defaultdict(list)
    for call in calls:
        kept[call.process] = [] if call.name == "settle" else kept[call.process]
        kept[call.process].append(call)
    return [call for own in kept.values() for call in own if call.name != "settle"]


def bytes_by_file(calls, name):
    totals = defaultdict(int)
    for call in calls:
        totals[call.path] += call.bytes * (call.name == name)
    return {path: total for path, total in totals.items() if total}
