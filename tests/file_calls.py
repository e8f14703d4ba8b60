"""strace as the outside witness of what a launch does to its files."""

import re
from collections import Counter, defaultdict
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


_KINDS = {
    "open": "open openat creat",
    "read": "read pread64 readv preadv",
    "write": "write pwrite64 writev pwritev",
    "stat": "stat lstat fstat newfstatat statx access",
    "unlink": "unlink",
    "rename": "rename renameat renameat2",
    **{name: name for name in ["sendfile", "copy_file_range", "fsync", "fdatasync", "ftruncate", "fallocate"]},
    **{name: name for name in ["mkdir", "rmdir", "getdents64"]},
}
_KIND_OF = {call: kind for kind, calls in _KINDS.items() for call in calls.split()}
_FLAGS = {"O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC", "O_APPEND", "O_EXCL", "O_SYNC", "O_DSYNC", "O_DIRECT"}


def straced_fully(folder):
    """As `straced`, for `calls_by_path`."""
    folder.mkdir()
    calls = ",".join(f"?{call}" for call in _KIND_OF)
    return ["strace", "-ff", "--seccomp-bpf", "-y", "-s0", "-e", f"trace={calls}", "-o", folder / "pid"]


def calls_by_path(folder, under):
    """For each path below `under`, how often each kind of call and each flag of open came, and the bytes moved.

    Relative paths are taken to start at `under`.
    """
    found = defaultdict(Counter)
    for line in (line for log in folder.iterdir() for line in log.read_text().splitlines()):
        call = re.match(r'(\w+)\((?:\d+<(/[^>]+)>|(?:AT_FDCWD<[^>]*>, )?"([^"]+)")(.*)\) += (-?\d+)', line)
        if call and under in (path := under / (call[2] or call[3])).parents and ".lock" not in path.name:
            kind, result = _KIND_OF[call[1]], int(call[5])
            kind = "stat" if result < 0 and kind == "open" else kind
            found[path][kind] += 1
            if kind == "open":
                found[path].update(_FLAGS.intersection(re.findall(r"O_\w+", call[4])))
            elif kind in ("read", "write", "sendfile", "copy_file_range"):
                found[path][f"{kind} bytes"] += result
    return dict(found)
