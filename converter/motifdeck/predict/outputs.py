"""Reads what a simulator left in its folder. The files may come from another machine, so nothing is assumed."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean

from motifdeck.export.codes_tree import CodesTree
from motifdeck.export.manifest import LOG, ListedJob, Manifest, read_manifest
from motifdeck.export.merlin import FLIT_BYTES, crossbar_bandwidth
from motifdeck.network.simgrid import MEMORY
from motifdeck.network.topology import Dragonfly, FatTree, HyperX
from motifdeck.predict.links import Link
from motifdeck.units import printable
from motifdeck_deck import Error

TITLES = {"simgrid": "SimGrid", "sst": "SST", "tracer": "TraceR", "codes": "CODES"}
# What each prints when it has run out of events, whether or not its ranks have ended.
_STOPPED = re.compile(r"Simulation is complete|Deadlock detected|END SIMULATION|^waiting ")
_FAULT = re.compile(r"error|fatal|fault|abort|assert|not on PATH|killed|make.*\*\*\*", re.IGNORECASE)


@dataclass
class Simulated:
    manifest: Manifest
    seconds: dict[int, float] = field(default_factory=dict)
    """By the job's number. A congestor has an entry only where it ran a fixed number of rounds."""
    mpi_seconds: dict[int, float] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)

    @property
    def timed_seconds(self) -> float:
        """Until all but the congestors have ended."""
        return max(self.seconds[job.number] for job in self.manifest.jobs if not job.congests)

    @property
    def uncovered(self) -> list[int]:
        """The congestors that ended too soon."""
        repeating = (job.number for job in self.manifest.jobs if job.congests and job.seats > 1)
        return [number for number in repeating if self.seconds.get(number, float("inf")) < self.timed_seconds]


def _lines(*paths: Path) -> Iterator[str]:
    for path in paths:
        with path.open(encoding="utf-8", errors="replace") as file:
            yield from file


def _found(pattern: str, lines: Iterable[str]) -> Iterator[tuple[str, ...]]:
    return (found.groups() for found in map(re.compile(pattern).search, lines) if found)


def _take_ends(result: Simulated, lines: Iterable[str]) -> None:
    """The lines of SeatedRank::end_line."""
    ends: dict[int, dict[int, tuple[float, float]]] = defaultdict(dict)
    for job, rank, ns, compute_ns in _found(r"^end (\d+) (\d+) (\d+) (\d+)\s", lines):
        ends[int(job)][int(rank)] = int(ns) / 1e9, int(compute_ns) / 1e9
    for listed in result.manifest.jobs:
        if (own := ends[listed.number]).keys() == set(range(listed.seats)):
            result.seconds[listed.number] = max(end for end, _ in own.values())
            result.mpi_seconds[listed.number] = fmean(max(own[r][0] - own[r][1], 0) for r in range(listed.ranks))


def _take_in_order(result: Simulated, jobs: Iterable[ListedJob], ends: dict[int, float]) -> None:
    """`ends` has the seconds of these jobs' ranks, numbered one job after another."""
    first = 0
    for job in jobs:
        if all(rank in ends for rank in range(first, first + job.seats)):
            result.seconds[job.number] = max(ends[rank] for rank in range(first, first + job.seats))
        first += job.seats


def _load(size: float, bandwidth: float, seconds: float) -> float:
    return size / bandwidth / seconds if seconds else 0


def _read_simgrid(folder: Path, result: Simulated) -> None:
    if (folder / "ranks.log").exists():
        left = _found(r"^([\d.]+) <(\d+)> Process left", _lines(folder / "ranks.log"))
        _take_in_order(result, result.manifest.jobs, {int(actor) - 1: float(seconds) for seconds, actor in left})
        return
    _take_ends(result, _lines(folder / LOG))
    seconds = max(result.seconds.values(), default=0)
    for kind, size, bandwidth in _found(r"^link ([\w-]+)\S* (\d+) (\S+)", _lines(folder / LOG)):
        if kind != MEMORY:
            result.links.append(Link(kind, _load(int(size), float(bandwidth), seconds)))


def _bandwidth(manifest: Manifest, kind: str) -> float:
    settings = manifest.configuration
    own = settings.injection_bytes_per_s if kind == manifest.network.to_node else None
    return own or settings.bandwidth_bytes_per_s


def _read_sst(folder: Path, result: Simulated) -> None:
    _take_ends(result, _lines(*folder.glob("ends-*.txt")))
    manifest = result.manifest
    ports: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for path in sorted(folder.glob("ports*.csv")):
        for row in csv.DictReader(_lines(path), skipinitialspace=True):
            port = ports[row["ComponentName"], int(row["StatisticSubId"].removeprefix("port"))]
            port |= {row["StatisticName"]: float(row["Sum.u64"]), "ps": float(row["SimTime"])}
    settings = manifest.configuration
    cycle_s = FLIT_BYTES / crossbar_bandwidth(settings.bandwidth_bytes_per_s, settings.injection_bytes_per_s or 0)
    for (router, number), port in ports.items():
        if port["send_bit_count"] > 0 and port["ps"] > 0:
            level = int(router.split("_")[1][1:]) if isinstance(manifest.network, FatTree) else 0
            kind, seconds = manifest.network.port_kind(level, number), port["ps"] / 1e12
            load = _load(port["send_bit_count"] / 8, _bandwidth(manifest, kind), seconds)
            stalled = min(port["output_port_stalls"] / port["ps"], 1)
            idle = min(port["idle_time"] / port["ps"], 1 - stalled)
            result.links.append(Link(kind, load, stalled, idle, min(port["xbar_stalls"] * cycle_s / seconds, 1)))


def _codes_port_bytes(folder: Path, manifest: Manifest) -> Iterator[tuple[str, float]]:
    network = manifest.network

    def rows(name: str) -> Iterator[list[str]]:
        lines = _lines(*folder.glob(f"links/{name}"))
        return (line.split() for line in lines if line.strip() and not line.startswith("#"))

    if isinstance(network, FatTree):
        built = CodesTree.around(network)
        for _, _, level, _, *sizes in rows("fattree-switch-traffic"):
            yield from ((built.port_kind(int(level), port), float(size)) for port, size in enumerate(sizes))
    elif isinstance(network, Dragonfly):
        kinds = {"L": "local", "G": "global", "CN": network.to_node}
        yield from ((kinds[row[4]], float(row[5])) for row in rows("dragonfly-link-stats") if row[1] == "R")
    elif isinstance(network, HyperX):
        for _, _, *sizes in rows("router-traffic"):
            # Here the nodes' ports come first.
            ports = ((port - network.nodes_per_router) % network.ports for port in range(len(sizes)))
            yield from ((network.port_kind(0, port), float(size)) for port, size in zip(ports, sizes, strict=True))


def _take_codes_links(folder: Path, result: Simulated) -> None:
    seconds = max(result.seconds.values(), default=0)
    for kind, size in _codes_port_bytes(folder, result.manifest):
        if size:
            result.links.append(Link(kind, _load(size, _bandwidth(result.manifest, kind), seconds)))


def _read_tracer(folder: Path, result: Simulated) -> None:
    if not any("not done count" in line for line in _lines(folder / LOG)):
        times = {found[0]: found[1] for found in _found(r"^Job (\d+) Time ([\d.]+) s", _lines(folder / LOG))}
        jobs = enumerate(result.manifest.jobs)
        result.seconds = {job.number: float(times[str(place)]) for place, job in jobs if str(place) in times}
        _take_codes_links(folder, result)


def _read_codes(folder: Path, result: Simulated) -> None:
    ends: dict[int, dict[int, float]] = defaultdict(dict)
    for rank, job, ns in _found(r"Network node (\d+) Rank \d+ App (\d+) finished at ([\d.]+)", _lines(folder / LOG)):
        ends[int(job)][int(rank)] = float(ns) / 1e9
    jobs = result.manifest.jobs
    for place, sharing in enumerate(
        [[job] for job in jobs] if isinstance(result.manifest.network, Dragonfly) else [jobs]
    ):
        _take_in_order(result, sharing, ends[place])
    _take_codes_links(folder, result)


_READERS: dict[str, Callable[[Path, Simulated], None]] = {
    "simgrid": _read_simgrid,
    "sst": _read_sst,
    "tracer": _read_tracer,
    "codes": _read_codes,
}


class Unfinished(Error):
    """The message says why, and leaves the place to the caller."""


def _why_unfinished(folder: Path, title: str, jobs: list[int]) -> Unfinished:
    said = [line.strip() for line in _lines(folder / LOG) if line.strip()]
    # CODES prints its settings, and counts of "errors", in every run.
    faults = [line for line in said if _FAULT.search(line) and not re.search(r"default|[=:] *[\d.]+$", line)]
    if any(map(_STOPPED.search, said)):
        return Unfinished(f"deadlock in {title}: ranks of {', '.join(f'job{job}' for job in jobs)} never ended")
    cause = "; ".join(islice(faults or said[-1:], 2)) or "it printed nothing, and may have run out of memory"
    return Unfinished(f"{title} stopped before the end: {printable(cause)[:400]}")


def read_folder(folder: Path) -> Simulated:
    result = Simulated(read_manifest(folder))
    simulator = str(result.manifest.configuration.simulator)
    if simulator not in _READERS:
        raise Error(f"motifdeck reads the results of {', '.join(TITLES.values())}; those of {folder} are in its {LOG}")
    if not (folder / LOG).is_file() or not (folder / LOG).stat().st_size:
        raise Error(f"{folder} has no results yet; start {folder / 'run.sh'}, and bring back the whole folder")
    try:
        _READERS[simulator](folder, result)
    except (ValueError, KeyError, IndexError, TypeError, AttributeError, ZeroDivisionError, csv.Error):
        raise Error(f"{folder}: {TITLES[simulator]}'s statistics are cut short or damaged; run it again") from None
    if unended := [job.number for job in result.manifest.jobs if not job.congests and job.number not in result.seconds]:
        raise _why_unfinished(folder, TITLES[simulator], unended)
    return result
