"""I/O events with the times at which they happened, and their weaving into one rank's stream."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import tee
from operator import itemgetter
from typing import Any

import numpy as np

from motifdeck_darshan.apmpi import Collectives
from motifdeck_darshan.log import Log
from motifdeck_darshan.phases import Phase
from motifdeck_darshan.schedule import bursts, needs_barrier
from motifdeck_darshan.sizes import count_of
from motifdeck_darshan.statements import Pace, PhaseWriter
from motifdeck_deck import Deck, Job, ParsedDeck, Source

Event = dict[str, Any]
Timed = tuple[int, int, Event]
"""Nanoseconds since the job began, the strand that names the event's slots, and the event."""

_TRACE = -1
_COLLECTIVES = re.compile(r"barrier|bcast|(ex)?scan|(all)?(reduce|gather|scatter|toall).*")


@dataclass
class Timeline:
    """For each rank, strands of events in order of time.

    In a joint strand the ranks wait for each other, so a call has the same time on all of them.
    """

    ranks: int
    own: dict[int, list[Iterable[Timed]]] = field(default_factory=lambda: defaultdict(list))
    joint: dict[int, list[Iterable[Timed]]] = field(default_factory=lambda: defaultdict(list))
    strands: int = 0

    def new_strand(self) -> int:
        self.strands += 1
        return self.strands

    def add(self, rank: int, events: Iterable[Timed], joint: bool) -> None:
        (self.joint if joint else self.own)[rank].append(events)

    def add_barrier(self, at_s: float) -> None:
        for rank in range(self.ranks):
            self.add(rank, [(round(at_s * 1e9), 0, {"op": "barrier"})], joint=True)

    def add_phase(self, log: Log, phase: Phase, numbers: dict[int, int]) -> None:
        """A phase known only from counters: its calls are spread over its time, or over the heatmap's bursts."""
        job = Job("phase", ranks=self.ranks)
        job.body = PhaseWriter(job, phase, numbers, Pace()).statements()
        source = ParsedDeck(Deck([job]).text()).expand(self.ranks, check=False)
        done, at_s = [0.0], [phase.start_s]
        for start_s, end_s, share in bursts(log, phase):
            done += [done[-1], share]
            at_s += [min(max(time_s, phase.start_s), phase.end_s) for time_s in (start_s, end_s)]
        clock = ([*done, 1.0], [*at_s, max(phase.start_s, phase.end_s)])
        if needs_barrier(phase):
            self.add_barrier(phase.start_s)
        strand = self.new_strand()
        for rank in phase.ranks:
            self.add(rank, _spread(source, rank, strand, phase, clock), phase.example.together)

    def add_collectives(self, collectives: Collectives, run_s: float) -> None:
        """Spread over the whole run, with all the time that was spent in MPI."""
        job = Job("collectives", ranks=self.ranks)
        job.body = [collectives.statement(job, 0)]
        source = ParsedDeck(Deck([job]).text()).expand(self.ranks, check=False)
        calls = sum(map(count_of, collectives.sizes.values()))
        in_call = {"duration_ns": round(collectives.in_mpi_s * 1e9 / calls), "site": 0}
        for rank in range(self.ranks):
            events = enumerate(source.events(rank))
            self.add(rank, ((round(k * run_s * 1e9 / calls), 0, event | in_call) for k, event in events), joint=True)

    def alone(self, rank: int, end_s: float) -> Iterator[Event]:
        """The rank's events, with all time between them as compute."""
        slots, clock_ns = _Slots(), 0
        for at_ns, strand, event in _merged([*self.joint[rank], *self.own[rank]]):
            if at_ns > clock_ns:
                event["gap_ns"], clock_ns = at_ns - clock_ns, at_ns
            clock_ns += event.get("duration_ns", 0)
            yield slots.renamed(strand, event)
        if end_s * 1e9 > clock_ns:
            yield {"op": "compute", "gap_ns": round(end_s * 1e9) - clock_ns}

    def woven(self, rank: int, trace: Source, meetings_ns: list[int]) -> Iterator[Event]:
        """The rank's traced events with the I/O among them. The trace took the time of that I/O for compute.

        Joint I/O waits for the next collective of all ranks: at its own time it could fall between the two ends of a
        message, and hang. `meetings_ns` are the times of those collectives.
        """
        joint, joint_again = tee(_merged(self.joint[rank]))
        own, held, passed = _Queue(_merged(self.own[rank])), _Queue(joint), _Queue(joint_again)
        slots, meetings, io_ns = _Slots(), iter(meetings_ns), 0
        for at_ns, event in _with_times(trace, rank):
            due = own.until(at_ns)
            io_ns += sum(io.get("duration_ns", 0) for _, _, io in (*due, *passed.until(at_ns)))
            if _is_meeting(event):
                due = list(_merged([held.until(next(meetings, 0)), due]))
            if not event.get("thread"):
                taken_ns = min(io_ns, event.get("gap_ns", 0))
                io_ns -= taken_ns
                (due[0][2] if due else event)["gap_ns"] = event.pop("gap_ns", 0) - taken_ns
            for _, strand, io in due:
                yield slots.renamed(strand, io)
            yield slots.renamed(_TRACE, event)
        for _, strand, io in _merged([held.until(None), own.until(None)]):
            yield slots.renamed(strand, io)


def meeting_times(trace: Source) -> list[int]:
    return [at_ns for at_ns, event in _with_times(trace, 0) if _is_meeting(event)]


def _is_meeting(event: Event) -> bool:
    return "comm" not in event and "request" not in event and bool(_COLLECTIVES.fullmatch(event["op"]))


def _with_times(trace: Source, rank: int) -> Iterator[tuple[int, Event]]:
    clocks_ns: dict[int, int] = defaultdict(int)
    for event in trace.events(rank):
        thread = event.get("thread", 0)
        at_ns = clocks_ns[thread] + event.get("gap_ns", 0)
        clocks_ns[thread] = at_ns + event.get("duration_ns", 0)
        yield at_ns, event


def _merged(strands: list[Iterable[Timed]]) -> Iterator[Timed]:
    return iter(heapq.merge(*strands, key=itemgetter(0)))


def _spread(
    source: Source, rank: int, strand: int, phase: Phase, clock: tuple[list[float], list[float]]
) -> Iterator[Timed]:
    collective = any(sweep.collective for sweep in phase.example.sweeps)

    def marks_time(event: Event) -> bool:
        return event["op"] in ("read", "write") and event.get("collective", False) == collective

    marks = sum(map(marks_time, source.events(rank)))
    # Only calls that every rank of a joint strand makes may move its clock.
    done = (np.arange(marks) + 0.5) / max(1, marks) * (collective or not phase.example.together)
    times_ns = iter((np.interp(done, *clock) * 1e9).astype(np.int64))
    at_ns = round(phase.start_s * 1e9)
    for event in source.events(rank):
        if marks_time(event):
            at_ns = max(at_ns, int(next(times_ns)))
            event["duration_ns"] = round(phase.busy_s * 1e9 / marks)
        event.pop("site", None)
        yield at_ns, strand, event


class _Queue:
    def __init__(self, events: Iterator[Timed]) -> None:
        self._events, self._next = events, next(events, None)

    def until(self, at_ns: int | None) -> list[Timed]:
        due = []
        while self._next and (at_ns is None or self._next[0] <= at_ns):
            due.append(self._next)
            self._next = next(self._events, None)
        return due


class _Slots:
    """Gives the files and communicators of all strands the lowest free numbers, as every source must."""

    def __init__(self) -> None:
        self._files, self._comms = _Pool(0), _Pool(1)

    def renamed(self, strand: int, event: Event) -> Event:
        name = event["op"]
        if strand != _TRACE and "handle" in event:
            event["handle"] = self._files.slot(strand, event["handle"], name == "close")
        elif name == "open":
            event["made"] = self._files.take(strand, event["made"])
        if "comm" in event:
            event["comm"] = self._comms.slot(strand, event["comm"], name == "comm_free")
        if "made" in event and name.startswith("comm_"):
            event["made"] = self._comms.take(strand, event["made"])
        return event


class _Pool:
    def __init__(self, lowest: int) -> None:
        self._lowest = lowest
        self._slots: dict[tuple[int, int], int] = {}
        self._free: list[int] = []

    def take(self, strand: int, name: int) -> int:
        slot = heapq.heappop(self._free) if self._free else self._lowest + len(self._slots)
        self._slots[strand, name] = slot
        return slot

    def slot(self, strand: int, name: int, release: bool) -> int:
        if release:
            heapq.heappush(self._free, self._slots[strand, name])
        return self._slots.pop((strand, name)) if release else self._slots[strand, name]
