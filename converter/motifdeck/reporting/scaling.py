"""How a fitted job's totals and lines change with the number of ranks. Each point is a count of the job itself."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from motifdeck.deck_values import HEAD, Definitions, Value, parsed, values
from motifdeck.estimate import SizedJob, count_deck
from motifdeck.summary import SiteTotals, Summary
from motifdeck_deck import FIT_MEANINGS, Error, Form, Kind, Meaning, Progress, Statement, walk

# The curves go this many times beyond the largest run, and at least to the size that was asked for.
REACH = 16
MOST_SIZES_BEYOND = 7
# For each point: about half a second. With less, few ranks are sampled, and uneven compute makes the curve jump.
WORK = 10_000_000
# Each key of [FIT] that lists the runs' totals: its title, and how a count of the job gives it. They are drawn for one
# rank, as a total spans so many decades that its band would not show.
TOTALS: dict[str, tuple[str, Callable[[Summary], float]]] = {
    "messages": ("Messages of a rank", lambda s: s.messages),
    "bytes": ("Bytes of a rank", lambda s: s.bytes + sum(t.bytes for t in s.collectives.values())),
    "collectives": ("Collective calls of a rank", lambda s: sum(t.calls for t in s.collectives.values())),
    "compute": ("Compute time of a rank", lambda s: s.mean_seconds.compute * 1e9),
}
MEASURES = {Meaning.SIZE: "mean size", Meaning.COUNT: "calls of a rank", Meaning.TIME: "compute of a rank"}


class Curve(NamedTuple):
    title: str
    meaning: Meaning
    """Times are in seconds."""
    values: list[float]
    """One for each of `Scaling.ranks`."""
    runs: dict[int, float]
    """What the runs measured, by their ranks, where the deck keeps that."""
    formulas: str = ""
    panel: str = ""
    """The title of the first curve with the same values, which is drawn for all of them."""


@dataclass
class Scaling:
    ranks: list[int]
    errors: list[float]
    checked: list[int]
    totals: list[Curve]
    lines: list[Curve]
    """Those that move the most bytes come first."""


def _choices(job: SizedJob, checked: list[int]) -> Iterator[list[int]]:
    """For each point, the sizes to try. A job that takes no power of two may take a square or a cube."""
    yield from ([ranks] for ranks in {*checked, job.ranks})
    low = max(checked, default=1)
    high = max(REACH * low, job.ranks)
    for step in range(1, MOST_SIZES_BEYOND + 1):
        near = low * (high / low) ** (step / MOST_SIZES_BEYOND)
        yield [1 << round(math.log2(near)), round(near ** (1 / 2)) ** 2, round(near ** (1 / 3)) ** 3]


def _counts(job: SizedJob, checked: list[int], progress: Progress | None) -> dict[int, Summary]:
    counts: dict[int, Summary] = {}
    for choices in _choices(job, checked):
        for ranks in choices:
            with suppress(Error):
                if ranks not in counts:
                    counts[ranks] = count_deck([replace(job, ranks=ranks, first_rank=0)], WORK, progress)
                break
    return dict(sorted(counts.items()))


def _total_curve(job: SizedJob, key: str, checked: list[int], counts: dict[int, Summary]) -> Curve:
    (title, total), meaning = TOTALS[key], FIT_MEANINGS[key]

    def of_a_rank(amount: float, ranks: int) -> float:
        return amount / (1e9 if meaning == Meaning.TIME else ranks)

    # With --set, the deck no longer stands for the runs.
    listed = [parsed(job.model.fit[key])] if key in job.model.fit and not job.params else []
    items = listed[0].args if listed and listed[0].form == Form.LIST else listed
    runs = {ranks: of_a_rank(item.number, ranks) for ranks, item in zip(checked, items, strict=False) if item.number}
    return Curve(title, meaning, [of_a_rank(total(count), ranks) for ranks, count in counts.items()], runs)


def _scaled_values(job: SizedJob) -> dict[tuple[int, Meaning], list[Value]]:
    """The sizes, counts and times that depend on the number of ranks, by line."""
    all_values = list(values(job.model))
    definitions = Definitions(all_values)
    found = defaultdict(list)
    for value in all_values:
        if value.statement and value.meaning in MEASURES and ("", "ranks") in definitions.behind([value]):
            found[value.statement.line, value.meaning].append(value)
    return found


def _lines_under(top: Statement, procedures: dict[str, Statement]) -> set[int]:
    found, waiting = set(), [top]
    while waiting:
        for statement in walk([waiting.pop()]):
            found.add(statement.line)
            if statement.kind == Kind.CALL and procedures[statement.head].line not in found:
                waiting.append(procedures[statement.head])
    return found


def _measure(meaning: Meaning, sites: list[SiteTotals], ranks: int) -> float:
    if meaning == Meaning.SIZE:
        return sum(site.bytes for site in sites) / max(sum(site.calls for site in sites if site.bytes), 1)
    return sum(site.calls if meaning == Meaning.COUNT else site.compute_seconds for site in sites) / ranks


def _line_curves(job: SizedJob, counts: dict[int, Summary]) -> list[Curve]:
    procedures = {top.head: top for top in job.model.body if top.kind == Kind.PROC}
    weighed = []
    for (line, meaning), scaled in _scaled_values(job).items():
        statement = scaled[0].statement
        assert statement is not None
        lines = _lines_under(statement, procedures)
        sites = {ranks: [site for site in count.sites if site.site in lines] for ranks, count in counts.items()}
        what = "loop" if statement.kind == Kind.LOOP else statement.head
        formulas = " ".join(value.text if value.key == HEAD else f"{value.key}={value.text}" for value in scaled)
        measures = [_measure(meaning, own, ranks) for ranks, own in sites.items()]
        curve = Curve(f"{line}: {what}, {MEASURES[meaning]}", meaning, measures, {}, formulas)
        weighed.append((-sum(site.bytes for site in sites[job.ranks]), line, curve))
    panels: dict[object, str] = {}
    return [
        curve._replace(panel=panels.setdefault((curve.meaning, *(f"{v:.2g}" for v in curve.values)), curve.title))
        for *_, curve in sorted(weighed)
        if any(curve.values)
    ]


def scaling_of(job: SizedJob, progress: Progress | None = None) -> Scaling | None:
    """None for a job that was not fitted."""
    trust = job.deck.trust(job.ranks, job.index, params=job.params)
    if trust is None:
        return None
    counts = _counts(job, trust.checked, progress)
    trusts = [job.deck.trust(ranks, job.index, params=job.params) for ranks in counts]
    totals = [_total_curve(job, key, trust.checked, counts) for key in TOTALS]
    return Scaling(
        list(counts),
        [each.expected_error for each in trusts if each],
        trust.checked,
        [curve for curve in totals if any(curve.values)],
        _line_curves(job, counts),
    )
