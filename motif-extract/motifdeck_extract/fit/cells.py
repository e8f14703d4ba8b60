"""Sizes in whole cells. A code shares N cells among the p ranks of an axis, and a message spans some of the axes:

    bytes = unit * (cells along y + ghosts) * (cells along z + ghosts)

With 50 cells on 4 ranks the blocks are 13 13 12 12, or 12 12 13 13, or 12 13 12 13, as the code puts the remainder.
Every N, rule and number of ghosts is tried against each rank's own size in each run, in whole numbers.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np

from motifdeck_extract.fit.activities import Integers

# Along one side, in runs small enough to record for a fit. A larger problem needs --size.
MOST_CELLS = 4096
GHOSTS = (0, 2, 1, 4, 3, 6, 5, 8, -1, -2)
# The cells of place c among p ranks, as a deck writes it.
RULES = {
    "first": "{n}//{p}+({c}<{n}%{p})",
    "last": "{n}//{p}+({c}>={p}-{n}%{p})",
    "spread": "({c}+1)*{n}//{p}-{c}*{n}//{p}",
    "floor": "{n}//{p}",
    "ceil": "ceil({n}/{p})",
}
# What the ranks at the two ends of an axis have more, for the domain's own boundary.
ENDS = ((0, 0), (-1, -1), (1, 1), (0, 1), (1, 0))
# Where all ranks send alike, the cells nearly always divide evenly, so a model with a remainder is a last resort.
HIDDEN_REST_COST = 20
# The sides of a domain along its other axes, over that along the first.
ASPECTS = (1, 2, 0.5, 4, 0.25)
# So many sizes leave only the lengths that would divide any, such as 1.
SIEVE_SAMPLES = 16
# Of models and samples; enough to hide what a call of numpy costs.
PAIRS_AT_ONCE = 4096

Sample = tuple[tuple[tuple[int, int], ...], int, int]
"""For each axis that a message spans, its ranks and the sender's place; the problem's size or 0; and the bytes."""


def _block(rule: str, n: Integers, p: Integers, c: Integers) -> Integers:
    if rule == "spread":
        return (c + 1) * n // p - c * n // p
    if rule == "floor":
        return n // p
    return n // p + (c < n % p if rule == "first" else c >= p - n % p if rule == "last" else n % p > 0)


def _models(samples: Integers, rule: str, ends: tuple[int, int], aspect: float, most_cells: int) -> Integers:
    """A column for each model that gives every sample: its cells, each axis's ghosts, and its unit.

    `samples` has a row for each: the bytes, the problem's size, and then each axis's ranks and the sender's place.
    """
    axes = samples.shape[1] // 2 - 1

    def lengths(table: Integers, axis: int, some: Integers) -> Integers:
        """Each message's cells along one axis, in each model; 0 where the rank would have none."""
        size, p, c = (some[:, [column]] for column in (1, 2 + 2 * axis, 3 + 2 * axis))
        own = _block(rule, (table[0] * np.where(size > 0, size, aspect**axis)).astype(np.int64), p, c)
        own = own + ends[0] * (c == 0) + ends[1] * (c == p - 1)
        return np.where(own > 0, np.maximum(own + table[1 + axis], 0), 0)

    def cells(table: Integers, some: Integers) -> Integers:
        return reduce(np.multiply, (lengths(table, axis, some) for axis in range(axes)))

    sides = np.arange(1, most_cells + 1)
    table = np.stack([np.repeat(sides, len(GHOSTS)), np.tile(GHOSTS, len(sides))])
    for axis in range(axes):
        # An axis's length divides every size, which rules out nearly all before the next axis multiplies them.
        if axis:
            table = np.vstack([np.repeat(table, len(GHOSTS), axis=1), np.tile(GHOSTS, table.shape[1])])
        for sample in (sample for sample in samples[:SIEVE_SAMPLES, None] if table.size):
            length = lengths(table, axis, sample)[0]
            table = table[:, (length > 0) & (sample[0, 0] % np.maximum(length, 1) == 0)]
    table = np.vstack([table, samples[0, 0] // cells(table, samples[:1])])
    # As models drop out, more samples are tried at once.
    while table.size and samples.size:
        some, samples = np.split(samples, [max(PAIRS_AT_ONCE // table.shape[1], 1)])
        table = table[:, (table[-1] * cells(table, some) == some[:, :1]).all(axis=0)]
    return table


@dataclass(frozen=True)
class Cells:
    unit: int
    cells: tuple[int, ...]
    """Along each axis that the message spans; 0 for the problem's size."""
    ghosts: tuple[int, ...]
    rule: str
    ends: tuple[int, int]

    def lengths(self, extents: Sequence[str], places: Sequence[str], size: str | None) -> list[tuple[str, int]]:
        """For each axis, the formula for a rank's own cells, and its ghosts."""
        lengths = []
        for cells, ghosts, p, c in zip(self.cells, self.ghosts, extents, places, strict=True):
            text = RULES[self.rule].format(n=cells or size, p=p, c=c)
            for more, test in zip(self.ends, (f"{c}==0", f"{c}=={p}-1"), strict=True):
                text += f"{'+' if more > 0 else '-'}({test})" if more else ""
            lengths.append((text, ghosts))
        return lengths

    def mean(self, extents: Sequence[float], size: float) -> float:
        even = {"floor": np.floor, "ceil": np.ceil}.get(self.rule, float)
        sides = zip(self.cells, self.ghosts, extents, strict=True)
        return self.unit * float(np.prod([max(even((n or size) / p) + sum(self.ends) / p, 1) + g for n, g, p in sides]))


@cache
def fit_cells(samples: tuple[Sample, ...], divides: bool) -> list[Cells]:
    """The plainest models that give every sample. With `divides`, those in which all ranks have the same cells."""
    axes = len(samples[0][0])
    if not 0 < axes <= 2 or len({sample[2] for sample in samples}) < 2 or min(sample[2] for sample in samples) <= 0:
        return []
    # A place along the axes decides the size, or else it follows the data.
    if len({sample[:2] for sample in samples}) < len(samples):
        return []
    has_size = all(sample[1] for sample in samples)
    shapes = {(tuple(p for p, _ in places), size, wanted) for places, size, wanted in samples}
    is_even = len({shape[:2] for shape in shapes}) == len(shapes)
    # The most unlike first, which rules out the most.
    ordered = sorted(samples, key=lambda sample: sample[2])
    rows = np.array([(sent, size, *itertools.chain(*at)) for at, size, sent in (ordered[0], *ordered[:0:-1])])
    for aspect in ASPECTS[: 1 if axes == 1 or has_size else None]:
        found = []
        for rule, ends in itertools.product(["floor"] if divides else RULES, ENDS[: 1 if is_even else None]):
            for n, *ghosts, unit in _models(rows, rule, ends, aspect, 1 if has_size else MOST_CELLS).T.tolist():
                # An element has four bytes or eight, nearly always.
                cost = sum(map(GHOSTS.index, ghosts)) + 2 * ENDS.index(ends) + 4 * (unit % 4 != 0) + 2 * (unit % 8 != 0)
                whole = tuple(0 if has_size else int(n * aspect**axis) for axis in range(axes))
                has_rest = any(cells % p for extents, _, _ in shapes for cells, p in zip(whole, extents, strict=True))
                model = Cells(unit, whole, tuple(ghosts), rule, ends)
                cost += has_rest * (HIDDEN_REST_COST if is_even else 1)
                found += [(cost, list(RULES).index(rule), -n, model)] * (not (divides and has_rest))
        if found:
            found.sort(key=lambda option: option[:3])
            # Half the cells with four times the unit is no other model.
            plainest = {model.ghosts: model for cost, _, _, model in reversed(found) if cost == found[0][0]}
            return [plainest.pop(found[0][3].ghosts), *plainest.values()]
    return []
