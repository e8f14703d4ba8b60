"""From runs at a few scales to one deck for any (docs/scaling.md).

The widest run is the reference, and is folded into a tree. The others are searched for its motifs and parsed against
that tree. Each number of the tree then gets a law, and the deck is counted on every run's ranks. Where it misses one,
the numbers most to blame get that run's own values. A smaller run that is still missed is set apart, and summed up.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from motifdeck_deck import Deck, Error, Form, Formula, Job, ParsedDeck, Progress, Source
from motifdeck_extract.fit.formulas import number_text
from motifdeck_extract.fit.grids import Grid, fit_grid, infer_grid
from motifdeck_extract.fit.join import Joined, Node
from motifdeck_extract.fit.lines import strides_of, used, usual
from motifdeck_extract.fit.refusals import refuse_other_inputs, refuse_other_program
from motifdeck_extract.fit.runs import JUDGED, Family, Motif, Recording, Run, Totals, listed
from motifdeck_extract.fit.space import Quantity, Space
from motifdeck_extract.fit.timing import time_text
from motifdeck_extract.fit.writer import JobWriter
from motifdeck_native import extract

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


class RunsMissedError(Error):
    """The best deck does not give the runs back."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


Count = Callable[[Source], Totals]


def fit(
    recordings: Sequence[Recording],
    count: Count,
    size: str | None = None,
    scaling: str | None = None,
    progress: Progress | None = None,
    team: extract.Team | None = None,
) -> Fit:
    """`size` names the recordings' problem size. `scaling`, weak or strong, is for runs on one rank count."""
    if len({one.source.ranks for one in recordings}) == 1 and not scaling:
        raise Error(
            "runs on one rank count cannot show how the program scales; add a run on another count, or say which to "
            "assume: --scaling weak (each rank keeps its share) or --scaling strong (the problem stays as it is)"
        )
    if len({one.source.ranks for one in recordings}) > 1 and scaling:
        raise Error("--scaling is for runs on one rank count; these show their own scaling, so leave it out")
    team = team or extract.Team()
    tapes = [extract.Tape(one.source, progress, team) for one in recordings]
    if not team.leads:
        raise extract.Dismissed
    runs = [Run(one, tape, progress) for one, tape in zip(recordings, tapes, strict=True)]
    runs.sort(key=lambda run: (run.ranks, run.size or 0))
    if len({len(run.stated_grid or ()) for run in runs}) > 1:
        raise Error("give every run's grid the same number of axes; an axis may have 1 rank")
    reference = max(
        (run for run in runs if 2 * run.ranks > runs[-1].ranks),
        key=lambda run: (len(run.grid), sum(extent > 2 for extent in run.grid), run.ranks, run.size or 0),
    )
    own_grids = {run: run.grid for run in runs}
    reference.read(fold=True)
    if not reference.occurrences:
        raise Error(f"{reference.name} has no messages, collectives or file accesses to scale")
    reference.set_served_aside(reference)
    motifs = reference.name_motifs()
    if not reference.stated_grid and not any(motif.place in ("grid", "strided") for motif in motifs):
        reference.grid = ()
    others = [run for run in runs if run is not reference]
    for run in others:
        run.take_grid_like(reference.grid)
        run.read(motifs)
        run.set_served_aside(reference)
    recorded = {run: _with_neighborhoods(count(run.source), run) for run in runs}

    def fitted(is_strict: bool, apart: Sequence[Run] = ()) -> Fit:
        joined = Joined(reference, is_strict)
        for run in (run for run in others if run not in apart):
            joined.add(run)
            refuse_other_program(joined, run)
        refuse_other_inputs(runs, recorded)
        return _Fitter(apart, joined, motifs, recorded, count, size, scaling, progress).fit(own_grids)

    with suppress(RunsMissedError):
        return fitted(is_strict=False)
    apart: list[Run] = []
    while True:
        try:
            return fitted(True, apart)
        except RunsMissedError as error:
            if error.run is reference or error.run in apart:
                raise
            apart.append(error.run)


def _with_neighborhoods(totals: Totals, run: Run) -> Totals:
    """The deck sends a neighbourhood collective's blocks as messages."""
    calls, messages = run.neighborhood
    return totals._replace(messages=totals.messages + messages, collectives=totals.collectives - calls)


def _find_grid(runs: Sequence[Run], joined: Joined) -> Grid | None:
    if joined.reference.grid:
        return fit_grid(
            [run.grid for run in runs if run.grid and run is not joined.reference] + [joined.reference.grid]
        )
    numbers = set()
    for line in joined.root.lines():
        patterns = {run: usual(own).pattern for run, own in used(line).items()}
        pattern = patterns[joined.reference]
        if pattern.family == Family.COLLECTIVE:
            numbers.add(tuple((run.ranks, int(one.rows[:, 2].max())) for run, one in patterns.items()))
            numbers.add(tuple((run.ranks, strides_of(one.rows)) for run, one in patterns.items()))
        for number, shape in pattern.shapes.items():
            for axis in range(len(shape.extents) * (not shape.members)):
                numbers.add(
                    tuple(
                        (run.ranks, one.shapes[number].extents[axis])
                        for run, one in patterns.items()
                        if number in one.shapes
                    )
                )
    grid = infer_grid([dict(series) for series in sorted(numbers)], [run.ranks for run in runs])
    # Transposed partners have rows and columns, and no third axis.
    if grid and any(pattern.head == "mirror" for pattern in joined.reference.patterns):
        grid.rivals = []
    return grid


class _Fitter:
    def __init__(
        self,
        apart: Sequence[Run],
        joined: Joined,
        motifs: Sequence[Motif],
        recorded: Mapping[Run, Totals],
        count: Count,
        size: str | None,
        scaling: str | None,
        progress: Progress | None,
    ) -> None:
        self._apart, self._joined, self._motifs, self._recorded, self._count = apart, joined, motifs, recorded, count
        self._runs = [run for run in recorded if run not in apart]
        self._size, self._progress = size, progress
        # For the lines that only one run has: a rank of a fixed problem sends less, the more ranks there are.
        sent = [totals.bytes / run.ranks for run, totals in recorded.items()]
        self._scaling = scaling or ("strong" if sent[-1] < sent[0] else "weak")
        self._grid = _find_grid(self._runs, joined)
        self._count_weight = 1.0
        self._shares: dict[tuple[Node, Run], dict[str, float]] = {}

    def _share(self, node: Node, run: Run) -> dict[str, float]:
        """Of the run's totals."""
        if (node, run) not in self._shares:
            parts = [self._share(inner, run) for inner in (*node.extras.values(), *node.body)]
            own = {
                what: sum(getattr(one, what) for one in node.uses[run]) / max(getattr(self._recorded[run], what), 1)
                for what in JUDGED
            }
            self._shares[node, run] = {what: own[what] + sum(part[what] for part in parts) for what in JUDGED}
        return self._shares[node, run]

    def _blame(self, space: Space, quantity: Quantity) -> float:
        """The most that its law puts any run's totals off."""
        blames = [0.0]
        for (at, seen), run in zip(space.points(quantity.seen), quantity.seen, strict=True):
            share = max(
                (self._share(quantity.node, run if seen else space.reference)[what] for what in quantity.moves),
                default=0,
            )
            blames.append(
                share
                * quantity.part
                * abs(quantity.law.at(at) - seen)
                / (seen or quantity.seen.get(space.reference) or 1)
            )
        return max(blames)

    def _try(self, pinned: set[int], with_strays: set[Run], seed: int) -> tuple[float, Space, Deck, list[Comparison]]:
        space = Space(self._runs, self._joined.reference, self._grid, self._size, self._scaling)
        space.pinned = pinned
        writer = JobWriter(space, self._joined, self._motifs, with_strays)
        job = writer.job(self._apart)
        job.notes = {"calls_left_out": str(writer.calls_left_out)} if writer.calls_left_out else {}
        # Draws go by line number, so the deck is counted as it will be written, but for the numbers in [FIT].
        job.fit = {"checked": "1"}
        deck = ParsedDeck(extract.with_procedures(Deck([job], seed).text()), "the fitted deck")
        comparisons = []
        for run in self._recorded:
            params = {self._size: run.size} if self._size else {}
            comparisons.append(
                Comparison(
                    run.name,
                    run.ranks,
                    self._recorded[run],
                    self._count(deck.expand(run.ranks, params=params, check=False)),
                )
            )
        return max(_miss(one, what) for one in comparisons for what in JUDGED), space, deck.model(), comparisons

    def fit(self, own_grids: Mapping[Run, tuple[int, ...]]) -> Fit:
        best = self._try(set(), set(), 0)
        blames = [self._blame(best[1], quantity) for quantity in best[1].quantities]
        self._weigh_counts(best[1], blames, best[3])
        strays = {
            run: max(
                sum(getattr(one, what) for one in self._joined.strays[run]) / max(getattr(self._recorded[run], what), 1)
                for what in JUDGED
            )
            for run in self._runs
        }
        tried = {(0, 0, 0)}
        for turn, (least, seed) in enumerate([(0.02, 0), (0.005, 0), (0.001, 0), (0.001, 1), (0.001, 2), (1e-6, 3)]):
            pinned = {at for at, blame in enumerate(blames) if blame >= least}
            with_strays = {run for run, share in strays.items() if share >= max(least, NEAR / 4)}
            if best[0] <= (NEAR if turn < 2 else 0.8 * NEAR_ENOUGH) or (len(pinned), len(with_strays), seed) in tried:
                continue
            tried.add((len(pinned), len(with_strays), seed))
            if self._progress:
                self._progress("Checking the deck against the runs", turn, 6)
            best = min(best, self._try(pinned, with_strays, seed), key=lambda option: option[0])
        miss, space, deck, comparisons = best
        if miss > NEAR_ENOUGH:
            run, what = max(((one, what) for one in comparisons for what in JUDGED), key=lambda pair: _miss(*pair))
            raise RunsMissedError(
                f"no deck gives the runs back: the best has {getattr(run.fitted, what):,.0f} {what} on {run.ranks} "
                f"ranks, where {run.name} has {getattr(run.recorded, what):,.0f}. Leave that run out if the program "
                "takes another path there, or use `motifdeck convert` for each rank count",
                list(self._recorded)[comparisons.index(run)],
            )
        return self._finish(space, deck, comparisons, miss, own_grids, max(strays.values()))

    def _weigh_counts(self, space: Space, blames: Sequence[float], plain: Sequence[Comparison]) -> None:
        """A smaller run may be parsed with more turns of a loop and fewer calls in each. If the counts' laws give the
        runs' totals all the same, their misses cancel, and count for that much less."""
        alone = math.hypot(*(blame for blame, one in zip(blames, space.quantities, strict=True) if one.name == "count"))
        names = {run.name for run in self._runs}
        together = max(_miss(one, what) for one in plain if one.name in names for what in ("messages", "collectives"))
        self._count_weight = min(together / alone, 1) if alone > NEAR_ENOUGH else 1

    def _doubt(self, space: Space, quantity: Quantity, ranks: int, what: str) -> float:
        share = self._share(quantity.node, space.reference)[what] * quantity.part * (what in quantity.moves)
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

    def _finish(
        self,
        space: Space,
        deck: Deck,
        comparisons: list[Comparison],
        miss: float,
        own_grids: Mapping[Run, tuple[int, ...]],
        strays: float,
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
            space.assumed = {f"{self._scaling}_scaling": None, "one_run": None} | space.assumed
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
            self._share(one.node, reference)["messages"] for one in space.quantities if one.name == "neighbors"
        )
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
            deck.text(), job.params, comparisons, probe, self._size, doubts, notes, self._further_run(space, counts)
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


def _miss(run: Comparison, what: str) -> float:
    """A few calls more or less on each rank are no miss, however few the run has."""
    wanted = getattr(run.recorded, what)
    return float(abs(getattr(run.fitted, what) - wanted) / max(wanted, run.ranks * (1024 if what == "bytes" else 10)))
