"""One run of the replay engine in SimGrid (converter/exporters/predict/simulation.cpp)."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from motifdeck.installed import installed
from motifdeck.network.layout import Layout, Workload
from motifdeck.network.simgrid import ALGORITHMS, MOST_COLLECTIVE_BYTES, SMPIRUN_OPTIONS, write_platform
from motifdeck_deck import Error, format_ranks

PROGRAM = installed("libsimulation.so")
# Every rank has a stack with a guard page, and Linux allows a process about 65,000 mappings.
MOST_RANKS = 16384
MOST_NODES = 2**17
INSTEAD = "`motifdeck export --to ember` and `--to tracer` suit larger studies"


@dataclass
class Times:
    """By job, in seconds. A congestor has none."""

    together: dict[int, float] = field(default_factory=dict)
    in_mpi: dict[int, float] = field(default_factory=dict)
    alone: dict[int, float] = field(default_factory=dict)
    omitted: Counter[str] = field(default_factory=Counter)


def require_simgrid() -> None:
    if not PROGRAM.exists():
        raise Error("predict needs SimGrid: install it (on Debian, libsimgrid-dev), then install motifdeck again")
    if not shutil.which("smpirun"):
        raise Error("predict needs SimGrid's smpirun on PATH: install SimGrid (on Debian, libsimgrid-dev)")


def check_size(layout: Layout) -> None:
    ranks = sum(allocation.ranks for allocation in layout.allocations)
    if ranks > MOST_RANKS or layout.network.nodes > MOST_NODES:
        raise Error(f"predict simulates at most {MOST_RANKS:,} ranks and {MOST_NODES:,} nodes; {INSTEAD}")


def congestors(workload: Workload) -> list[bool]:
    """With no other job to wait for, a congestor runs once like any job."""
    flags = [job.model.congestor for job in workload.jobs]
    return [flag and not all(flags) for flag in flags]


def _plan(workload: Workload, layout: Layout) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    platform, params = layout.platform, workload.jobs[0].params
    items = [
        quoted(str(workload.path)),
        1 / platform.compute_speed,
        platform.eager_limit,
        platform.reduce_latency,
        1e9 / platform.reduce_bandwidth,
        MOST_COLLECTIVE_BYTES,
        len(ALGORITHMS),
        *ALGORITHMS,
        len(params),
        *(quoted(text) for setting in params.items() for text in setting),
        *(f"{job.ranks} {repeats:d}" for job, repeats in zip(workload.jobs, congestors(workload), strict=True)),
    ]
    return "\n".join(map(str, items)) + "\n"


def _deadlock(workload: Workload, waiting: dict[tuple[int, int, str], list[int]]) -> Error:
    (job, line, _), *_ = places = list(waiting)
    described = [
        f"{'rank' if len(ranks) == 1 else 'ranks'} {format_ranks(ranks)[:60]} in {op} on line {at}"
        for (_, at, op), ranks in ((place, waiting[place]) for place in places[:4])
    ]
    return Error(
        f"{workload.path}:{line}: deadlock in job {workload.jobs[job].model.name}: {'; '.join(described)}. Give each "
        "call its partner, and mark a send that relies on buffering with detached=yes"
    )


def _read_report(lines: Iterable[str], workload: Workload, report_events: Callable[[int], None]) -> Times | None:
    times = Times()
    waiting: dict[tuple[int, int, str], list[int]] = {}
    for text in lines:
        match text.split():
            case ["events", done]:
                report_events(int(done))
            case ["alone", job, ns, _]:
                times.alone[int(job)] = int(ns) / 1e9
            case ["together", job, ns, mpi_ns]:
                times.together[int(job)], times.in_mpi[int(job)] = int(ns) / 1e9, int(mpi_ns) / 1e9
            case ["omitted", what, amount]:
                times.omitted[what] += int(amount)
            case ["waiting", job, rank, line, op]:
                waiting.setdefault((int(job), int(line), op), []).append(int(rank))
            case ["error", line, *words]:
                message = " ".join(words)
                raise Error(message if message.startswith(str(workload.path)) else f"{workload.path}:{line}: {message}")
            case ["done"]:
                return times
    if waiting:
        raise _deadlock(workload, waiting)
    return None


def simulate(workload: Workload, layout: Layout, report_events: Callable[[int], None]) -> Times:
    with tempfile.TemporaryDirectory(prefix="motifdeck-") as name:
        # smpirun splits its arguments at blanks, so it sees only plain names in its own folder.
        folder = Path(name)
        (folder / "simulation.so").symlink_to(PROGRAM)
        (folder / "deck").symlink_to(workload.path.resolve())
        (folder / "plan").write_bytes(os.fsencode(_plan(workload, layout)))
        write_platform(layout, folder)
        ranks = sum(job.ranks for job in workload.jobs)
        command = ["smpirun", "-no-privatize", "-np", str(ranks), *SMPIRUN_OPTIONS]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                [*command, "./simulation.so", "--cfg=smpi/simulate-computation:no", "--log=root.thres:error"],
                cwd=folder,
                env=os.environ | {"TMPDIR": "."},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                errors="replace",
                start_new_session=True,
            ) as process,
        ):
            try:
                times = _read_report(process.stdout or (), workload, report_events)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if times is None:
            said = (folder / "log").read_text(errors="replace").strip().splitlines()
            raise Error(f"SimGrid stopped before the end: {said[0] if said else 'it may have run out of memory'}")
        return times
