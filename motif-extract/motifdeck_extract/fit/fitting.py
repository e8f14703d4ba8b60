"""From runs at a few scales to one deck for any (docs/scaling.md).

The widest run is the reference, and is folded into a tree. The others are searched for its motifs and parsed against
that tree. Each number of the tree then gets a law, and the deck is counted on every run's ranks. Where it misses one,
the numbers most to blame get that run's own values. A smaller run that is still missed is set apart, and summed up.

    the grid                    the most even factors in some order, with some axes perhaps fixed (grids.py)
    a halo's or sweep's size    the face, with its edges and corners; or each rank's whole cells (sizes.py, cells.py)
    other sizes                 a rank's share of the problem, with or without a fixed part (lines.py)
    loop counts                 a constant, or stages that grow with an axis or its logarithm (counts.py)
    irregular neighbours        a symmetric graph whose degree and bytes grow as a box's do (growth.py)
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from motifdeck_deck import Deck, Error, Job, ParsedDeck, Progress, Source
from motifdeck_extract.fit.activities import Family
from motifdeck_extract.fit.grids import Grid, fit_grid, infer_grid
from motifdeck_extract.fit.join import Joined
from motifdeck_extract.fit.lines import strides_of, usual
from motifdeck_extract.fit.refusals import refuse_other_inputs, refuse_other_program
from motifdeck_extract.fit.runs import JUDGED, Motif, Recording, Run, Totals
from motifdeck_extract.fit.space import Space
from motifdeck_extract.fit.trust import NEAR, NEAR_ENOUGH, Assessor, Comparison, Fit, beyond_trend, miss_of
from motifdeck_extract.fit.writer import JobWriter
from motifdeck_native import extract

# On twice the largest run's ranks, no deck that real runs have borne out has twice the totals of their trend.
MOST_RUNAWAY = 1.0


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
    if not reference.stated_grid and reference.add_thin_axes():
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

    def join(is_strict: bool, apart: Sequence[Run] = ()) -> Joined:
        joined = Joined(reference, is_strict)
        for run in (run for run in others if run not in apart):
            joined.add(run)
            refuse_other_program(joined, run)
        refuse_other_inputs(runs, recorded)
        return joined

    apart: list[Run] = []
    joined = join(is_strict=False)
    while True:
        try:
            return _Fitter(apart, joined, motifs, recorded, count, size, scaling, progress).fit(own_grids)
        except RunsMissedError as error:
            if not joined.is_strict and (strict := join(is_strict=True)).parses != joined.parses:
                joined = strict
            elif error.run is reference or error.run in apart:
                raise
            else:
                apart.append(error.run)
                joined = join(True, apart)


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
        activities = usual(line)
        activity = activities[joined.reference]
        if activity.family == Family.COLLECTIVE:
            numbers.add(tuple((run.ranks, int(one.rows[:, 2].max())) for run, one in activities.items()))
            numbers.add(tuple((run.ranks, strides_of(one.rows)) for run, one in activities.items()))
        for number, shape in activity.shapes.items():
            for axis in range(len(shape.extents) * (not shape.members)):
                numbers.add(
                    tuple(
                        (run.ranks, one.shapes[number].extents[axis])
                        for run, one in activities.items()
                        if number in one.shapes
                    )
                )
    grid = infer_grid([dict(series) for series in sorted(numbers)], [run.ranks for run in runs])
    # Transposed partners have rows and columns, and no third axis.
    if grid and any(activity.head == "mirror" for activity in joined.reference.activities):
        grid.rivals = []
    return grid


class _Try(NamedTuple):
    miss: float
    space: Space
    deck: ParsedDeck
    comparisons: list[Comparison]
    with_strays: frozenset[Run]
    seed: int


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
        self._written = lru_cache(maxsize=1)(self._write)

    def _write(self, pinned: frozenset[int], with_strays: frozenset[Run], holds_counts: bool) -> tuple[Space, Job]:
        space = Space(self._runs, self._joined.reference, self._grid, self._size, self._scaling)
        space.pinned, space.holds_counts = pinned, holds_counts
        writer = JobWriter(space, self._joined, self._motifs, with_strays)
        job = writer.job(self._apart)
        job.notes = {"calls_left_out": str(writer.calls_left_out)} if writer.calls_left_out else {}
        # Draws go by line number, so the deck is counted as it will be written, but for the numbers in [FIT].
        job.fit = {"checked": "1"}
        return space, job

    def _totals(self, deck: ParsedDeck, ranks: int, size: float | None = None) -> Totals:
        return self._count(deck.expand(ranks, params={self._size: size} if self._size and size else {}, check=False))

    def _try(self, pinned: Iterable[int], with_strays: Iterable[Run], seed: int, holds_counts: bool = False) -> _Try:
        strays = frozenset(with_strays)
        space, job = self._written(frozenset(pinned), strays, holds_counts)
        deck = ParsedDeck(extract.with_procedures(Deck([job], seed).text()), "the fitted deck")
        comparisons = [
            Comparison(run.name, run.ranks, totals, self._totals(deck, run.ranks, run.size))
            for run, totals in self._recorded.items()
        ]
        miss = max(miss_of(one, what) for one in comparisons for what in JUDGED)
        return _Try(miss, space, deck, comparisons, strays, seed)

    def _without_runaway(self, best: _Try) -> tuple[_Try, float]:
        """Where the runs' steps are unlike, the trends of nested counts say more of the parse than of the program, and
        they multiply. Gives the deck that keeps to the trend of the totals, and how far off that it still is."""
        has_trends = any(
            one.name == "count" and not one.law.is_exact and "ranks" in one.law.text for one in best.space.quantities
        )
        if not has_trends or self._size:
            return best, 0
        totals = {run.ranks: own for run, own in self._recorded.items()}
        ranks = max(totals) * 2

        def runaway(option: _Try) -> float:
            try:
                return beyond_trend(totals, ranks, self._totals(option.deck, ranks))
            except Error:
                return 0

        if (share := runaway(best)) <= MOST_RUNAWAY:
            return best, 0
        held = self._try(best.space.pinned, best.with_strays, best.seed, holds_counts=True)
        options = [(best, share), *([(held, runaway(held))] if held.miss <= NEAR_ENOUGH else [])]
        return min(options, key=lambda option: option[1])

    def fit(self, own_grids: Mapping[Run, tuple[int, ...]]) -> Fit:
        assessor = Assessor(self._recorded, self._apart, self._grid)
        best = self._try(set(), set(), 0)
        blames = [assessor.blame(best.space, quantity) for quantity in best.space.quantities]
        assessor.weigh_counts(best.space, blames, best.comparisons)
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
            if best.miss <= (NEAR if turn < 2 else 0.8 * NEAR_ENOUGH) or (len(pinned), len(with_strays), seed) in tried:
                continue
            tried.add((len(pinned), len(with_strays), seed))
            if self._progress:
                self._progress("Checking the deck against the runs", turn, 6)
            best = min(best, self._try(pinned, with_strays, seed), key=lambda option: option.miss)
        if best.miss > NEAR_ENOUGH:
            comparisons = best.comparisons
            run, what = max(((one, what) for one in comparisons for what in JUDGED), key=lambda pair: miss_of(*pair))
            raise RunsMissedError(
                f"no deck gives the runs back: the best has {getattr(run.fitted, what):,.0f} {what} on {run.ranks} "
                f"ranks, where {run.name} has {getattr(run.recorded, what):,.0f}. Leave that run out if the program "
                "takes another path there, or use `motifdeck convert` for each rank count",
                list(self._recorded)[comparisons.index(run)],
            )
        best, runaway = self._without_runaway(best)
        return assessor.finish(
            best.space, best.deck.model(), best.comparisons, best.miss, own_grids, max(strays.values()), runaway
        )
