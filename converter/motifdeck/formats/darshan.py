"""Darshan logs (docs/darshan.md)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from motifdeck.formats import Input, dumpi, otf2, trace
from motifdeck_darshan.header import is_log, logs_in
from motifdeck_deck import Error, ParsedDeck, Source

if TYPE_CHECKING:
    from motifdeck_darshan.log import Log
    from motifdeck_darshan.workload import Prepared, Workload


@dataclass(kw_only=True)
class DarshanInput(Input):
    logs: list[Log]
    workload: Workload
    whole: Prepared


def recognises(path: Path) -> bool:
    """A folder of logs is one job's, unless it is a trace that a log was written into."""
    if path.is_dir():
        return bool(logs_in(path)) and not any(other.recognises(path) for other in (dumpi, otf2, trace))
    return is_log(path)


def read(path: Path) -> Input:
    from motifdeck_darshan.log import read_log

    return _input(path, [read_log(file) for file in (logs_in(path) if path.is_dir() else [path])])


def _input(path: Path, logs: list[Log]) -> DarshanInput:
    from motifdeck_darshan.combine import combine
    from motifdeck_darshan.workload import Workload

    workload = Workload(combine(logs))
    whole = workload.prepare()
    details = workload.details() | {
        "warnings": whole.warnings + ["the log holds nothing to replay"] * workload.is_empty
    }
    deck = ParsedDeck(whole.deck.text(), str(path)) if whole.deck else None
    return DarshanInput(path, "darshan", whole.source, deck, details, logs=logs, workload=workload, whole=whole)


def prepare(inputs: list[Input], ranks: int | None = None, volume: float = 1) -> Prepared:
    """What `convert` makes of one job's logs, alone or with an MPI-only trace of the same run."""
    logs = [given for given in inputs if isinstance(given, DarshanInput)]
    others = [given for given in inputs if not isinstance(given, DarshanInput)]
    if len(others) > 1:
        raise Error("give one job's Darshan logs, and at most one trace of the same run")
    log = logs[0] if len(logs) == 1 else _input(logs[0].path, [part for given in logs for part in given.logs])
    if log.workload.is_empty:
        raise Error(f"{log.path} holds nothing to replay: the job used no files but the standard streams")
    shrunk = ranks is not None or volume != 1
    if others:
        return log.workload.prepare(trace=_trace_of(others[0], log, shrunk))
    prepared = log.workload.prepare(ranks, volume) if shrunk else log.whole
    if prepared.deck:
        # Events are checked as they are converted. This refuses a deck of counters that could not run.
        ParsedDeck(prepared.deck.text(), f"the deck of {log.path}").expand(prepared.deck.jobs[0].ranks)
    return prepared


def _trace_of(given: Input, log: DarshanInput, shrunk: bool) -> Source:
    from motifdeck.summary import summarise

    path, source = given.path, given.source
    if source is None:
        raise Error(f"{path} is a deck; a Darshan log combines only with a trace")
    if shrunk:
        raise Error("a trace cannot be shrunk; leave out --ranks and --volume, or convert the log alone")
    if source.ranks != log.workload.log.ranks:
        raise Error(f"{path} has {source.ranks} ranks and {log.path} has {log.details['ranks']}; give one run's files")
    if summarise(source).io:
        raise Error(f"{path} has file I/O of its own, which would count twice; convert it without the Darshan log")
    return source
