"""Finds the simplest formula for one number, from its values in a few runs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

Values = Mapping[str, float]
"""A run's `ranks`, its grids' extents and its problem size, by their names in the deck."""

EXACT = 0.002
LOOSE = 0.1
LOG = "log2(ranks)"
FRACTIONS = {1 / 3: "(1/3)", 1 / 2: "(1/2)", 2 / 3: "(2/3)"}

Product = tuple[tuple[str, float], ...]
"""Names and their powers."""
Term = tuple[Product, ...]
"""A sum of products that share one coefficient."""
CONSTANT: Term = ((),)


def product(*powers: tuple[str | None, float]) -> Term:
    return (tuple((name, power) for name, power in powers if name and power),)


def _value(term: Term, values: Values) -> float:
    known = {**values, LOG: math.log2(values["ranks"])}
    return sum(math.prod(known[name] ** power for name, power in factors) for factors in term)


def _product_text(coefficient: str, factors: Product) -> str:
    def joined(sign: int) -> list[str]:
        powers = [(name, sign * power) for name, power in factors if sign * power > 0]
        return [name if power == 1 else f"{name}^{FRACTIONS.get(power) or f'{power:g}'}" for name, power in powers]

    above, below = joined(1), joined(-1)
    top = "*".join(above if coefficient == "1" and above else [coefficient, *above])
    return top + ("" if not below else f"/{below[0]}" if len(below) == 1 else f"/({'*'.join(below)})")


def number_text(number: float, digits: int, is_time: bool) -> str:
    unit, name = next(((u, n) for u, n in ((1e9, "s"), (1e6, "ms"), (1e3, "us")) if is_time and number >= u), (1, ""))
    if not is_time and abs(number - round(number)) <= 1e-9 * abs(number):
        return str(round(number))
    return np.format_float_positional(number / unit, digits, fractional=False, trim="-") + name


@dataclass(frozen=True)
class Shape:
    terms: tuple[Term, ...]
    expected: bool = False
    """Whether the geometry of the line suggests it. Noisy values seldom earn any other."""


@dataclass
class Formula:
    shape: Shape
    points: Sequence[tuple[Values, float]]
    rivals: list[Formula] = field(default_factory=list)
    """Others that fit the runs as well."""

    @cached_property
    def _system(self) -> tuple[np.ndarray, np.ndarray]:
        """Scaled so that errors are relative."""
        wanted = np.array([value for _, value in self.points])
        scale = np.maximum(wanted, 0.05 * wanted.mean() or 1)
        terms = np.array([[_value(term, values) for term in self.shape.terms] for values, _ in self.points])
        return terms / scale[:, None], wanted / scale

    def _solve(self, left_out: int | None = None) -> np.ndarray | None:
        terms, wanted = (np.delete(part, [] if left_out is None else [left_out], 0) for part in self._system)
        norms = np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
        solution, _, rank, _ = np.linalg.lstsq(terms / norms, wanted, rcond=1e-9)
        return solution / norms if rank == len(self.shape.terms) else None

    @cached_property
    def coefficients(self) -> list[float] | None:
        """None unless the runs decide them, and none is negative but in an exact count such as ranks-1."""
        solution = self._solve()
        terms, wanted = self._system
        if solution is None or solution[0] < 0 or (len(solution) > 1 and np.abs(terms * solution).max(0).min() < 1e-9):
            return None
        grows = all(power > 0 for _, power in self.shape.terms[0][0])
        if (solution < 0).any() and not (grows and np.allclose(terms @ solution, wanted, rtol=1e-9)):
            return None
        return list(map(float, solution))

    @cached_property
    def error(self) -> float:
        terms, wanted = self._system
        return float(np.abs(terms @ np.array(self.coefficients) - wanted).max())

    @cached_property
    def left_out_error(self) -> float | None:
        """The worst error on a run that is left out of the fit; None if the others are too few."""
        terms, wanted = self._system
        solutions = [(run, self._solve(run)) for run in range(len(wanted))]
        errors = [abs(float(terms[run] @ found - wanted[run])) for run, found in solutions if found is not None]
        return max(errors) if len(errors) == len(wanted) else None

    @property
    def is_exact(self) -> bool:
        return self.error <= EXACT and (self.left_out_error is not None or len(self.points) == 1)

    @property
    def is_constant(self) -> bool:
        return self.shape.terms == (CONSTANT,)

    def at(self, values: Values) -> float:
        pairs = zip(self.coefficients or [], self.shape.terms, strict=True)
        return sum(coefficient * _value(term, values) for coefficient, term in pairs)

    def text(self, is_time: bool = False) -> str:
        parts = []
        for coefficient, term in zip(self.coefficients or [], self.shape.terms, strict=True):
            number = number_text(coefficient, 3 if is_time else 9 if self.error < 1e-9 else 4, is_time)
            if len(term) > 1:
                parts.append(f"{number}*({'+'.join(_product_text('1', factors) for factors in term)})")
            elif term == CONSTANT and not is_time:
                parts.append(str(round(coefficient)))
            else:
                parts.append(_product_text(number, term[0]))
        return "+".join(parts).replace("+-", "-")


def best_formula(shapes: Sequence[Shape], points: Sequence[tuple[Values, float]]) -> Formula:
    """The first shape that fits exactly, or else the one that best predicts the runs left out of it."""
    formulas = [Formula(shape, points) for shape in dict.fromkeys(shapes) if len(shape.terms) < max(len(points), 2)]
    formulas = [formula for formula in formulas if formula.coefficients is not None]
    if exact := [formula for formula in formulas if formula.is_exact]:
        best, *others = exact
        best.rivals = [rival for rival in others if _plausibility(rival.shape) >= _plausibility(best.shape)]
        return best

    def doubt(formula: Formula) -> float:
        error = 1 if formula.left_out_error is None else formula.left_out_error
        # Among many unexpected shapes, one fits a few noisy values by chance.
        chance = 0 if formula.shape.expected else math.inf if error > LOOSE else 3 * error + 0.1
        return error + chance + 0.005 * len(formula.shape.terms)

    return min((formula for formula in formulas if formula.shape.expected or _is_gentle(formula.shape)), key=doubt)


def _plausibility(shape: Shape) -> tuple[bool, int]:
    return shape.expected, -len(shape.terms)


def _is_gentle(shape: Shape) -> bool:
    """Whether it grows or shrinks no faster than the ranks, and so cannot go far wrong at a larger scale."""
    return sum(abs(power) for name, power in shape.terms[0][0] if name == "ranks" or power < 0) <= 1


def face_shapes(along: Sequence[str], size: str | None) -> list[Shape]:
    """A face that spans these axes of a rank's block; then with its edges, and with their corners."""

    def cells(axes: Sequence[str]) -> Term:
        return product((size, len(axes)), *((axis, -1) for axis in axes))

    face = cells(along)
    edges = [cells(rest) for rest in itertools.combinations(along, len(along) - 1)] if along else []
    all_edges = tuple(itertools.chain(*edges))
    shapes = [(face,), *((face, edge) for edge in [all_edges, *edges] if edge), (face, all_edges, CONSTANT)]
    return [Shape(terms, expected=True) for terms in shapes if all(terms) and len(set(terms)) == len(terms)]


def share_shapes(axes: Sequence[str], size: str | None, *more: tuple[str, float]) -> list[Shape]:
    """A share of the whole problem, with and without a fixed part."""
    dimensions = dict.fromkeys([max(len(axes), 1), 3, 2, 1]) if size else [0]
    shares = [product((size, power), ("ranks", -1), *more) for power in dimensions]
    return [Shape(terms, expected=True) for share in shares for terms in ((share,), (share, CONSTANT))]


def other_shapes(axes: Sequence[str], size: str | None) -> list[Shape]:
    """Everything else, simplest first."""

    def scalings() -> Iterator[tuple[tuple[str, float], ...]]:
        yield from ((("ranks", power),) for power in (0, -1, 1, -2, 2))
        for powers in sorted(itertools.product((0, 1, 2), repeat=len(axes[:4])), key=sum):
            yield tuple((axis, -power) for axis, power in zip(axes, powers, strict=False))
        yield from (((axis, 1),) for axis in axes)
        yield from ((("ranks", sign * power),) for power in FRACTIONS for sign in (-1, 1))
        yield ((LOG, 1),)

    def size_powers(scaling: tuple[tuple[str, float], ...]) -> Sequence[int]:
        # Where all runs have one size, the first wins: a length for each axis that is divided.
        divided = min(round(-sum(min(power, 0) for _, power in scaling)), 4)
        return list(dict.fromkeys([divided, 0, 1, 2, 3, 4])) if size else [0]

    terms = [product((size, power), *scaling) for scaling in scalings() for power in size_powers(scaling)]
    return [Shape((term,)) for term in terms] + [Shape((term, CONSTANT)) for term in terms if term != CONSTANT]


FIXED = Shape((CONSTANT,), expected=True)
