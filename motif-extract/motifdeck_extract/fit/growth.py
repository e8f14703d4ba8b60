"""How an irregular exchange grows with the rank count.

A few runs of a mesh that was cut at will follow no formula, and a power fitted to them runs away. But its parts still
fill space as boxes do: neighbours level off as the surroundings fill up. So each number takes the curve of the box that
follows the runs best, through the largest run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from motifdeck_extract.fit.formulas import Law, number_text
from motifdeck_extract.fit.runs import Run
from motifdeck_extract.fit.space import Space


class Curve(NamedTuple):
    name: str
    text: str
    at: Callable[[float], float]


# The mean number of a rank's neighbours, on an even grid with open edges.
NEIGHBORS = [
    Curve("sides", "4-4/ranks^(1/2)", lambda n: 4 - 4 / n ** (1 / 2)),
    Curve("faces", "6-6/ranks^(1/3)", lambda n: 6 - 6 / n ** (1 / 3)),
    Curve("touching", "(3-2/ranks^(1/3))^3-1", lambda n: (3 - 2 / n ** (1 / 3)) ** 3 - 1),
    Curve("others", "ranks-1", lambda n: n - 1),
    Curve("nearby", "min(ranks,max(5-6/ranks^(1/3),2)^3)-1", lambda n: min(n, max(5 - 6 / n ** (1 / 3), 2) ** 3) - 1),
]
# A rank's share of the cuts through a problem of fixed size.
CUTS = [
    Curve("cuts", "(ranks^(1/3)-1)/ranks", lambda n: (n ** (1 / 3) - 1) / n),
    Curve("flat_cuts", "(ranks^(1/2)-1)/ranks", lambda n: (n ** (1 / 2) - 1) / n),
    Curve("share", "1/ranks", lambda n: 1 / n),
]
LEVEL = Curve("", "1", lambda _: 1)
# A mesh's parts are not quite boxes, so a rank may have this many times a box's neighbours.
SLACK = 1.15


class Growth(NamedTuple):
    law: Law
    factor: str
    """The name of what the largest run's value is multiplied by; empty for 1."""


def of_neighbors(space: Space, seen: Mapping[Run, float]) -> Growth:
    run, degree = list(seen.items())[-1]
    sides, faces, touching, *wider = NEIGHBORS
    curves = [curve for curve in (sides, faces) if degree <= SLACK * curve.at(run.ranks)]
    # The steeper curves would run far off, so all the runs must lie on them.
    shares = [[own / curve.at(max(one.ranks, 2)) for one, own in seen.items()] for curve in wider]
    wider = [curve for curve, own in zip(wider, shares, strict=True) if min(own) >= 1 / SLACK and len(own) > 1]
    return _through_largest(space, seen, [*curves, touching, *wider, LEVEL])


def of_volume(space: Space, seen: Mapping[Run, float]) -> Growth:
    """Of the bytes that a rank sends."""
    curves = [*CUTS, *NEIGHBORS] if space.scaling == "strong" else [NEIGHBORS[1], *NEIGHBORS, *CUTS]
    return _through_largest(space, seen, [*curves, LEVEL])


def _deviation(values: Iterable[float]) -> float:
    """statistics.pstdev works in fractions, and takes ten times as long."""
    own = list(values)
    return math.dist(own, [fmean(own)] * len(own)) / math.sqrt(len(own))


def _through_largest(space: Space, seen: Mapping[Run, float], curves: Sequence[Curve]) -> Growth:
    points = [(run.ranks, value) for run, value in seen.items() if value > 0 and run.ranks > 1]
    ranks, value = points[-1] if points else (2, 0)

    def spread(curve: Curve) -> float:
        # Geometry is the likelier cause, so no growth at all must fit clearly better.
        handicap = 1.5 if curve is LEVEL else 1
        return round(handicap * _deviation([math.log(own / curve.at(n)) for n, own in points] or [0]), 3)

    def through(curve: Curve) -> Callable[[Mapping[str, float]], float]:
        return lambda at: value * curve.at(at["ranks"]) / curve.at(ranks)

    best, *others = sorted(curves, key=spread)
    factor = space.param(best.name, f"({best.text})/{number_text(best.at(ranks))}") if best.name else ""
    misses = [abs(own * best.at(ranks) / best.at(n) / value - 1) for n, own in points[-3:-1] if n != ranks]
    rivals = [through(curve) for curve in others[:2] if spread(curve) <= 1.5 * spread(best)]
    text = "*".join(filter(None, [number_text(value), factor]))
    return Growth(Law(text, through(best), max(misses, default=None), rivals, False), factor)
