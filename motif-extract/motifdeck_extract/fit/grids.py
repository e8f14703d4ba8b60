"""How a code shapes its grid for a number of ranks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from motifdeck_deck import even_grid

AXES = "xyztuvw"
Extents = tuple[int, ...]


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
    names: list[str]
    rule: GridRule
    exceptions: dict[int, Extents]
    """The recorded grids that the rule does not give."""
    rivals: list[GridRule]
    """Other rules that fit the runs as well."""

    def at(self, ranks: int) -> Extents | None:
        return self.exceptions.get(ranks) or self.rule.at(ranks)

    def params(self) -> dict[str, str]:
        plain = [f"even_{name}" if self.exceptions else name for name in self.names]
        shared = "ranks" if self.rule.fixed_ranks == 1 else f"ranks/{self.rule.fixed_ranks}"
        params = {plain[axis]: str(extent) for axis, extent in self.rule.fixed}
        free = self.rule.largest_first
        params[",".join(plain[axis] for axis in free)] = f"grid({shared},{len(free)})" if len(free) > 1 else shared
        for axis, name in enumerate(self.names if self.exceptions else []):
            params[name] = with_exceptions(plain[axis], {n: grid[axis] for n, grid in self.exceptions.items()})
        return params


def with_exceptions(value: str, by_ranks: dict[int, int]) -> str:
    for ranks, exception in by_ranks.items():
        value = f"if(ranks=={ranks},{exception},{value})"
    return value


def _rules(grids: Sequence[Extents]) -> Iterator[GridRule]:
    axes = range(len(grids[0]))
    steady = [axis for axis in axes if len({grid[axis] for grid in grids}) == 1]
    for count in range(len(axes)):
        for fixed in itertools.combinations(steady, count):
            free = [axis for axis in axes if axis not in fixed]
            # The axes in order and in reverse come first, as MPI_Dims_create gives one or the other.
            for order in dict.fromkeys([tuple(free), tuple(free[::-1]), *itertools.permutations(free)]):
                yield GridRule(tuple((axis, grids[0][axis]) for axis in fixed), order)


def fit_grid(prefix: str, grids: Sequence[Extents]) -> Grid:
    def misses(rule: GridRule) -> dict[int, Extents]:
        return {math.prod(grid): grid for grid in grids if rule.at(math.prod(grid)) != grid}

    rules = sorted(_rules(grids), key=lambda rule: len(misses(rule)))
    rivals = [rule for rule in rules[1:] if len(misses(rule)) == len(misses(rules[0]))]
    return Grid([prefix + axis for axis in AXES[: len(grids[0])]], rules[0], misses(rules[0]), rivals)
