"""DXT's exact accesses as events. It has no opens, syncs or collective flags: those come from the counters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motifdeck_darshan.findings import Findings
from motifdeck_darshan.layers import ALL_RANKS, DIRECTIONS, File
from motifdeck_darshan.log import SEGMENT, Log, Segments
from motifdeck_darshan.sizes import bytes_of, count_of
from motifdeck_darshan.timeline import Event, Timed, Timeline
from motifdeck_darshan.visits import opens_together, team_of

Accesses = dict[int, dict[str, Segments]]
"""By rank and direction."""

_NO_ACCESSES = {way: np.zeros(0, SEGMENT) for way in DIRECTIONS}
# Python lists of this many accesses are made at a time.
_BATCH = 1 << 14


def complete_trace(log: Log, file: File, findings: Findings) -> Accesses | None:
    """The file's accesses, if DXT holds all that the counters of its layer count."""
    traced = log.dxt.get((file.layer, file.id))
    if not any(file.total(way) for way in DIRECTIONS):
        return None
    if traced is None:
        findings["incomplete_dxt_files"] += f"DXT_{file.layer.replace('-', '')}" in log.partial
        return None
    team = team_of(file, log.ranks)
    for way in DIRECTIONS:
        moved = np.concatenate([lists[way]["bytes"] for lists in traced.values()])
        if (len(moved), moved.sum()) != (count_of(file.total(way)), bytes_of(file.total(way))) or (moved < 0).any():
            findings["incomplete_dxt_files"] += 1
            return None
    if not all(rank in team for rank in traced):
        findings["incomplete_dxt_files"] += 1
        return None
    accesses = {rank: traced.get(rank, _NO_ACCESSES) for rank in team}
    lacking = [way for way in DIRECTIONS if any((lists[way]["offset"] < 0).any() for lists in accesses.values())]
    for way in lacking:
        _supply_offsets([lists[way] for lists in accesses.values()], log.dxt.get(("POSIX", file.id), {}), team, way)
    findings["assumed_offset_files"] += bool(lacking)
    return accesses


def _supply_offsets(lists: list[Segments], posix: Accesses, team: Sequence[int], way: str) -> None:
    below = [posix.get(rank, _NO_ACCESSES)[way] for rank in team]
    if not all(np.array_equal(own["bytes"], low["bytes"]) for own, low in zip(lists, below, strict=True)):
        pooled = np.sort(np.concatenate(below), order="start")
        below = []
        if len(pooled) == len(lists) * len(lists[0]):
            # Aggregators moved the pieces of each collective call, which lie in the file in rank order.
            below = list(np.sort(pooled.reshape(-1, len(lists)), order="offset", axis=1).T)
    if below and all(np.array_equal(own["bytes"], low["bytes"]) for own, low in zip(lists, below, strict=True)):
        for own, low in zip(lists, below, strict=True):
            own["offset"] = low["offset"]
        return
    start = 0
    for own in lists:
        own["offset"] = start + np.cumsum(own["bytes"]) - own["bytes"]
        start += own["bytes"].sum()


@dataclass
class _Strand:
    """One rank's use of one file."""

    number: int
    opening: list[Event]
    closing: list[Event]
    accesses: dict[str, Segments]
    collective: dict[str, NDArray[np.bool_]]

    def events(self, first_ns: int, last_ns: int) -> Iterator[Timed]:
        merged = np.concatenate([self.accesses[way] for way in DIRECTIONS])
        order = np.argsort(merged["start"], kind="stable")
        writes = order >= len(self.accesses["read"])
        collective = np.concatenate([self.collective[way] for way in DIRECTIONS])[order]
        merged = merged[order]
        offsets = merged["offset"].copy()
        offsets[1:][offsets[1:] == (offsets + merged["bytes"])[:-1]] = -1
        times_ns = [_ns(merged["start"]), _ns((merged["end"] - merged["start"]).clip(0))]
        columns = np.stack([*times_ns, writes, merged["bytes"], offsets, collective], axis=1)
        for event in self.opening:
            yield first_ns, self.number, event
        for at in range(0, len(columns), _BATCH):
            for at_ns, duration_ns, write, size, offset, joint in columns[at : at + _BATCH].tolist():
                event = {"op": DIRECTIONS[write], "handle": 0, "bytes": size, "duration_ns": duration_ns}
                if offset >= 0:
                    event["offset"] = offset
                if joint:
                    event["collective"] = True
                yield at_ns, self.number, event
        for event in self.closing:
            yield last_ns, self.number, event


def _ns(seconds: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.array(np.nan_to_num(seconds).clip(0, 1e9) * 1e9, np.int64)


def _starts(accesses: Sequence[dict[str, Segments]], ways: Sequence[str]) -> list[int]:
    """The first and last, or none."""
    starts = _ns(np.concatenate([lists[way]["start"] for lists in accesses for way in ways]))
    return [int(starts.min()), int(starts.max())] if len(starts) else []


def add_file(timeline: Timeline, file: File, number: int, accesses: Accesses) -> None:
    team = list(accesses)
    together = opens_together(file, len(team))
    collective = {rank: {way: np.zeros(len(accesses[rank][way]), bool) for way in DIRECTIONS} for rank in team}
    for way in DIRECTIONS if together or len(team) == 1 else ():
        calls = sum(record.traffic[way].collective_calls for record in file.records) // len(team)
        calls = min(calls, *(len(lists[way]) for lists in accesses.values()))
        chosen = {rank: np.sort(np.argsort(-accesses[rank][way]["bytes"], kind="stable")[:calls]) for rank in team}
        # A collective call is under way once its last rank has entered it.
        entered = np.max([accesses[rank][way]["start"][chosen[rank]] for rank in team], axis=0)
        for rank in team:
            collective[rank][way][chosen[rank]] = True
            accesses[rank][way]["start"][chosen[rank]] = entered
    everyone = list(accesses.values())
    reads, writes = _starts(everyone, ["read"]), _starts(everyone, ["write"])
    if len(team) > 1 and reads and writes and writes[1] < reads[0]:
        timeline.add_barrier((writes[1] + reads[0]) / 2e9)
    access = "read" * bool(reads) + "write" * bool(writes)
    syncs = {record.rank: record.syncs for record in file.records}
    if together or ALL_RANKS in syncs:
        syncs = dict.fromkeys(team, sum(syncs.values()) // len(team))
    strand = timeline.new_strand()
    for rank in team:
        opening: list[Event] = [
            {"op": "open", "file": number, "made": 0, "api": file.api, "access": access, "create": bool(writes)}
        ]
        closing: list[Event] = [{"op": name, "handle": 0} for name in ["sync"] * syncs[rank] + ["close"]]
        members = team if together else [rank]
        if file.api == "mpiio" and len(members) < timeline.ranks:
            opening = [{"op": "comm_group", "made": 1, "list": members}, {**opening[0], "comm": 1}]
            closing.append({"op": "comm_free", "comm": 1})
        span = (not together and _starts([accesses[rank]], DIRECTIONS)) or [min(reads + writes), max(reads + writes)]
        timeline.add(rank, _Strand(strand, opening, closing, accesses[rank], collective[rank]).events(*span), together)
