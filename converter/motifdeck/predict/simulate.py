"""One run of a simulator: write its folder, start it, and read what it leaves."""

import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from motifdeck.export import merlin, modelnet, targets
from motifdeck.export.lowering import cover_other_jobs, losses, lower
from motifdeck.export.manifest import LOG, write_manifest
from motifdeck.export.plan import write_plan
from motifdeck.export.request import Outcome, Request, write_script
from motifdeck.export.targets import codes, ember, simgrid, tracer
from motifdeck.export.traffic import needs_flows, node_traffic
from motifdeck.installed import installed
from motifdeck.network.layout import Layout
from motifdeck.network.simgrid import SMPIRUN_OPTIONS, check_platform
from motifdeck.predict.outputs import TITLES, Simulated, Unfinished, read_folder
from motifdeck_deck import Error, format_ranks

PROGRAM = installed("libsimulation.so")
# Every rank has a stack with a guard page, and Linux allows a process about 65,000 mappings.
MOST_RANKS = 16384
INSTEAD = "--simulator sst suits larger studies, and runs in parallel with --processes"
PROGRAMS = {"simgrid": ["smpirun"], "sst": ember.PROGRAMS, "tracer": tracer.PROGRAMS, "codes": codes.PROGRAMS}
ABILITIES = {"simgrid": simgrid.CAN, "sst": ember.CAN, "tracer": tracer.CAN, "codes": codes.CAN}
SECONDS_TO_STOP = 5


def require(simulator: str, processes: int) -> None:
    if simulator == "simgrid" and processes > 1:
        raise Error("SimGrid runs in one process; leave --processes out, or pass --simulator sst, tracer or codes")
    if simulator == "simgrid" and not PROGRAM.exists():
        raise Error("predict needs SimGrid: install it (on Debian, libsimgrid-dev), then install motifdeck again")
    launcher = (os.environ.get("MPIEXEC", "").split() or ["mpiexec"])[:1] if processes > 1 else []
    for program in PROGRAMS[simulator] + launcher:
        if not shutil.which(program):
            remedy = "set MPIEXEC to its launcher" if [program] == launcher else "install it, or add its folder to PATH"
            raise Error(f"{TITLES[simulator]} needs `{program}`, which is not on PATH; {remedy}")


def check_layout(layout: Layout, simulator: str) -> None:
    if simulator == "sst":
        merlin.check_layout(layout)
    elif simulator != "simgrid":
        modelnet.check_layout(layout)
    elif sum(allocation.ranks + len(layout.storage_nodes) for allocation in layout.allocations) > MOST_RANKS:
        raise Error(f"SimGrid simulates at most {MOST_RANKS:,} ranks; {INSTEAD}")
    else:
        check_platform(layout.platform)


@contextmanager
def _started(command: list[str], folder: Path, settings: dict[str, str]) -> Iterator[Iterator[str]]:
    """Yield the lines that it prints. However the block ends, the command's processes and temporary files are gone."""
    with (
        tempfile.TemporaryDirectory(prefix="motifdeck-") as scratch,
        subprocess.Popen(
            command,
            cwd=folder,
            # smpirun splits its temporary files' paths at blanks.
            env=os.environ | {"TMPDIR": "." if " " in scratch else scratch} | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        assert process.stdout is not None
        try:
            yield process.stdout
        except BaseException:
            # An MPI launcher must have the time to end its ranks, which are in groups of their own.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
                _await_group(process)
                os.killpg(process.pid, signal.SIGKILL)
            raise


def _await_group(process: "subprocess.Popen[str]") -> None:
    """Raises ProcessLookupError once the group is empty."""
    deadline = time.monotonic() + SECONDS_TO_STOP
    while time.monotonic() < deadline:
        process.poll()
        os.killpg(process.pid, 0)
        time.sleep(0.05)


def built_motif(sources: Path, announce: Callable[[str], None]) -> Path:
    """The folder of the motif's libraries. A build takes a minute or two, so each is kept in the user's cache."""
    sst = Path(shutil.which("sst") or "").resolve()
    digest = hashlib.sha256(os.fsencode(f"{sst} {sst.stat().st_mtime_ns} {os.environ.get('SST_ELEMENTS')}"))
    for path in sorted(path for path in sources.rglob("*") if path.is_file()):
        digest.update(path.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "motifdeck"
    built = cache / f"sst-{digest.hexdigest()[:16]}"
    if not built.is_dir():
        announce(f"Building the Ember motif for this SST, once, in {built}.")
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as staging:
            with _started(["make", "-s", f"-j{os.cpu_count() or 1}"], sources, {}) as lines:
                said = [line.strip() for line in lines]
            if len(list(sources.glob("build/*.so"))) < 2:
                cause = next((line for line in said if "error" in line or "***" in line), "make failed")
                raise Error(f"cannot build the Ember motif, which is written for SST 16: {cause}")
            shutil.move(sources / "build", staging)
            # Another process may have got there first.
            with suppress(OSError):
                Path(staging, "build").rename(built)
    return built


def _write_for_simgrid(request: Request, folder: Path) -> Outcome:
    """SimGrid runs converter/exporters/predict/simulation.cpp, which needs no traces and lets congestors repeat."""
    once = [lower(request, job, simgrid.CAN) for job in request.jobs]
    if needs_flows(request):
        cover_other_jobs(request, once)
    notes = simgrid.write_machine(request, node_traffic(request, once, weighted=True), folder)
    numbers = {seat: number for number, seat in enumerate(request.seats)}
    write_plan(request, simgrid.CAN, numbers, folder)
    # smpirun splits its arguments at blanks, so it sees only plain names in its own folder.
    (folder / "simulation.so").symlink_to(PROGRAM)
    write_script(
        folder / "run.sh",
        f"smpirun -no-privatize -np {len(numbers)} {SMPIRUN_OPTIONS} ./simulation.so \\\n"
        f"    --cfg=smpi/simulate-computation:no --log=root.thres:error 2>&1 | tee {LOG}",
    )
    return Outcome(losses(once) + notes, simulator="simgrid")


def _deadlock(request: Request, waiting: dict[tuple[int, int, str], list[int]]) -> Error:
    (job, line, _), *_ = places = list(waiting)
    described = [
        f"{'rank' if len(ranks) == 1 else 'ranks'} {format_ranks(ranks)[:60]} in {op} on line {at}"
        for (_, at, op), ranks in ((place, waiting[place]) for place in places[:4])
    ]
    name = next(each.model.name for each in request.jobs if each.index == job)
    return Error(
        f"{request.deck.file}:{line}: deadlock in job {name}: {'; '.join(described)}. Give each call its partner, and "
        "mark a send that relies on buffering with detached=yes"
    )


def _run(request: Request, simulator: str, processes: int, folder: Path, report: Callable[[int], None]) -> Simulated:
    if simulator == "simgrid":
        outcome = _write_for_simgrid(request, folder)
    else:
        outcome = targets.write("ember" if simulator == "sst" else simulator, request, folder)
    write_manifest(request, outcome, folder)
    settings = {"PROCESSES": str(processes)}
    if simulator == "sst":
        settings["BUILD"] = str(built_motif(folder / ember.MOTIF_FOLDER, request.announce))
    waiting: dict[tuple[int, int, str], list[int]] = {}
    with _started(["./run.sh"], folder, settings) as lines:
        for text in lines:
            match text.split() if simulator == "simgrid" else []:
                case ["events", done]:
                    report(int(done))
                case ["waiting", job, rank, line, op]:
                    waiting.setdefault((int(job), int(line), op), []).append(int(rank))
    if waiting:
        raise _deadlock(request, waiting)
    try:
        return read_folder(folder)
    except Unfinished as error:
        raise Error(f"{request.deck.file}: {error}") from None


def simulate(
    request: Request, simulator: str, processes: int, folder: Path, report: Callable[[int], None]
) -> Simulated:
    """`report` is told how many events SimGrid has run. If a congestor ends too soon, it gets more rounds."""
    while True:
        folder.mkdir()
        result = _run(request, simulator, processes, folder, report)
        if not result.uncovered:
            return result
        short = result.timed_seconds / max(min(result.seconds[job] for job in result.uncovered), 1e-6)
        margin = request.options.congestor_margin * 2 * short
        request = replace(request, options=replace(request.options, congestor_margin=margin))
        shutil.rmtree(folder)
