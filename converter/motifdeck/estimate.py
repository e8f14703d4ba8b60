"""Counts a deck in bounded time: in full if it is small enough, else from samples of its iterations and ranks.

A long loop runs its first and last iterations and a sample spread over the rest, with its tables. Only if that is still
too much are ranks sampled.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from motifdeck.summary import Summary
from motifdeck_deck import Job, ParsedDeck, Progress, Source
from motifdeck_native.summary import Tally

# In units of work, each about one event. A deck with more is estimated, with a fifth of this effort.
FULL_COUNT_WORK = 30_000_000
# Half of each is a multiple of the usual periods of [EVERY].
LOOP_CAPS = (4, 20, 200, 2_000, 20_000, 200_000)
FEWEST_RANKS = 16
# Enough to tell a grid's faces from its inside to about 1%.
PLENTY_OF_RANKS = 256


@dataclass
class SizedJob:
    """A deck's job on a given number of ranks."""

    deck: ParsedDeck
    index: int
    model: Job
    ranks: int
    first_rank: int
    params: Mapping[str, str]

    def source(self, loop_cap: int = 0) -> Source:
        return self.deck.expand(self.ranks, self.index, params=self.params, check=False, loop_cap=loop_cap)


def _sample(ranks: int, wanted: int) -> dict[int, float]:
    """Ranks, and how many each stands for. The two ends often have roles of their own, so they stand for one."""
    if wanted >= ranks:
        return dict.fromkeys(range(ranks), 1)
    edges = [1 + (ranks - 2) * k // (wanted - 2) for k in range(wanted - 1)]
    # Evenly spaced ranks could all lie on one face of a grid.
    draws = random.Random(0)
    return {0: 1} | {draws.randrange(low, high): high - low for low, high in pairwise(edges)} | {ranks - 1: 1}


def _count(job: SizedJob, tally: Tally, loop_cap: int, ranks: int, limit: int, progress: Progress | None) -> float:
    """Add a sample of the job's ranks. Returns the work of all its ranks, or infinity past a `limit` above 0."""
    source = job.source(loop_cap)
    total, spent = 0.0, 0
    for rank, weight in _sample(job.ranks, ranks).items():
        work = tally.add(source, rank, job.first_rank, weight, limit and limit - spent, progress)
        spent += work
        total += work * weight
        if limit and spent >= limit:
            return float("inf")
    return total


def _plan(job: SizedJob, work: int) -> tuple[int, int]:
    """The loop cap and the number of ranks that this much work allows."""
    plan = LOOP_CAPS[0], FEWEST_RANKS
    for cap in LOOP_CAPS:
        tally = Tally()
        needed = max(_count(job, tally, cap, 4, max(work // 4, 1), None), 1)
        ranks = min(job.ranks, int(job.ranks * work / needed))
        # Past 200 iterations, more ranks tell more than longer loops, unless a table hides something rare.
        wanted = FEWEST_RANKS if cap <= 200 else PLENTY_OF_RANKS if job.model.tables else job.ranks
        if ranks < min(job.ranks, wanted):
            break
        plan = cap, ranks
        if not tally.shortened:
            break
    return plan


def _may_fit(jobs: list[SizedJob], work: int) -> bool:
    """A survey's guess at whether every event can be counted."""
    survey = Tally()
    needed = sum(_count(job, survey, LOOP_CAPS[1], 4, work, None) for job in jobs)
    return max(needed, survey.full_work) <= work


def count_deck(jobs: list[SizedJob], work: int | None, progress: Progress | None) -> Summary:
    """With `work` None, count every event however long it takes."""
    ranks = sum(job.ranks for job in jobs)
    if work is None or _may_fit(jobs, work):
        tally = Tally()
        if all(_count(job, tally, 0, job.ranks, 2 * (work or 0), progress) < float("inf") for job in jobs):
            return Summary(tally, ranks)
    tally = Tally()
    for job in jobs:
        _count(job, tally, *_plan(job, (work or 0) // 5 // len(jobs)), 0, progress)
    return Summary(tally, ranks)
