"""The numbers that formulas are made of: the rank count, the grids and the problem size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from motifdeck_extract.fit.align import Slot, all_slots
from motifdeck_extract.fit.formulas import Formula, Shape, Values, best_formula, product
from motifdeck_extract.fit.grids import Extents, Grid, fit_grid

# Formulas that differ by more than this somewhere are worth another run.
DISAGREEMENT = 0.05


def extents_of(text: str) -> Extents:
    return tuple(map(int, text.split(",")))


class Space:
    def __init__(self, slots: list[Slot], ranks: Sequence[int], size: str | None, sizes: Sequence[float]) -> None:
        self.ranks = ranks
        self.size = size
        self.sizes = sizes
        self._grids: list[tuple[dict[int, Extents], Grid]] = []
        found = [self._extents(slot) for slot in all_slots(slots)]
        for extents in sorted(filter(None, found), key=lambda extents: -len(extents)):
            if self._find(extents) is None:
                prefix = "pqrs"[len(self._grids)] if len(self._grids) < 4 else f"p{len(self._grids)}"
                self._grids.append((extents, fit_grid(prefix, list(extents.values()))))

    @staticmethod
    def _extents(slot: Slot) -> dict[int, Extents]:
        """The line's grid in each run, if it has the same two or more axes in all."""
        extents = {run: extents_of(text) for run, text in slot.texts("grid").items()}
        axes = {len(grid) for grid in extents.values()}
        return extents if len(axes) == 1 and axes != {1} and "members" not in slot.first.args else {}

    def _find(self, extents: dict[int, Extents]) -> Grid | None:
        return next((grid for known, grid in self._grids if extents.items() <= known.items()), None)

    @property
    def grids(self) -> list[Grid]:
        return [grid for _, grid in self._grids]

    def grid_of(self, slot: Slot) -> list[str] | None:
        """The names of the line's extents; None if its grids have nothing in common."""
        if extents := self._extents(slot):
            grid = self._find(extents)
            return grid.names if grid else None
        return ["ranks"] if all(text == str(self.ranks[run]) for run, text in slot.texts("grid").items()) else None

    def axes_for(self, slot: Slot) -> list[str]:
        """The extents that the line's numbers may depend on."""
        own = self.grid_of(slot) if "grid" in slot.first.args else None
        return own or (self.grids[0].names if self.grids else ["ranks"])

    def of_run(self, run: int) -> Values:
        values = self._at(self.ranks[run], self.sizes[run] if self.size else 1)
        for known, grid in self._grids:
            values.update(zip(grid.names, known.get(run, ()), strict=False))
        return values

    def _at(self, ranks: int, size: float) -> dict[str, float]:
        values = {"ranks": ranks, self.size or "": size}
        for grid in self.grids:
            values.update(zip(grid.names, grid.at(ranks) or (1,) * len(grid.names), strict=True))
        return values

    def params(self) -> dict[str, str]:
        params = {name: value for grid in self.grids for name, value in grid.params().items()}
        return params | ({self.size: self._size_text()} if self.size else {})

    def _size_text(self) -> str:
        """The size follows the launch if the runs scaled it with theirs; otherwise it is the largest run's."""
        growths = [(axis, 1.0) for grid in self.grids for axis in grid.names]
        growths += [("ranks", power) for power in (1, 1 / 2, 1 / 3)]
        points = [(self.of_run(run), size) for run, size in enumerate(self.sizes)]
        growth = best_formula([Shape((product(factor),), expected=True) for factor in growths], points)
        if len(set(self.sizes)) > 1 and growth.is_exact:
            return growth.text()
        return f"{max(zip(self.ranks, self.sizes, strict=True))[1]:.15g}"

    def further_ranks(self) -> Iterator[int]:
        """Rank counts for another run, cheapest first, with no axis of one rank."""
        for ranks in range(2, 8 * max(self.ranks) + 1):
            if ranks not in self.ranks and all(min(grid.at(ranks) or [0]) > 1 for grid in self.grids):
                yield ranks

    def deciding_run(self, formula: Formula) -> str | None:
        """A run that would tell the formula from its rivals, if they differ at all."""

        def differs(values: Values) -> bool:
            own = formula.at(values)
            return any(abs(rival.at(values) - own) > DISAGREEMENT * own for rival in formula.rivals)

        size = self.sizes[0] if self.size else 1
        if self.size and differs({**self.of_run(0), self.size: 2 * size}) and len(set(self.sizes)) == 1:
            return f"a run with another {self.size}"
        run = self.first_run(lambda ranks: differs(self._at(ranks, size)))
        return f"{run} with {self.size}={size:g}" if run and self.size else run

    def first_run(self, decides: Callable[[int], bool]) -> str | None:
        return next((f"a run on {ranks} ranks" for ranks in self.further_ranks() if decides(ranks)), None)

    def condition(self, slot: Slot, runs: set[int]) -> str | None:
        """What is true of an axis in just those of `runs` that have the line."""
        tests: list[tuple[str, Callable[[float], bool]]] = [
            (">1", lambda extent: extent > 1),
            (">2", lambda extent: extent > 2),
            ("==1", lambda extent: extent == 1),
            ("==2", lambda extent: extent == 2),
            ("<=2", lambda extent: extent <= 2),
        ]
        for axis in self.axes_for(slot):
            for text, holds in tests:
                if {run for run in runs if holds(self.of_run(run)[axis])} == slot.statements.keys():
                    return axis + text
        return None
