"""A deck's I/O as the phases that I/O benchmarks think in, and the script that runs such a benchmark."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from motifdeck.export.request import Outcome, Request, write_script
from motifdeck_deck import Error, Progress, Source

_PRELUDE = """
# MPIEXEC is the launcher, and IO_DIR the folder to measure. The files go in a fresh folder there.
: "${MPIEXEC:=mpiexec}"
scratch=$(mktemp -d "${IO_DIR:-.}/motifdeck-io-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
"""
_LEFT_OUT = {"stat": "metadata", "unlink": "metadata", "rename": "metadata", "resize": "metadata"}
_FILE_CALLS = ("open", "close", "read", "write", "sync")


@dataclass(frozen=True)
class IoPhase:
    """Ranks that each move the same bytes in one direction, once or several times."""

    writes: bool
    api: str
    ranks: int
    files: int
    bytes: int
    """Of all ranks, in one repeat."""
    transfer_bytes: int
    """The size of the accesses that move most bytes."""
    other_calls: int
    """Accesses of other sizes, in one repeat."""
    stretches: int
    """How many contiguous stretches one rank moves."""
    collective: bool
    random: bool
    sync: str
    """As the write motif's key."""
    first_file: int = field(compare=False)
    pause_s: float = field(compare=False)
    """Compute before each repeat."""
    repeats: int = field(default=1, compare=False)


@dataclass
class _Pass:
    """What one rank moves in one direction while a file is open."""

    opened: dict[str, Any]
    line: int
    writes: bool
    pause_ns: int
    sizes: Counter[int] = field(default_factory=Counter)
    stretches: int = 0
    backward_jumps: int = 0
    syncs: int = 0
    collective: bool = False


def _passes(source: Source, rank: int, left_out: Counter[str]) -> list[_Pass]:
    passes: list[_Pass] = []
    opened: dict[int, tuple[dict[str, Any], dict[bool, _Pass]]] = {}
    ends: dict[int, int] = {}
    pause_ns = 0
    for event in source.events(rank):
        name = event["op"]
        pause_ns += event.get("gap_ns", 0)
        if name == "open":
            opened[event["made"]], ends[event["made"]] = (event, {}), 0
        elif name == "sync" and not event.get("local") and (written := opened[event["handle"]][1].get(True)):
            written.syncs += 1
        elif name in ("read", "write") and event.get("bytes"):
            handle, size, writes = event["handle"], event["bytes"], name == "write"
            open_event, own = opened[handle]
            if writes not in own:
                own[writes], pause_ns = _Pass(open_event, event["site"], writes, pause_ns), 0
                passes.append(own[writes])
            current, offset = own[writes], event.get("offset", ends[handle])
            block = event["block"] if event.get("stride", 0) > event.get("block", 0) > 0 else size
            pieces = -(-size // block)
            current.stretches += pieces - (offset == ends[handle] and bool(current.sizes))
            current.backward_jumps += offset < ends[handle] and bool(current.sizes)
            current.sizes[size] += 1
            current.collective |= event.get("collective", False)
            ends[handle] = offset + size + (pieces - 1) * (event.get("stride", block) - block)
        elif name not in (*_FILE_CALLS, "compute") and not name.startswith("comm_"):
            left_out[_LEFT_OUT.get(name, "communication")] += 1
    return passes


def _phase(passes: list[_Pass]) -> IoPhase:
    sizes: Counter[int] = Counter()
    for one in passes:
        sizes.update(one.sizes)
    calls, syncs = sizes.total(), sum(one.syncs for one in passes)
    transfer = max(sizes, key=lambda size: size * sizes[size])
    files = {one.opened["file"] for one in passes}
    return IoPhase(
        writes=passes[0].writes,
        api=passes[0].opened.get("api", "posix"),
        ranks=len(passes),
        files=len(files),
        bytes=sum(size * count for size, count in sizes.items()),
        transfer_bytes=transfer,
        other_calls=calls - sizes[transfer],
        stretches=max(one.stretches for one in passes),
        collective=any(one.collective for one in passes),
        random=sum(one.backward_jumps for one in passes) > calls / 4,
        sync="no" if not syncs else "each" if syncs >= calls > len(passes) else "yes",
        first_file=min(files),
        pause_s=sum(one.pause_ns for one in passes) / len(passes) / 1e9,
    )


def io_phases(source: Source, left_out: Counter[str], progress: Progress | None) -> list[IoPhase]:
    """The k-th passes that ranks make from one deck line are one phase."""
    together: dict[tuple[int, int], list[_Pass]] = defaultdict(list)
    turns: dict[tuple[int, int], int] = defaultdict(int)
    for rank in range(source.ranks):
        if progress:
            progress("Reading the deck's I/O", rank, source.ranks)
        seen: Counter[int] = Counter()
        for turn, one in enumerate(_passes(source, rank, left_out)):
            key = (one.line, seen[one.line])
            seen[one.line] += 1
            together[key].append(one)
            turns[key] = max(turns[key], turn)
    phases: list[IoPhase] = []
    for key in sorted(together, key=lambda key: (turns[key], key)):
        phase = _phase(together[key])
        if phases and phases[-1] == phase:
            last = phases.pop()
            # The first repeat's pause is mostly the run's start-up.
            pause_s = (last.pause_s * (last.repeats - 1) + phase.pause_s) / last.repeats
            phase = replace(last, pause_s=pause_s, repeats=last.repeats + 1)
        phases.append(phase)
    return phases


Commands = Callable[[list[IoPhase], str, Counter[str]], Iterator[str]]
"""One job's command lines, given its phases and its files' prefix. It adds to the amounts of what it cannot express."""


def write_benchmark(request: Request, folder: Path, tool: str, commands: Commands, gaps: dict[str, str]) -> Outcome:
    """`gaps` has a sentence, with a place for the amount, for each thing that `commands` cannot express."""
    amounts: Counter[str] = Counter()
    jobs = []
    for number, job in enumerate(request.jobs, 1):
        phases = io_phases(job.source, amounts, request.progress)
        amounts["sizes"] += sum(phase.other_calls * phase.repeats for phase in phases)
        if lines := list(commands(phases, f"$scratch/job{number}", amounts)):
            jobs.append("\n".join(lines))
    if not jobs:
        raise Error(f"{request.deck.file} has no file I/O that {tool} can run")
    if len(jobs) > 1:
        # A bare `wait` would hide a job's failure.
        waits = [f'wait "$job{number}"' for number in range(len(jobs))]
        jobs = [f"(\n{lines}\n) &\njob{number}=$!" for number, lines in enumerate(jobs)] + waits
    write_script(folder / "run.sh", "\n".join([_PRELUDE, *jobs]))
    sentences = {
        "communication": f"{tool} does not communicate as the deck does: {{:,}} MPI calls are left out.",
        "metadata": f"{tool} has no place for {{:,}} calls that stat, resize, rename or remove files.",
        "sizes": f"{tool} has one access size for each phase: {{:,}} accesses of other sizes take the main one.",
    } | gaps
    return Outcome([sentence.format(amounts[key]) for key, sentence in sentences.items() if amounts[key]])
