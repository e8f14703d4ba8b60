"""Hands a log's calls to the native timeline (converter/importers/darshan), which merges them into events."""

from collections.abc import Sequence

from motifdeck_darshan.apmpi import Collectives
from motifdeck_darshan.choice import ALL_RANKS
from motifdeck_darshan.dxt import Accesses
from motifdeck_darshan.layers import File
from motifdeck_darshan.log import Log
from motifdeck_darshan.phases import Numbers, Phase
from motifdeck_darshan.records import DIRECTIONS
from motifdeck_darshan.schedule import bursts
from motifdeck_darshan.statements import Pace, PhaseWriter
from motifdeck_darshan.visits import opens_together
from motifdeck_deck import Deck, Job, ParsedDeck, Source
from motifdeck_native.importers import Timeline


def ns(seconds: float) -> int:
    return int(min(seconds, 1e9) * 1e9)


def _calls(job: Job) -> Source:
    return ParsedDeck(Deck([job]).text()).expand(job.ranks, check=False)


def add_traced(timeline: Timeline, file: File, numbers: Numbers, accesses: Accesses) -> None:
    team = len(accesses)
    together = opens_together(file, team)
    syncs = {record.rank: record.syncs for record in file.records}
    if together or ALL_RANKS in syncs:
        syncs = dict.fromkeys(accesses, sum(syncs.values()) // team)
    timeline.add_traced(
        numbers.file(file),
        numbers.folders.get(file.folder, -1),
        file.api == "mpiio",
        file.dsync,
        together,
        [sum(record.traffic[way].collective_calls for record in file.records) // team for way in DIRECTIONS],
        [(rank, own["read"].tobytes(), own["write"].tobytes(), syncs[rank]) for rank, own in accesses.items()],
    )


def add_phases(timeline: Timeline, log: Log, phases: list[Phase], numbers: Numbers, rounds_s: Sequence[float]) -> None:
    """Phases are known only from counters, so their calls are spread over their time, or over the heatmap's bursts.

    Of calls at one time, the first added goes first. So each barrier is added between its rounds, and DXT after all.
    """
    barriers = 0
    for phase in phases:
        visit = phase.example
        for start_s in rounds_s[barriers : visit.round]:
            timeline.add_barrier(ns(start_s))
        barriers = visit.round
        begin_ns, end_ns = ns(phase.start_s), ns(max(phase.start_s, phase.end_s))
        if any(other.awaited for series in phase.series for other in series):
            end_ns = min(end_ns, ns(rounds_s[visit.round]))
        collective = any(sweep.collective for sweep in visit.sweeps)
        # Without collective calls, a joint phase has none that all its ranks make at one time.
        end_ns = begin_ns if visit.joint and not collective else end_ns
        clock = [(0.0, phase.start_s)]
        for start_s, stop_s, share in bursts(log, phase):
            clock += [(clock[-1][0], start_s), (share, stop_s)]
        job = Job("phase", ranks=log.ranks)
        job.body = PhaseWriter(job, phase, numbers, Pace()).statements()
        timeline.add_counted(
            _calls(job),
            phase.ranks,
            visit.joint,
            "collective" if collective else "independent",
            [*((share, min(max(ns(at_s), begin_ns), end_ns)) for share, at_s in clock), (1.0, end_ns)],
            ns(phase.busy_s),
        )
    for start_s in rounds_s[barriers:]:
        timeline.add_barrier(ns(start_s))


def add_collectives(timeline: Timeline, log: Log, collectives: Collectives) -> None:
    """Spread over the whole run, with all the time that was spent in MPI."""
    job = Job("collectives", ranks=log.ranks)
    job.body = [collectives.statement(job, 0)]
    clock = [(0.0, 0), (1.0, ns(log.seconds))]
    timeline.add_counted(_calls(job), range(log.ranks), True, "all", clock, ns(collectives.in_mpi_s))
