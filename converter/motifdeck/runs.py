"""Any trace, log or deck as one `Run`, which `info`, `compare`, `report` and `load` share."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from motifdeck.estimate import FULL_COUNT_WORK, SizedJob, count_deck
from motifdeck.formats import Input, open_input
from motifdeck.notes import RECORDING_NOTES, explained, note_number
from motifdeck.summary import Summary, summarise
from motifdeck_deck import Error, Job, Kind, ParsedDeck, Progress, parse_ranks

# For a job that adapts to the launch, the first of these that it can run on.
DEFAULT_RANKS = (8, *range(2, 65))
DECK_KINDS = ("deck", "bundle")

Launch = int | list[int] | None
"""The ranks of the whole launch, or those that each job takes if the deck leaves that open."""


@dataclass
class Run:
    input: Input
    jobs: list[SizedJob] = field(default_factory=list)
    """A deck's jobs, whose ranks are numbered one job after another."""
    ranks_assumed: bool = False
    work: int | None = FULL_COUNT_WORK
    """A deck with more events than about this is estimated."""
    progress: Progress | None = None

    @cached_property
    def summary(self) -> Summary:
        if self.input.source is not None:
            return summarise(self.input.source, self.progress)
        return count_deck(self.jobs, self.work, self.progress)

    @property
    def ranks(self) -> int:
        return self.input.source.ranks if self.input.source else sum(job.ranks for job in self.jobs)

    @property
    def is_deck(self) -> bool:
        """False for a log that is read as a deck, as the log is still its owner's private data."""
        return self.input.kind in DECK_KINDS

    @property
    def timed(self) -> bool:
        """Whether the time inside calls is known."""
        return self.input.source is not None

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What `info --json` prints, less the long lists, with the format's own details laid over it."""
        s, source = self.summary, self.input.source
        compute, mpi, io = s.mean_seconds
        facts: dict[str, Any] = {
            "kind": self.input.kind,
            "ranks": s.ranks,
            "complete": source.complete if source else True,
            "estimated": s.estimated,
            "calls": sum(site.calls for site in s.sites if site.op != "compute"),
            "seconds": s.seconds if self.timed else None,
            "time": {
                "compute_seconds": compute,
                "mpi_seconds": mpi if self.timed else None,
                "io_seconds": io if self.timed else None,
            },
            "p2p": {"messages": s.messages, "bytes": s.bytes, "pairs": s.pair_count, "sizes": s.message_sizes},
            "collectives": {op: traffic._asdict() for op, traffic in s.collectives.items()},
            "one_sided": {op: traffic._asdict() for op, traffic in s.one_sided.items()},
            "buffers": {kind: traffic._asdict() for kind, traffic in s.buffers.items()},
            "io": {
                "bytes_read": s.reads.bytes,
                "bytes_written": s.writes.bytes,
                "reads": s.reads.calls,
                "writes": s.writes.calls,
                "files": len(s.files),
                "calls": {op: traffic.calls for op, traffic in s.io.items()},
                "read_sizes": s.read_sizes,
                "write_sizes": s.write_sizes,
            },
            "omitted": source.omitted if source else {},
            "warnings": [],
        }
        if source:
            facts |= {name: getattr(source, name) for name in RECORDING_NOTES}
        else:
            facts |= self._deck_facts()
        _lay_over(facts, self.input.details)
        facts["warnings"] = [
            *facts["warnings"],
            *self._warnings(facts["complete"]),
            *explained(facts["omitted"] or self._notes()),
        ]
        return facts

    def _notes(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for job in self.jobs:
            for name, text in job.model.notes.items():
                totals[name] += note_number(text)
        return totals

    def _deck_facts(self) -> dict[str, Any]:
        names = {s.head for job in self.jobs for s in job.model.walk() if s.kind == Kind.MOTIF}
        jobs = [*map(self._job_facts, self.jobs)]
        facts = {"motifs": sorted(names), "ranks_assumed": self.ranks_assumed, "jobs": jobs}
        return facts | _joint_trust([job["fit"] for job in jobs if job["fit"]])

    def _job_facts(self, job: SizedJob) -> dict[str, Any]:
        own = [rank for rank in self.summary.by_rank if 0 <= rank.rank - job.first_rank < job.ranks]
        totals = {
            key: round(sum(rank.weight * getattr(rank, key) for rank in own))
            for key in ("messages", "bytes", "bytes_read", "bytes_written")
        }
        model = job.model
        return {
            "name": model.name,
            "ranks": job.ranks,
            "first_rank": job.first_rank,
            "congestor": model.congestor,
            "params": model.params,
            "notes": model.notes,
            "fit": _trust_facts(job),
            "compute_seconds": sum(rank.weight * rank.compute_seconds for rank in own) / job.ranks,
        } | totals

    def _warnings(self, complete: bool) -> list[str]:
        s = self.summary
        said = {
            "The recording is incomplete: these totals cover only what it holds.": not complete,
            f"The deck adapts to the launch. These totals are for {s.ranks} ranks; --ranks chooses another number.": (
                self.ranks_assumed
            ),
            "Totals are estimated from a sample of the iterations of long loops; --full counts every event.": (
                s.loops_shortened
            ),
            f"Totals are estimated from {len(s.by_rank):,} of the {s.ranks:,} ranks, and only their pairs and files "
            "are listed; --full counts every event.": s.ranks_sampled,
            "A congestor is counted once, though it repeats until the other jobs end.": any(
                job.model.congestor for job in self.jobs
            ),
            "What a plugin does is not counted.": any(site.op == "plugin" for site in s.sites),
        }
        return [sentence for sentence, applies in said.items() if applies]


def _trust_facts(job: SizedJob) -> dict[str, Any] | None:
    trust = job.deck.trust(job.ranks, job.index, params=job.params)
    if trust is not None and not math.isfinite(trust.expected_error):
        raise Error(f"{job.deck.file}: the error in [FIT] is no number on {job.ranks} ranks")
    return asdict(trust) if trust else None


def _joint_trust(fits: list[dict[str, Any]]) -> dict[str, Any]:
    """A deck is as doubtful as its most doubtful job."""
    if not fits:
        return {}
    return {
        "expected_error": max(fit["expected_error"] for fit in fits),
        "checked": sorted(set.intersection(*(set(fit["checked"]) for fit in fits))),
        "axes_undecided": any(fit["axes_undecided"] for fit in fits),
        "assumed": {word: sentence for fit in fits for word, sentence in fit["assumed"].items()},
    }


def _lay_over(facts: dict[str, Any], details: Mapping[str, Any]) -> None:
    for key, value in details.items():
        if isinstance(value, Mapping) and isinstance(facts.get(key), dict):
            _lay_over(facts[key], value)
        else:
            facts[key] = value


def own_ranks(job: Job) -> int:
    """The size that the deck gives a job, or 0. Without [NUM_CORES], a node counts as one rank."""
    return job.ranks or (len(parse_ranks(job.nodes)) * (job.ranks_per_node or 1) if job.nodes else 0)


def _default_ranks(deck: ParsedDeck, index: int) -> tuple[int, ...]:
    """A fitted job is surest of the largest run that it was checked on."""
    trust = deck.trust(DEFAULT_RANKS[0], index)
    return (*sorted(trust.checked if trust else [])[-1:], *DEFAULT_RANKS)


def _checked_ranks(deck: ParsedDeck, index: int, choices: tuple[int, ...], params: Mapping[str, str]) -> int:
    errors = []
    for ranks in choices:
        try:
            deck.expand(ranks, index, params=params)
            return ranks
        except Error as error:
            errors.append(error)
    raise errors[0]


def _job_sizes(file: str, jobs: list[Job], ranks: Launch) -> list[int]:
    """Jobs that adapt share evenly what the others leave; with no launch, they get 0."""
    sizes = [own_ranks(job) for job in jobs]
    if isinstance(ranks, list):
        return [job.ranks or size for job, size in zip(jobs, ranks, strict=True)] if len(ranks) == len(jobs) else sizes
    if ranks is None:
        return sizes
    if len(jobs) == 1 and not jobs[0].ranks and not (jobs[0].nodes and jobs[0].ranks_per_node):
        return [ranks]
    adapting, spare = sizes.count(0), ranks - sum(sizes)
    if spare < adapting or (spare and not adapting):
        needs = f"at least {sum(sizes) + adapting}" if adapting else str(sum(sizes))
        raise Error(f"{file} runs on {needs} ranks, not {ranks}; change or leave out --ranks")
    shares = (spare // adapting + (k < spare % adapting) for k in range(adapting))
    return [size or next(shares) for size in sizes]


def size_jobs(
    deck: ParsedDeck, ranks: Launch, params: Mapping[str, str], models: list[Job] | None = None
) -> list[SizedJob]:
    """Give each job its size, and check that it can run."""
    models = models or deck.model().jobs
    jobs: list[SizedJob] = []
    for index, size in enumerate(_job_sizes(deck.file, models, ranks)):
        size = _checked_ranks(deck, index, (size,) if size else _default_ranks(deck, index), params)
        first_rank = jobs[-1].first_rank + jobs[-1].ranks if jobs else 0
        jobs.append(SizedJob(deck, index, models[index], size, first_rank, params))
    return jobs


def run_of(opened: Input, ranks: Launch = None, params: Mapping[str, str] | None = None) -> Run:
    if opened.source is not None:
        if params or (isinstance(ranks, int) and ranks != opened.source.ranks):
            raise Error(f"{opened.path} is a run of {opened.source.ranks} ranks; --ranks and --set are for decks")
        return Run(opened)
    assert opened.deck is not None
    jobs = size_jobs(opened.deck, ranks, params or {}, opened.jobs)
    return Run(opened, jobs, not all(_job_sizes(opened.deck.file, [job.model for job in jobs], ranks)))


def open_run(path: str | PathLike[str], ranks: int | None = None, params: Mapping[str, str] | None = None) -> Run:
    """Open a trace, log or deck; `open_run(path).summary` has its totals."""
    return run_of(open_input(Path(path)), ranks, params)
