"""What the runs do not decide, and which further run would."""

from collections.abc import Iterator
from typing import NamedTuple

from motifdeck_extract.fit.grids import Grid
from motifdeck_extract.fit.space import Space
from motifdeck_extract.fit.values import Fitted

# A formula that misses a run left out of its fit by more than this is a guess.
GUESS = 0.25


class Doubt(NamedTuple):
    assumption: str
    further_run: str | None = None


def grid_doubts(grid: Grid, space: Space) -> Iterator[Doubt]:
    names = ",".join(grid.names)
    if grid.exceptions:
        recorded = ", ".join(map(str, grid.exceptions))
        yield Doubt(f"{names} follow no one rule: they are as recorded on {recorded} ranks; check them or set them")
    if run := space.first_run(lambda ranks: any(rival.at(ranks) != grid.at(ranks) for rival in grid.rivals)):
        yield Doubt(f"other rules for {names} fit the runs too", run)
    narrow = [axis for axis in grid.names if all(space.of_run(run)[axis] < 3 for run in range(len(space.ranks)))]
    if narrow:
        run = space.first_run(lambda ranks: min(grid.at(ranks) or [0]) > 2)
        yield Doubt(f"no run has more than two ranks along {','.join(narrow)}, which hides periodicity there", run)


def formula_doubt(fitted: Fitted, space: Space) -> Doubt | None:
    formula = fitted.formula
    if run := space.deciding_run(formula):
        return Doubt(f"other formulas for {fitted.key} fit the runs too", run)
    if formula.left_out_error is None:
        return Doubt(f"too few runs show {fitted.key} to test its formula", space.first_run(lambda _: True))
    if formula.left_out_error > GUESS:
        return Doubt(f"{fitted.key} is a guess: it misses a run left out of its fit by {formula.left_out_error:.0%}")
    return None
