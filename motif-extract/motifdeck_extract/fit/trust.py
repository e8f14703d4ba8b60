"""How far a fitted deck can be trusted: what each formula may put off, and the deck's [FIT] line that says so."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from motifdeck_deck import Deck, Form, Formula, Job
from motifdeck_extract.fit.formulas import number_text
from motifdeck_extract.fit.grids import Grid
from motifdeck_extract.fit.join import Node
from motifdeck_extract.fit.runs import JUDGED, Run, Totals, listed
from motifdeck_extract.fit.space import Quantity, Space
from motifdeck_native.extract import time_text

# How near a deck should come to each run that it was fitted to, and how near it must.
NEAR, NEAR_ENOUGH = 0.02, 0.05
# No deck claims less, as sizes are rounded and a code may do at scale what no small run shows.
LEAST_ERROR = 0.02
# What a mesh that is cut anew may change by, for each doubling of the ranks, beyond what its runs show. Between the
# corpus's runs, miniFE's neighbours stray this far from the curve that fits them best.
IRREGULAR_DOUBT = 0.1


class Comparison(NamedTuple):
    name: str
    ranks: int
    recorded: Totals
    fitted: Totals


class Doubt(NamedTuple):
    what: str
    formula: str
    error: float
    """How much of the run's traffic it may put off, at `Fit.probe` ranks."""


@dataclass
class Fit:
    text: str
    params: Mapping[str, str]
    runs: list[Comparison]
    probe: int
    """A rank count well beyond the runs."""
    size: str | None
    doubts: list[Doubt]
    """The worst first."""
    notes: list[str]
    further_run: int | None
    """The smallest rank count on which the rival formulas or grids disagree."""


class Assessor:
    def __init__(self, recorded: Mapping[Run, Totals], apart: Sequence[Run], grid: Grid | None) -> None:
        self._recorded, self._apart, self._grid = recorded, apart, grid
        self._runs = [run for run in recorded if run not in apart]
        self._count_weight = 1.0
        self._shares: dict[tuple[Node, Run], dict[str, float]] = {}

    def share(self, node: Node, run: Run) -> dict[str, float]:
        """Of the run's totals."""
        if (node, run) not in self._shares:
            parts = [self.share(inner, run) for inner in (*node.extras.values(), *node.body)]
            own = {
                what: sum(getattr(one, what) for one in node.uses[run]) / max(getattr(self._recorded[run], what), 1)
                for what in JUDGED
            }
            self._shares[node, run] = {what: own[what] + sum(part[what] for part in parts) for what in JUDGED}
        return self._shares[node, run]

    def blame(self, space: Space, quantity: Quantity) -> float:
        """The most that its law puts any run's totals off."""
        blames = [0.0]
        for (at, seen), run in zip(space.points(quantity.seen), quantity.seen, strict=True):
            share = max(
                (self.share(quantity.node, run if seen else space.reference)[what] for what in quantity.moves),
                default=0,
            )
            blames.append(
                share
                * quantity.part
                * abs(quantity.law.at(at) - seen)
                / (seen or quantity.seen.get(space.reference) or 1)
            )
        return max(blames)

    def weigh_counts(self, space: Space, blames: Sequence[float], plain: Sequence[Comparison]) -> None:
        """A smaller run may be parsed with more turns of a loop and fewer calls in each. If the counts' laws give the
        runs' totals all the same, their misses cancel, and count for that much less."""
        alone = math.hypot(*(blame for blame, one in zip(blames, space.quantities, strict=True) if one.name == "count"))
        names = {run.name for run in self._runs}
        together = max(miss_of(one, what) for one in plain if one.name in names for what in ("messages", "collectives"))
        self._count_weight = min(together / alone, 1) if alone > NEAR_ENOUGH else 1

    def _doubt(self, space: Space, quantity: Quantity, ranks: int, what: str) -> float:
        share = self.share(quantity.node, space.reference)[what] * quantity.part * (what in quantity.moves)
        share *= self._count_weight if quantity.name == "count" else 1
        return share * space.doubt(quantity, ranks) if share else 0

    def _error_at(self, space: Space, ranks: int) -> float:
        """Lines that follow one formula are off together, and the others by chance."""
        errors = []
        for what in ("messages", "bytes"):
            alike: dict[object, float] = defaultdict(float)
            for one in space.quantities:
                alike[one.name, _without_factor(one.law.text)] += self._doubt(space, one, ranks, what)
            errors.append(math.hypot(*alike.values()))
        return max(errors)

    def finish(
        self,
        space: Space,
        deck: Deck,
        comparisons: list[Comparison],
        miss: float,
        own_grids: Mapping[Run, tuple[int, ...]],
        strays: float,
        runaway: float,
    ) -> Fit:
        job, grid, reference = deck.jobs[0], self._grid, space.reference
        counts = sorted({run.ranks for run in self._recorded})
        notes = []
        kinds = {sum(extent > 1 for extent in own) for own in own_grids.values() if max(own, default=0) > 2}
        is_uneven = grid and any(sorted(own) != sorted(grid.rule.at(n) or ()) for n, own in grid.exceptions.items())
        if reference.grid and not reference.stated_grid and (len(kinds) > 1 or is_uneven):
            space.assumed["grid_changes"] = None
            notes.append(
                "The grid changes: "
                + ", ".join(
                    f"{'x'.join(map(str, own)) or 'none'} on {run.ranks} ranks" for run, own in own_grids.items()
                )
            )
        if grid:
            space.assumed["even_grid"] = None
            space.assumed.update({"thin_axis": None} if min(reference.grid, default=3) < 3 else {})
        if self._apart:
            space.assumed["other_path"] = None
            notes.append(f"The program takes another path on {listed([run.ranks for run in self._apart])} ranks.")
        if space.is_single:
            space.assumed = {f"{space.scaling}_scaling": None, "one_run": None} | space.assumed
        kept = {run.ranks: self._recorded[run] for run in self._runs}
        jump = max((off_trend(kept, run.ranks, self._recorded[run]) for run in self._apart), default=0)
        # What the runs leave open about structure has no formula to measure it by.
        unknown = (
            strays / 2
            + max(0.25 * bool({"grid_changes", "other_path"} & space.assumed.keys()), jump)
            + 0.5 * bool(grid and grid.rivals)
            + 0.05 * space.is_single
        )
        near = max(self._error_at(space, ranks) for ranks in counts)
        needs = self._needs(job, space)
        doublings = {"square": (2, 4), "cube": (3,)}.get(needs or "", (1, 2, 3))
        slope = max((self._error_at(space, counts[-1] * 2**k) - near) / k for k in doublings)
        slope += IRREGULAR_DOUBT * sum(
            self.share(one.node, reference)["messages"] for one in space.quantities if one.name == "neighbors"
        )
        slope = max(slope, runaway)
        base = LEAST_ERROR + miss + near + unknown
        beyond = f"+{slope:.2g}*log2(max(ranks/{counts[-1]},{counts[0]}/ranks,1))" if slope >= 0.001 else ""
        totals = [one.recorded for one in {one.ranks: one for one in comparisons}.values()]
        job.fit = {"checked": listed(counts), "error": f"{base:.2g}{beyond}"}
        job.fit |= {"needs": needs} if needs else {}
        job.fit |= {"axes_undecided": test} if grid and (test := grid.undecided(counts)) else {}
        job.fit |= {"assumed": listed(list(space.assumed))} if space.assumed else {}
        job.fit |= {what: listed([number_text(getattr(one, what)) for one in totals]) for what in JUDGED}
        job.fit["compute"] = listed([time_text(one.compute_ns) for one in totals])
        probe = counts[-1] * 2 ** doublings[-1]
        doubts = [
            Doubt(one.name, one.law.text, max(self._doubt(space, one, probe, what) for what in JUDGED))
            for one in space.quantities
        ]
        doubts = sorted((doubt for doubt in doubts if doubt.error >= 0.001), key=lambda doubt: -doubt.error)
        return Fit(
            deck.text(), job.params, comparisons, probe, space.size, doubts, notes, self._further_run(space, counts)
        )

    def _needs(self, job: Job, space: Space) -> str | None:
        """What a launch must be like, if a line can run on nothing else, or all axes share one count."""
        heads = {line.head for line in job.walk()}
        counts = [run.ranks for run in self._runs]
        if heads & {"butterfly", "mirror"} and all(n & (n - 1) == 0 for n in counts):
            return "power_of_two"
        follows_axis = any(
            one.name == "count" and any(axis in one.law.text for axis in space.axes) for one in space.quantities
        )
        is_even = self._grid and len(counts) > 1 and all(len(set(self._grid.at(n))) == 1 for n in counts)
        return (
            {2: "square", 3: "cube"}.get(len(space.axes)) if "mirror" in heads or (follows_axis and is_even) else None
        )

    def _further_run(self, space: Space, counts: Sequence[int]) -> int | None:
        for ranks in (n for n in range(2, 8 * counts[-1]) if n not in counts):
            extents = self._grid.at(ranks) if self._grid else ()
            if min(extents, default=2) > 1 and max(extents, default=1) <= 2 * min(extents, default=1):
                at = space.at(ranks)
                differs = any(
                    one.law.is_exact and not math.isclose(rival(at), one.law.at(at), rel_tol=NEAR_ENOUGH)
                    for one in space.quantities
                    for rival in one.law.rivals
                )
                if differs or (self._grid and any(extents[a] != extents[b] for a, b in self._grid.open_pairs)):
                    return ranks
        return None


@cache
def _without_factor(text: str) -> object:
    """Equal for formulas that differ only in the number that they start with."""
    parts = list(Formula.parse(text).walk())
    first = next(part for part in parts if part.form != Form.BINARY)
    return tuple(part.text for part in parts if part is not first or not parts[0].args or part.form != Form.NUMBER)


def off_trend(others: Mapping[int, Totals], ranks: int, totals: Totals) -> float:
    """How far the others' messages or bytes, taken between them, are from a run's. Any launch may be such a run."""
    if not min(others) < ranks < max(others):
        return 0
    series = np.log1p([(one.messages, one.bytes) for one in others.values()]).T
    trend = np.expm1([np.interp(math.log(ranks), np.log(list(others)), own) for own in series])
    return float(np.abs(trend / np.maximum((totals.messages, totals.bytes), 1) - 1).max())


def beyond_trend(runs: Mapping[int, Totals], ranks: int, totals: Totals) -> float:
    """By what share a larger launch's messages or bytes pass the power of the ranks that the runs follow."""
    series = np.log1p([(one.messages, one.bytes) for one in runs.values()])
    slopes = np.polyfit(np.log(list(runs)), series, 1)[0]
    trend = np.exp(series[-1] + slopes * math.log(ranks / max(runs)))
    return max(float((np.array([totals.messages, totals.bytes]) / trend).max()) - 1, 0)


def miss_of(run: Comparison, what: str) -> float:
    """A few calls more or less on each rank are no miss, however few the run has."""
    wanted = getattr(run.recorded, what)
    return float(abs(getattr(run.fitted, what) - wanted) / max(wanted, run.ranks * (1024 if what == "bytes" else 10)))
