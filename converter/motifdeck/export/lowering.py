"""The shared pass that rewrites jobs in a target's terms, what it will write, and what it loses."""

import random
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from motifdeck.export.costs import cost_curves
from motifdeck.export.request import PlacedJob, Request
from motifdeck.units import format_bytes
from motifdeck_deck import Error, Source
from motifdeck_native import exporters

# For formats that count bytes in a C int.
INT_BYTES = 2**30
HUGE_BYTES = 100e6
HUGE_EVENTS = 100e6
SURVEY_LOOP_CAP = 20
SURVEY_RANKS = 8
SURVEY_EVENTS = 5_000_000


@dataclass(frozen=True)
class Abilities:
    """See converter/exporters/lower/rules.hpp."""

    simulates: bool = True
    """Whether it gives times. It then gets the platform's costs, and congestors that cover the other jobs."""
    storage: bool = True
    collectives: bool = False
    self_messages: bool = True
    node_messages: bool = True
    """Whether it gives time to messages within a node."""
    factors: bool = False
    max_bytes: int = 2**62


def rules(request: Request, job: PlacedJob, can: Abilities) -> str:
    platform = request.layout.platform
    numbers = {
        "collectives": can.collectives,
        "self_messages": can.self_messages,
        "eager_bytes": platform.eager_limit,
        "max_message_bytes": can.max_bytes,
        "storage_servers": len(request.layout.storage_nodes) if can.storage else 0,
        "stripe_bytes": platform.stripe_size,
        "ends_with_barrier": can.simulates and job.repeats,
        "untimed_node_ranks": 1 if can.node_messages else job.ranks_per_node,
    }
    words = [f"{key} {value:d}" for key, value in numbers.items()]
    for key, points in cost_curves(platform, can.factors).items() if can.simulates else ():
        words += [key, str(len(points)), *(f"{size} {ns:.9g}" for size, ns in points)]
    return " ".join(words)


def lower(request: Request, job: PlacedJob, can: Abilities, survey: bool = False) -> Source:
    """One round of the job."""
    return exporters.lower(job.survey if survey else job.source, rules(request, job, can), request.progress)


def estimate_events(survey: Source, ranks: int) -> float:
    """Those of the first `ranks` ranks, from a sample of them. Rank 0 often has a role of its own."""
    others = random.Random(0).sample(range(1, ranks), min(ranks - 1, SURVEY_RANKS))
    first, *rest = (exporters.count_events(survey, rank, SURVEY_EVENTS) for rank in (0, *others))
    return first + (sum(rest) / len(rest) * (ranks - 1) if rest else 0)


def lowered_events(request: Request, job: PlacedJob, can: Abilities) -> float:
    """An estimate, for one round."""
    return estimate_events(lower(request, job, can, survey=True), job.source.ranks)


def _state_size(request: Request, can: Abilities, event_bytes: int, folder: Path, announces: bool) -> None:
    """Announce a huge export, and refuse one that cannot fit."""
    events = sum(job.rounds * lowered_events(request, job, can) for job in request.jobs)
    size, free = events * event_bytes, shutil.disk_usage(folder).free
    amount = f"about {events:,.0f} events" + (f" ({format_bytes(size)})" if size else "")
    if size > free:
        raise Error(
            f"this export would hold {amount}, and the disk has {format_bytes(free)} free; "
            "lower --ranks, or shorten the deck's loops with --set"
        )
    calls = sum(job.rounds * estimate_events(job.survey, job.source.ranks) for job in request.jobs)
    if announces and (size > HUGE_BYTES or max(events, calls) > HUGE_EVENTS):
        request.announce(f"Exporting {calls:,.0f} of the deck's calls as {amount}.")


def cover_other_jobs(request: Request, once: list[Source]) -> None:
    """Give each congestor the rounds that outlast the other jobs, judged by all jobs' times on an idle network."""
    if not any(job.repeats for job in request.jobs):
        return
    platform = request.layout.platform
    idle_ns = [
        exporters.ideal_time(events, 2 * platform.latency, platform.node_link_bandwidth / 1e9, request.progress)
        for events in once
    ]
    others_ns = max(ns for job, ns in zip(request.jobs, idle_ns, strict=True) if not job.congests)
    for job, ns in zip(request.jobs, idle_ns, strict=True):
        if job.repeats:
            job.rounds = max(1, ceil(request.options.congestor_margin * others_ns / max(ns, 1)))


def lower_all(request: Request, can: Abilities, event_bytes: int, folder: Path) -> list[Source]:
    """For a target that gets every event in a file. It sets each job's `rounds`."""
    once = [lower(request, job, can) for job in request.jobs]
    if request.options.congestor_rounds:
        for job in request.jobs:
            job.rounds = request.options.congestor_rounds if job.model.congestor else 1
    elif can.simulates and any(job.repeats for job in request.jobs):
        _state_size(request, can, event_bytes, folder, announces=False)
        cover_other_jobs(request, once)
    _state_size(request, can, event_bytes, folder, announces=True)
    return [exporters.repeated(events, job.rounds) for job, events in zip(request.jobs, once, strict=True)]


def describe_losses(amounts: Mapping[str, int]) -> list[str]:
    lost = Counter(amounts)
    sentences = {
        "io_calls": f"I/O is not simulated: {lost['io_calls']:,} calls, with {format_bytes(lost['io_bytes_read'])} "
        f"read and {format_bytes(lost['io_bytes_written'])} written, are left out and take no time. A platform with "
        "storage nodes makes them traffic.",
        "plugin_calls": f"{lost['plugin_calls']:,} calls of plugins are left out and take no time.",
        "collectives": f"{lost['collectives']:,} collective calls became point-to-point messages.",
        "nonblocking_collectives": f"{lost['nonblocking_collectives']:,} non-blocking collective calls became "
        "messages that all start at once, so their rounds overlap.",
        "one_sided_calls": f"{lost['one_sided_calls']:,} one-sided calls ({format_bytes(lost['one_sided_bytes'])}) "
        "became messages, and locks cost nothing.",
        "partitioned_sends": f"{lost['partitioned_sends']:,} partitioned sends go whole when they start.",
    }
    return [sentence for what, sentence in sentences.items() if lost[what]]


def losses(lowered: Iterable[Source]) -> list[str]:
    """Once the sources have been read."""
    return describe_losses(sum((Counter(source.omitted) for source in lowered), Counter()))


def rounds_run(request: Request) -> list[str]:
    return [
        f"{job.label} is a congestor, which cannot wait for the others here: it runs {job.rounds:,} "
        f"{'time' if job.rounds == 1 else 'times'} (--congestor-rounds)."
        for job in request.jobs
        if job.model.congestor
    ]
