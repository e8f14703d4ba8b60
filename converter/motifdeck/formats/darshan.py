"""Darshan logs (docs/darshan.md)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from motifdeck.formats import Input
from motifdeck_darshan.header import is_log
from motifdeck_deck import Error, ParsedDeck

if TYPE_CHECKING:
    from motifdeck_darshan.workload import Prepared, Workload

_FILE_OPS = frozenset(("open", "stat", "unlink", "rename"))


@dataclass(kw_only=True)
class DarshanInput(Input):
    workload: Workload
    whole: Prepared


def recognises(path: Path) -> bool:
    return is_log(path)


def read(path: Path) -> Input:
    from motifdeck_darshan.workload import Workload

    workload = Workload.read(path)
    whole = workload.prepare()
    details = workload.details() | {
        "warnings": whole.warnings + ["the log holds nothing to replay"] * workload.is_empty
    }
    deck = ParsedDeck(whole.deck.text(), str(path)) if whole.deck else None
    return DarshanInput(path, "darshan", whole.source, deck, details, workload=workload, whole=whole)


def prepare(inputs: list[Input], ranks: int | None = None, volume: float = 1) -> Prepared:
    """What `convert` makes of one log, alone or with an MPI-only trace of the same run."""
    logs = [given for given in inputs if isinstance(given, DarshanInput)]
    others = [given for given in inputs if not isinstance(given, DarshanInput)]
    if len(logs) != 1 or len(others) > 1:
        raise Error("give one Darshan log, and at most one trace of the same run")
    log = logs[0]
    if log.workload.is_empty:
        raise Error(f"{log.path} holds nothing to replay: the job used no files but the standard streams")
    shrunk = ranks is not None or volume != 1
    if not others:
        return log.workload.prepare(ranks, volume) if shrunk else log.whole
    path, trace = others[0].path, others[0].source
    if trace is None:
        raise Error(f"{path} is a deck; a Darshan log combines only with a trace")
    if shrunk:
        raise Error("a trace cannot be shrunk; leave out --ranks and --volume, or convert the log alone")
    if trace.ranks != log.workload.log.ranks:
        raise Error(f"{path} has {trace.ranks} ranks and {log.path} has {log.details['ranks']}; give one run's files")
    if any(event["op"] in _FILE_OPS for rank in range(trace.ranks) for event in trace.events(rank)):
        raise Error(f"{path} has file I/O of its own, which would count twice; convert it without the Darshan log")
    prepared = log.workload.prepare(trace=trace)
    kept = trace.omitted | {"ranks_per_node": trace.ranks_per_node, "threads_per_rank": trace.threads_per_rank}
    prepared.notes |= {key: str(count) for key, count in kept.items() if count}
    return prepared
