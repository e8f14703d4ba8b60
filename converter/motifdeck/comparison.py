"""How far two runs, or a run and a replay's results, differ."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from motifdeck.formats import open_input
from motifdeck.results import TIME_KEYS, TOTAL_KEYS, Results, is_results, read_results
from motifdeck.runs import DECK_KINDS, Launch, Run, run_of
from motifdeck.summary import Summary
from motifdeck.units import format_bytes, format_count, format_seconds
from motifdeck_deck import Error, Progress
from motifdeck_extract import critical_path
from motifdeck_native.extract import has_threads

Side = Run | Results
DEFAULT_TOLERANCE = 0.01
DECK_TIME_TOLERANCE = 0.1
DECK_PATH_TOLERANCE = 0.03
PATH_TITLES = {"ideal": "Critical path, ideal network", "slow": "Critical path, slow network"}
TITLES = {
    "ranks": "Ranks",
    "p2p.pairs": "Pairs",
    "p2p.messages": "Messages",
    "p2p.bytes": "Message bytes",
    "collectives.calls": "Collective calls",
    "collectives.bytes": "Collective bytes",
    "one_sided.calls": "One-sided calls",
    "one_sided.bytes": "One-sided bytes",
    "io.reads": "Reads",
    "io.bytes_read": "Bytes read",
    "io.writes": "Writes",
    "io.bytes_written": "Bytes written",
    "seconds": "Run time",
    "compute_seconds": "Compute time",
    "mpi_seconds": "MPI time",
    "io_seconds": "I/O time",
}


@dataclass
class Difference:
    key: str
    title: str
    a: float | None
    b: float | None
    """None where a side does not know, or the measure is one of both sides."""
    share: float | None
    """B less A, as a share of the larger; for a time, of the longer run."""
    tolerance: float | None
    """None if the difference is only shown."""

    @property
    def beyond(self) -> bool:
        return self.share is not None and self.tolerance is not None and abs(self.share) > self.tolerance + 1e-12

    def cells(self) -> list[str]:
        show = format_seconds if "seconds" in self.key else format_bytes if "bytes" in self.key else format_count
        amounts = ["-" if value is None else show(value) for value in (self.a, self.b)]
        share = "-" if self.share is None else f"{self.share:+.2%}" if self.share else "0"
        is_part = self.key in TIME_KEYS and self.share
        return [self.title, *amounts, f"{share} of the run" if is_part else share]


@dataclass
class Comparison:
    differences: list[Difference]
    faults: list[str]
    """Signs that results do not come from the deck as it is."""
    notes: list[str]

    @property
    def agrees(self) -> bool:
        return not self.faults and not any(difference.beyond for difference in self.differences)


def open_sides(
    paths: Sequence[Path], ranks: int | None, params: Mapping[str, str], full: bool, progress: Progress | None
) -> list[Side]:
    """Open and count inputs that belong together. A deck that adapts takes its size from the others."""
    opened = [read_results(path) if is_results(path) else open_input(path) for path in paths]
    if params and not any(not isinstance(side, Results) and side.kind in DECK_KINDS for side in opened):
        raise Error("--set is for decks, and no input is one")
    launch: Launch = ranks
    for side in [] if ranks else opened:
        if isinstance(side, Results):
            launch = launch or [job.ranks for job in side.jobs]
        elif side.source is not None:
            launch = launch or [side.source.ranks]
        elif all(sizes := [job.ranks for job in side.jobs]):
            launch = launch or sizes
    sides = [
        s if isinstance(s, Results) else run_of(s, launch, params if s.kind in DECK_KINDS else None) for s in opened
    ]
    runs = [side for side in sides if isinstance(side, Run)]
    for run in runs:
        run.progress = progress
    # A deck made from a trace is always counted in full beside it.
    recorded = sum(run.summary.work for run in runs if run.timed)
    for run in runs:
        run.work = None if full else max(run.work or 0, 128 * recorded)
    return sides


def deck_sha256(run: Run) -> str | None:
    if run.input.kind == "deck":
        return hashlib.sha256(run.input.path.read_bytes()).hexdigest()
    return run.input.details.get("deck_sha256")


def _run_measures(run: Run) -> dict[str, Any]:
    facts = run.facts
    measures: dict[str, Any] = {"ranks": facts["ranks"], "seconds": facts["seconds"]} | facts["time"]
    measures |= {f"{part}.{key}": value for part in ("p2p", "io") for key, value in facts[part].items()}
    for part in ("collectives", "one_sided"):
        for key in ("calls", "bytes"):
            measures[f"{part}.{key}"] = sum(traffic[key] for traffic in facts[part].values())
    return measures


def _results_measures(results: Results) -> dict[str, Any]:
    jobs = [job for job in results.jobs if not job.congestor] or results.jobs
    ranks = sum(job.ranks for job in jobs)
    names = [f"{part}.{key}" for part, keys in TOTAL_KEYS.items() for key in keys]
    totals = {name: sum(job.totals[name] for job in jobs) for name in names}
    times = {key: sum(job.times[key] * job.ranks for job in jobs) / ranks for key in TIME_KEYS}
    return {"ranks": ranks, "seconds": results.figure_of_merit} | totals | times


def _share(a: float, b: float) -> float:
    return (b - a) / max(a, b) if a != b else 0


def _pair_differences(a: Summary, b: Summary, tolerance: float) -> Iterator[Difference]:
    senders = np.intersect1d([rank.rank for rank in a.by_rank], [rank.rank for rank in b.by_rank])
    tables = [np.asarray(summary.packed_pairs).reshape(-1, 4) for summary in (a, b)]
    if a.ranks_sampled or b.ranks_sampled:
        tables = [table[np.isin(table[:, 0], senders)] for table in tables]
    base = 1 + int(max(table[:, :2].max(initial=0) for table in tables))
    keys = [table[:, 0].astype(np.int64) * base + table[:, 1].astype(np.int64) for table in tables]
    pairs = np.union1d(*keys)
    if not len(pairs):
        return
    amounts = np.zeros((2, len(pairs), 2))
    for side in (0, 1):
        amounts[side, np.searchsorted(pairs, keys[side])] = tables[side][:, 2:]
    only = [len(pairs) - len(keys[1]), len(pairs) - len(keys[0])]
    yield Difference(
        "p2p.unshared_pairs", "Pairs on one side only", only[0], only[1], sum(only) / len(pairs), tolerance
    )
    shares = (amounts[1] - amounts[0]) / np.maximum(amounts.max(axis=0), 1)
    for column, name in enumerate(("messages", "bytes")):
        worst = int(np.abs(shares[:, column]).argmax())
        title = "Worst pair's {} ({}>{})".format(name, *divmod(int(pairs[worst]), base))
        first, second = map(float, amounts[:, worst, column])
        yield Difference(f"p2p.worst_pair_{name}", title, first, second, _share(first, second), tolerance)


def _details(a: Run, b: Run, tolerance: float) -> Iterator[Difference]:
    yield from _pair_differences(a.summary, b.summary, tolerance)
    first, second = a.summary.message_sizes, b.summary.message_sizes
    if first or second:
        changes = [second.get(size, 0) - first.get(size, 0) for size in first | second]
        moved = max(sum(c for c in changes if c > 0), -sum(c for c in changes if c < 0))
        share = moved / max(sum(first.values()), sum(second.values()), 1)
        yield Difference("p2p.sizes", "Messages in another size class", None, None, share, tolerance)
    for part in ("collectives", "one_sided"):
        for op in sorted(a.facts[part] | b.facts[part]):
            for key in ("calls", "bytes"):
                x, y = (run.facts[part].get(op, {}).get(key, 0) for run in (a, b))
                if x or y:
                    yield Difference(f"{part}.{op}.{key}", f"  {op} {key}", x, y, _share(x, y), tolerance)


def _critical_paths(run: Run) -> list[float]:
    """Seconds on each imagined network. Jobs run side by side, and a congestor ends with the others."""
    jobs = [job for job in run.jobs if not job.model.congestor] or run.jobs
    sources = [run.input.source] if run.input.source else [job.source() for job in jobs]
    paths = [critical_path(source, run.progress) for source in sources]
    return [max(times_ns) / 1e9 for times_ns in zip(*paths, strict=True)]


def _path_differences(a: Run, b: Run, tolerance: float | None, notes: list[str]) -> Iterator[Difference]:
    """Totals can agree where ranks wait differently: for a straggler that moves, or large messages that coincide."""
    if a.summary.estimated or b.summary.estimated:
        notes.append("The critical path is not compared, as it needs every event; --full compares it.")
    elif not (a.facts["complete"] and b.facts["complete"]):
        notes.append("The critical path is not compared, as a recording is incomplete.")
    else:
        for (network, title), x, y in zip(PATH_TITLES.items(), _critical_paths(a), _critical_paths(b), strict=True):
            if x or y:
                yield Difference(f"critical_path.{network}_seconds", title, x, y, _share(x, y), tolerance)


def _has_threads(side: Side) -> bool:
    return isinstance(side, Run) and side.input.source is not None and has_threads(side.input.source)


def _faults(a: Side, b: Side) -> list[str]:
    replays = [side for side in (a, b) if isinstance(side, Results)]
    if not replays:
        return []
    checksums = {side.deck_sha256 if isinstance(side, Results) else deck_sha256(side) for side in (a, b)} - {None}
    faults = [f"{side.path} was run with overrides: {', '.join(side.overrides)}." for side in replays if side.overrides]
    faults += [f"A time limit cut {side.path} short of a whole pass." for side in replays if not side.whole_pass]
    if len(checksums) > 1:
        faults.append(
            "The deck's checksums differ: another deck was run. If you sent a bundle, compare with the bundle."
        )
    return faults


def _without_congestors(side: Side) -> Side:
    """In a replay they repeat as often as time allows, so their totals say nothing."""
    if isinstance(side, Run) and any(job.model.congestor for job in side.jobs):
        return replace(side, jobs=[job for job in side.jobs if not job.model.congestor] or side.jobs)
    return side


def compare(a: Side, b: Side, tolerance: float = DEFAULT_TOLERANCE, time_tolerance: float | None = None) -> Comparison:
    """Times that were measured vary from run to run, so without `time_tolerance` only a deck's are judged."""
    notes = []
    path_tolerance = time_tolerance
    adds_threads = _has_threads(a) != _has_threads(b)
    if adds_threads:
        notes.append("Compute time is not judged, as one side adds up the time of several threads that call MPI.")
    if isinstance(a, Results) or isinstance(b, Results):
        a, b = _without_congestors(a), _without_congestors(b)
    elif time_tolerance is None and (a.is_deck or b.is_deck):
        time_tolerance = max(tolerance, DECK_TIME_TOLERANCE)
        path_tolerance = max(tolerance, DECK_PATH_TOLERANCE)
    if time_tolerance is None:
        notes.append("Times are shown but not judged; --time-tolerance judges them.")
    first, second = (_run_measures(side) if isinstance(side, Run) else _results_measures(side) for side in (a, b))
    longest = max(max(side["seconds"] or 0, sum(side[key] or 0 for key in TIME_KEYS)) for side in (first, second))
    differences = []
    for key, title in TITLES.items():
        x, y = first.get(key), second.get(key)
        is_time = "seconds" in key
        if (not x and not y) or (not is_time and None in (x, y)):
            continue
        share = None if x is None or y is None else (y - x) / longest if is_time else _share(x, y)
        limit = time_tolerance if is_time else 0 if key == "ranks" else tolerance
        limit = None if adds_threads and key == "compute_seconds" else limit
        differences.append(Difference(key, title, x, y, share, limit))
    if isinstance(a, Run) and isinstance(b, Run):
        differences += _details(a, b, tolerance)
        parts = ["ranks", "p2p", "collectives", "one_sided", "io", "seconds", *TIME_KEYS]
        differences.sort(key=lambda difference: parts.index(difference.key.split(".")[0]))
        differences += _path_differences(a, b, path_tolerance, notes)
    for name, side in zip("AB", (a, b), strict=True):
        notes += [f"{name}: {note}" for note in (side.facts["warnings"] if isinstance(side, Run) else side.notes)]
    return Comparison(differences, _faults(a, b), notes)
