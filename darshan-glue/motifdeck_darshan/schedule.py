"""Puts the phases one after another, with the compute that lay between and inside them.

Each rank has a clock of how far into the run the deck has taken it. In a run of 10 s whose writes begin at 2 s, end at
5 s and spend 1 s in their calls, the deck computes for 2 s, spreads 2 s between the writes, and computes for 5 s.
"""

from itertools import islice, pairwise

import numpy as np

from motifdeck_darshan.apmpi import Collectives
from motifdeck_darshan.log import Log
from motifdeck_darshan.phases import Numbers, Phase
from motifdeck_darshan.statements import Pace, PhaseWriter, column, duration, op
from motifdeck_darshan.values import Value
from motifdeck_deck import Job, Kind, Statement, format_ranks

# How many later phases may cut one short. It keeps the search linear where thousands of files are open at once.
_OVERLAPS_SOUGHT = 64


def bursts(log: Log, phase: Phase) -> list[tuple[float, float, float]]:
    """When the heatmap shows the phase's interface at work: each start, end, and share of the bytes up to that end."""
    visit = phase.example
    if len(visit.sweeps) == 0 or any(len(series) > 1 for series in phase.series):
        return []
    interfaces = ["MPIIO", "POSIX"] if visit.file.api in ("mpiio", "hdf5") else [visit.file.layer]
    maps = (log.heat.get((interface, visit.sweeps[0].direction)) for interface in interfaces)
    heat = next((heat for heat in maps if heat and heat.bin_s > 0 and heat.bytes.any()), None)
    if heat is None:
        return []
    first = int(min(phase.start_s / heat.bin_s, len(heat.bytes)))
    moved = heat.bytes[first : int(min(phase.end_s / heat.bin_s, len(heat.bytes))) + 1].clip(0)
    # A trickle of log lines between checkpoints is no burst.
    busy = moved > moved.max(initial=0) / 100
    edges = np.flatnonzero(np.diff(busy, prepend=False, append=False)).reshape(-1, 2)
    done = np.cumsum(moved) / max(1, moved.sum())
    return [((first + low) * heat.bin_s, (first + high) * heat.bin_s, float(done[high - 1])) for low, high in edges]


def _pace(log: Log, phase: Phase, room_s: float, scale: float) -> Pace:
    """`room_s` is how long the phase may last."""
    compute_s = max(0, min(phase.span_s, room_s) - phase.busy_s)
    within_s = min(compute_s, max(0, phase.within_visits_s - phase.busy_s))
    idle = [(done, start_s - end_s) for (_, end_s, done), (start_s, _, _) in pairwise(bursts(log, phase))]
    if not idle:
        return Pace((compute_s - within_s) * scale, within_s * scale)
    idle_s = sum(seconds for _, seconds in idle)
    return Pace(pauses=[(done, compute_s * scale * seconds / idle_s) for done, seconds in idle])


def _room_s(phases: list[Phase], index: int, begin_s: float) -> float:
    """A rank does one thing at a time, so a phase ends where a larger one of the same ranks begins."""
    phase = phases[index]
    for later in islice(phases, index + 1, index + 1 + _OVERLAPS_SOUGHT):
        if later.start_s >= phase.end_s:
            break
        if later.bytes > phase.bytes and not set(later.ranks).isdisjoint(phase.ranks):
            return max(0, later.start_s - begin_s)
    return max(0, phase.end_s - begin_s)


def fill_job(
    job: Job, log: Log, phases: list[Phase], numbers: Numbers, volume: float, collectives: Collectives | None
) -> None:
    end_s = max([log.seconds, *(phase.end_s for phase in phases)])
    scale, collectives_after = volume, None
    starts = [0, *(phase.start_s for phase in phases), end_s]
    if collectives:
        # Time in MPI is no compute. The collectives take the longest stretch in which no phase begins.
        outside_io_s = end_s - sum(phase.busy_s * len(phase.ranks) for phase in phases) / job.ranks
        scale *= max(0, 1 - collectives.in_mpi_s / outside_io_s) if outside_io_s > 0 else 0
        collectives_after = int(np.argmax(np.diff(starts))) - 1
    # How far into the recorded run the deck has taken each rank.
    clock_s = np.zeros(job.ranks)

    def add_collectives(after: int) -> None:
        if collectives and after == collectives_after:
            compute_s = max(0, starts[after + 2] - clock_s.max())
            job.body.append(collectives.statement(job, compute_s * scale))
            clock_s[:] = clock_s.max() + compute_s

    def compute_until(until_s: float, ranks: list[int]) -> list[Statement]:
        gaps_s = (until_s - clock_s[ranks]).clip(0) * scale
        # One time serves if it is within 5% for every rank, or within a thousandth of the run.
        if np.ptp(gaps_s) <= max(0.05 * gaps_s.max(), 0.001 * end_s * scale):
            time: Value | str = duration(float(gaps_s.mean()))
        else:
            members = np.array(ranks)
            time = column(job, [(members[gaps_s == s].tolist(), [(round(s * 1e9), 1)]) for s in np.unique(gaps_s)])
        clock_s[ranks] = clock_s[ranks].clip(until_s)
        return [op("compute", time=time)] if time else []

    add_collectives(-1)
    for index, phase in enumerate(phases):
        if index > 0 and phase.example.round > phases[index - 1].example.round:
            job.body.append(op("barrier"))
            clock_s[:] = clock_s.max()
        body = compute_until(phase.start_s, phase.ranks)
        begin_s = float(clock_s[phase.ranks].min())
        room_s = _room_s(phases, index, begin_s)
        # A file that is merely kept open all the while, such as a log, must not take the collectives' compute.
        if index == collectives_after and phase.busy_s < 0.1 * phase.span_s:
            room_s = min(room_s, phase.busy_s)
        body += PhaseWriter(job, phase, numbers, _pace(log, phase, room_s, scale)).statements()
        clock_s[phase.ranks] = clock_s[phase.ranks].clip(begin_s + room_s)
        if len(phase.ranks) == job.ranks:
            job.body += body
        elif job.body and (job.body[-1].kind, job.body[-1].head) == (Kind.ON, format_ranks(phase.ranks)):
            job.body[-1].body += body
        else:
            job.body.append(Statement(Kind.ON, format_ranks(phase.ranks), body=body))
        add_collectives(index)
    if job.body:
        # Ranks that finish their I/O early wait for the others, which is no compute.
        clock_s[:] = clock_s.max()
        job.body += compute_until(end_s, list(range(job.ranks)))
