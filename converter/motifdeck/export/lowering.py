"""The shared pass that rewrites jobs in a target's terms, what it will write, and what it loses."""

import random
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
    """See converter/exporters/lower/lower.hpp."""

    collectives: tuple[str, ...] = ()
    communicators: bool = False
    messages_on_communicators: bool = False
    self_messages: bool = True
    max_bytes: int = 2**62
    max_collective_bytes: int = 2**62


def _lower(request: Request, source: Source, can: Abilities) -> Source:
    return exporters.lower(
        source,
        can.collectives,
        can.communicators,
        can.messages_on_communicators,
        can.self_messages,
        request.layout.platform.eager_limit,
        can.max_bytes,
        min(can.max_bytes, can.max_collective_bytes),
        request.progress,
    )


def lower(request: Request, job: PlacedJob, can: Abilities) -> Source:
    return _lower(request, exporters.repeated(job.source, job.rounds) if job.rounds > 1 else job.source, can)


def estimate_events(survey: Source) -> float:
    """Those of the whole run, from a sample of the ranks. Rank 0 often has a role of its own."""
    others = random.Random(0).sample(range(1, survey.ranks), min(survey.ranks - 1, SURVEY_RANKS))
    first, *rest = (exporters.count_events(survey, rank, SURVEY_EVENTS) for rank in (0, *others))
    return first + (sum(rest) / len(rest) * (survey.ranks - 1) if rest else 0)


def state_size(request: Request, jobs: Sequence[PlacedJob], can: Abilities, event_bytes: int, folder: Path) -> None:
    """Announce a huge export, and refuse one that cannot fit."""
    events = sum(job.rounds * estimate_events(_lower(request, job.survey, can)) for job in jobs)
    size, free = events * event_bytes, shutil.disk_usage(folder).free
    amount = f"about {events:,.0f} events" + (f" ({format_bytes(size)})" if size else "")
    if size > free:
        raise Error(
            f"this export would hold {amount}, and the disk has {format_bytes(free)} free; "
            "lower --ranks, or shorten the deck's loops with --set"
        )
    calls = sum(job.rounds * estimate_events(job.survey) for job in jobs)
    if size > HUGE_BYTES or max(events, calls) > HUGE_EVENTS:
        request.announce(f"Exporting {calls:,.0f} of the deck's calls as {amount}.")


def lower_all(request: Request, can: Abilities, event_bytes: int, folder: Path) -> list[Source]:
    state_size(request, request.jobs, can, event_bytes, folder)
    return [lower(request, job, can) for job in request.jobs]


def describe_losses(amounts: Mapping[str, int]) -> list[str]:
    lost = Counter(amounts)
    sentences = {
        "io_calls": f"I/O is not simulated: {lost['io_calls']:,} calls, with {format_bytes(lost['io_bytes_read'])} "
        f"read and {format_bytes(lost['io_bytes_written'])} written, are left out and take no time.",
        "plugin_calls": f"{lost['plugin_calls']:,} calls of plugins are left out and take no time.",
        "self_messages": f"{lost['self_messages']:,} messages that ranks send to themselves are left out.",
        "collectives": f"{lost['collectives']:,} collective calls became point-to-point messages.",
        "nonblocking_collectives": f"{lost['nonblocking_collectives']:,} non-blocking collective calls became "
        "messages that all start at once, so their rounds overlap.",
        "one_sided_calls": f"{lost['one_sided_calls']:,} one-sided calls ({format_bytes(lost['one_sided_bytes'])}) "
        "became messages, and locks cost nothing.",
        "partitioned_sends": f"{lost['partitioned_sends']:,} partitioned sends go whole when they start.",
    }
    return [sentence for what, sentence in sentences.items() if lost[what]]


def losses(request: Request, lowered: Iterable[Source]) -> list[str]:
    """Once the sources have been written."""
    congestors = [
        f"{job.label} is a congestor, which cannot wait for the others here: it runs {job.rounds:,} "
        f"{'time' if job.rounds == 1 else 'times'} (--congestor-rounds)."
        for job in request.jobs
        if job.model.congestor
    ]
    return describe_losses(sum((Counter(source.omitted) for source in lowered), Counter())) + congestors
