"""What formulas are made of (the rank count, the grid, the problem's size), and the record of each number fitted."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from motifdeck_deck import even_grid
from motifdeck_extract.fit.formulas import (
    FIXED,
    Law,
    LeastSquares,
    Shape,
    Values,
    constant,
    exact_law,
    number_text,
    product,
    product_text,
    term_at,
    trend,
)
from motifdeck_extract.fit.grids import Grid, in_axes
from motifdeck_extract.fit.join import Node
from motifdeck_extract.fit.runs import Run

# For a formula that no other run could test, for each factor of 1.5 in ranks: what a face's size is off by if the
# problem has two dimensions and was taken to have three, twice over.
UNTESTED_DOUBT = 0.14
# The best of several formulas looks better on the runs left out than it is. A halo whose depth goes in steps is off by
# just over the plain estimate.
LEFT_OUT_MARGIN = 1.5


@dataclass(eq=False)
class Quantity:
    """One number of the deck that may depend on scale."""

    name: str
    node: Node
    law: Law
    seen: Mapping[Run, float]
    moves: Sequence[str]
    """The totals that it multiplies: some of messages, bytes and collectives."""
    part: float = 1
    """Its share of its node's."""


class Space:
    def __init__(self, runs: Sequence[Run], reference: Run, grid: Grid | None, size: str | None, scaling: str | None):
        self.runs, self.reference, self.grid, self.size, self.scaling = runs, reference, grid, size, scaling
        self.is_single = len({run.ranks for run in runs}) == 1
        self.axes = grid.names if grid else []
        self.quantities: list[Quantity] = []
        self.assumed: dict[str, None] = {}
        self.params: dict[str, str] = grid.params() if grid else {}
        self.pinned: frozenset[int] = frozenset()
        """The quantities, by number, for which the deck gives each recorded run its own value."""
        self.holds_counts = False
        """Whether counts that follow no exact formula stay, beyond the runs, as they were in the largest."""
        self._shapes: dict[int, dict[str, float]] = {}
        self._size_law = constant(reference.size or 1)
        if size:
            # The size follows the launch if the runs scaled it with theirs; otherwise it is the largest run's.
            growths = [(product((axis, 1)),) for axis in self.axes] + [
                (product(("ranks", p)),) for p in (1, 1 / 2, 1 / 3)
            ]
            self._size_law = exact_law(growths, self.points({run: run.size or 0 for run in runs})) or self._size_law
            self.params[size] = self._size_law.text

    def at(self, ranks: int, size: float | None = None) -> Values:
        if not (values := self._shapes.get(ranks)):
            values = self._shapes[ranks] = {"ranks": ranks}
            values |= dict(zip(self.axes, self.grid.at(ranks), strict=True)) if self.grid else {}
        return values | {self.size or "": size or self._size_law.at(values)}

    def points(self, seen: Mapping[Run, float]) -> list[tuple[Values, float]]:
        return [(self.at(run.ranks, run.size), value) for run, value in seen.items()]

    def param(self, name: str, text: str) -> str:
        """A name for the formula, which is made if there is none."""
        known = [old for old, own in self.params.items() if own == text and old.startswith(name)]
        if not known:
            known.append(next(new for n in range(1, 999) if (new := name + str(n) * (n > 1)) not in self.params))
            self.params[known[0]] = text
        return known[0]

    def place(self, axis: int) -> str:
        """The name of a rank's place along an axis."""
        before = "*".join(self.axes[:axis])
        text = "rank" + (f"//({before})" if axis > 1 else f"//{before}" if axis else "")
        return self.param(self.axes[axis][1], text if axis == len(self.axes) - 1 else f"{text}%{self.axes[axis]}")

    def in_axes(self, seen: Mapping[Run, int], taken: str = "") -> Law | None:
        """A number that shapes a line, such as its extent, from the deck's one grid. The line has used `taken`."""
        series = {run.ranks: value for run, value in seen.items()}
        is_steady = len(set(series.values())) == 1
        if is_steady and len(series) > 2:
            return constant(next(iter(series.values())))
        grid_at = {n: self.grid.at(n) if self.grid else (n,) for n in series}
        if (factors := in_axes(series, self.axes or ["ranks"], grid_at)) is not None:
            return Law(product_text("1", factors), lambda at: term_at((factors,), at))
        # A code that has its ranks in a line for some exchanges may have rows and columns for others.
        for at, name in enumerate(("rows", "columns")):
            if name != taken and all(even_grid(ranks, 2)[at] == value for ranks, value in series.items()):
                self.params["rows,columns"] = "grid(ranks,2)"
                return Law(name, lambda values, at=at: even_grid(round(values["ranks"]), 2)[at])  # type: ignore[misc]
        return constant(next(iter(series.values()))) if is_steady else None

    def line(self, strides: Mapping[Run, int], sizes: Mapping[Run, int]) -> tuple[Law, Law] | None:
        """The stride and the size of groups that span some of the grid's axes in a row. Where all runs are square, each
        number alone could be any axis."""
        if all(size == run.ranks for run, size in sizes.items()):
            return None
        for first, end in itertools.combinations(range(len(self.axes) + 1), 2):
            terms = [product(*((axis, 1) for axis in axes)) for axes in (self.axes[:first], self.axes[first:end])]
            wanted = zip(terms, map(self.points, (strides, sizes)), strict=True)
            if all(term_at(term, at) == value for term, points in wanted for at, value in points):
                stride, size = (Law(product_text("1", term[0]), partial(term_at, term)) for term in terms)
                return stride, size
        return None

    def law(
        self,
        seen: Mapping[Run, float],
        expected: Sequence[Shape],
        others: Sequence[Shape] = (),
        assumed: Mapping[str, Shape] | None = None,
    ) -> Law:
        """`others` count only if they fit exactly. `assumed` has the shape for one run, by the kind of scaling."""
        points = self.points(seen)
        if len({run.ranks for run in seen}) == 1 and len({run.size for run in seen}) == 1:
            shape = (assumed or {}).get(self.scaling or "", FIXED)
            fit = LeastSquares(shape, [(points[0][0], sum(seen.values()) / len(seen))])
            return replace(fit.law() if fit.coefficients else constant(points[0][1]), error=None, is_exact=True)
        law = exact_law([FIXED, *expected], points) or exact_law(others if len(points) > 2 else (), points, 1e-9)
        # The smallest run is often a case of its own.
        if not law and len(points) > 3 and (law := exact_law([FIXED, *expected], points[1:], 1e-9)):
            law.is_exact = False
        return law or trend(expected, points)

    def add(self, quantity: Quantity, whole: bool = False) -> str:
        """Note a quantity, and give its formula. A `whole` one is rounded."""
        is_pinned = len(self.quantities) in self.pinned
        self.quantities.append(quantity)
        if not is_pinned:
            return quantity.law.text
        values = (quantity.seen.get(run, 0) for run in self.runs)
        own = ",".join(number_text(round(value) if whole else value) for value in values)
        return f"pick({self.run_number()},{own},{quantity.law.text})"

    def is_run(self, run: Run) -> str:
        shares_ranks = sum(other.ranks == run.ranks for other in self.runs) > 1
        needs_size = self.size and (shares_ranks or run.size != self._size_law.at(self.at(run.ranks)))
        return f"ranks=={run.ranks}" + (f"&&{self.size}=={run.size:g}" if needs_size else "")

    def run_number(self) -> str:
        """The name of the recorded run's place in the list, which is one past the end on any other launch."""
        text = str(len(self.runs))
        for at, run in reversed(list(enumerate(self.runs))):
            text = f"if({self.is_run(run)},{at},{text})"
        return self.param("run", text)

    def doubt(self, quantity: Quantity, ranks: int) -> float:
        """The share by which it may be off on so many ranks."""
        law, counts = quantity.law, [run.ranks for run in self.runs]
        at = self.at(ranks)
        value = max(abs(law.at(at)), 1e-9)
        # A run left out is about one step from the others, and errors grow with the steps beyond them.
        step = max(math.log(max(counts) / min(counts)) / max(len(counts) - 1, 1), math.log(1.5))
        beyond = max(math.log(ranks / max(counts)), math.log(min(counts) / ranks), 0) / step
        untested = UNTESTED_DOUBT if law.error is None else min(LEFT_OUT_MARGIN * law.error, 1)
        return max([untested * max(beyond, 1), *(min(abs(rival(at) - value) / value, 1) for rival in law.rivals)])
