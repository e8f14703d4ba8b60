"""How a code shapes its grid for a number of ranks. Every grid in a deck derives from this one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from motifdeck_deck import even_grid
from motifdeck_extract.fit.activities import Extents
from motifdeck_extract.fit.formulas import Product

AXES = "xyztuvw"

Series = Mapping[int, int]
"""A number in each run, by its rank count."""


@dataclass(frozen=True)
class GridRule:
    """Some axes have a fixed extent; the others take the most even factors of the rest, largest first."""

    fixed: tuple[tuple[int, int], ...]
    largest_first: tuple[int, ...]

    @property
    def fixed_ranks(self) -> int:
        return math.prod(extent for _, extent in self.fixed)

    def at(self, ranks: int) -> Extents | None:
        if ranks % self.fixed_ranks:
            return None
        factors = even_grid(ranks // self.fixed_ranks, len(self.largest_first))
        return tuple(extent for _, extent in sorted([*self.fixed, *zip(self.largest_first, factors, strict=True)]))


@dataclass
class Grid:
    rule: GridRule
    exceptions: dict[int, Extents]
    """The recorded grids that the rule does not give."""
    open_pairs: list[tuple[int, int]]
    """The axes that the runs would let change places."""
    rivals: list[GridRule]
    """Rules with another number of axes that fit as well."""

    @property
    def names(self) -> list[str]:
        return [f"p{axis}" for axis in AXES[: len(self.rule.fixed) + len(self.rule.largest_first)]]

    def at(self, ranks: int) -> Extents:
        free = GridRule((), tuple(range(len(self.names))))
        return self.exceptions.get(ranks) or self.rule.at(ranks) or free.at(ranks) or ()

    def params(self) -> dict[str, str]:
        plain = [f"e{name[1]}" if self.exceptions else name for name in self.names]
        shared = "ranks" if self.rule.fixed_ranks == 1 else f"ranks/{self.rule.fixed_ranks}"
        params = {plain[axis]: str(extent) for axis, extent in self.rule.fixed}
        free = self.rule.largest_first
        params[",".join(plain[axis] for axis in free)] = f"grid({shared},{len(free)})" if len(free) > 1 else shared
        for axis, name in enumerate(self.names if self.exceptions else []):
            params[name] = plain[axis]
            for ranks, grid in self.exceptions.items():
                params[name] = f"if(ranks=={ranks},{grid[axis]},{params[name]})"
        return params

    def undecided(self, checked: Sequence[int]) -> str | None:
        """A condition: the runs leave this launch's grid open, and the user has not set another."""
        free = self.rule.largest_first
        unequal = "||".join(f"{self.names[a]}!={self.names[b]}" for a, b in self.open_pairs)
        if not unequal and not self.rivals:
            return None
        tests = [] if self.rivals else [f"({unequal})" if len(self.open_pairs) > 1 else unequal]
        factors = f"grid(ranks/{self.rule.fixed_ranks},{len(free)})".replace("/1,", ",")
        tests += [f"{self.names[axis]}==pick({at},{factors})" for at, axis in enumerate(free[:-1])]
        return "&&".join([*tests, *(f"ranks!={n}" for n in checked if self.rivals or len(set(self.at(n))) > 1)])


def _rules(axes: int, grids: Sequence[Extents] = ()) -> Iterator[GridRule]:
    steady = [axis for axis in range(axes) if len(grids) > 1 and len({grid[axis] for grid in grids}) == 1]
    for count in range(axes):
        for fixed in itertools.combinations(steady, count):
            free = [axis for axis in range(axes) if axis not in fixed]
            # The axes in order and in reverse come first, as MPI_Dims_create gives one or the other.
            for order in dict.fromkeys([tuple(free), tuple(free[::-1]), *itertools.permutations(free)]):
                yield GridRule(tuple((axis, grids[0][axis]) for axis in fixed), order)


def _dealt(ranks: int, axes: int, descending: bool) -> Extents:
    """Another rule that codes use: deal the prime factors out to the axes in turn."""
    primes = [factor for factor in even_grid(ranks, 8) if factor > 1][:: 1 if descending else -1]
    return tuple(math.prod(primes[axis::axes]) for axis in range(axes))


def fit_grid(grids: Sequence[Extents]) -> Grid:
    """From the runs' own grids, the largest last. Where they follow no one rule, the largest decides."""

    def misses(rule: GridRule) -> dict[int, Extents]:
        return {math.prod(grid): grid for grid in grids if rule.at(math.prod(grid)) != grid}

    def badness(rule: GridRule) -> tuple[bool, bool, int]:
        return bool(rule.fixed and misses(rule)), math.prod(grids[-1]) in misses(rule), len(misses(rule))

    axes = len(grids[0])
    best, *others = sorted(_rules(axes, grids), key=badness)
    as_good = [rule for rule in others if badness(rule) == badness(best) and rule.fixed == best.fixed]
    pairs = [
        (a, b)
        for a, b in itertools.combinations(best.largest_first, 2)
        if any(rule.largest_first.index(a) > rule.largest_first.index(b) for rule in as_good)
    ]
    for descending, step in itertools.product((False, True), (1, -1)):
        follows = all(_dealt(math.prod(grid), axes, descending)[::step] == grid for grid in grids)
        # Such a rule is the same as ours on the runs, and may put the largest factor elsewhere.
        if misses(best) or (follows and axes > 2):
            pairs = list(itertools.pairwise(best.largest_first))
    return Grid(best, misses(best), pairs, [])


def in_axes(series: Series, names: Sequence[str], grid_at: Mapping[int, Extents]) -> Product | None:
    """The series as a product of the grid's extents, or a ratio of two."""
    # Not `px` alone, where the other axes happen to have one rank in every run.
    if all(wanted == ranks for ranks, wanted in series.items()):
        return (("ranks", 1),)
    for powers in sorted(
        itertools.product((0, 1, -1), repeat=len(names)), key=lambda p: (p.count(-1), sum(map(abs, p)))
    ):
        values = {n: math.prod(e**p for e, p in zip(grid_at[n], powers, strict=True)) for n in series}
        if all(math.isclose(values[n], wanted) for n, wanted in series.items()):
            return tuple((n, p) for n, p in zip(names, powers, strict=True) if p)
    return None


def infer_grid(numbers: Sequence[Series], counts: Sequence[int]) -> Grid | None:
    """For a code with no halo: the grid with the fewest axes whose extents give the most of these numbers."""
    scored = []
    for rule in (rule for axes in range(1, 5) for rule in _rules(axes)):
        grid = Grid(rule, {}, [], [])
        grid_at = {ranks: grid.at(ranks) for ranks in counts}
        found = [in_axes(series, grid.names, grid_at) for series in numbers]
        score = sum(1 if all(p > 0 for _, p in one) else 0.5 for one in found if one is not None)
        scored.append((score, grid, found))
    score, best, found = max(scored, key=lambda option: option[0])
    if len(best.names) == 1:
        return None

    def predictions(grid: Grid, products: Sequence[Product | None]) -> list[float]:
        larger = [2**k * max(counts) for k in range(1, 4)] + [64, 4096]
        values = [{"ranks": n} | dict(zip(grid.names, grid.at(n), strict=True)) for n in larger]
        return [math.prod(at[name] ** p for name, p in one or ()) for at in values for one in products]

    own = predictions(best, found)
    best.rivals = [
        grid.rule
        for other, grid, products in scored
        if other == score and len(grid.names) < 4 and predictions(grid, products) != own
    ]
    return best
