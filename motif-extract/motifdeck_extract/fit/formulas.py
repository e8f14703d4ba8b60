"""Finds the simplest formula for one number, from its values in a few runs, and says how far to trust it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

Values = Mapping[str, float]
"""A run's `ranks`, its grid's extents and its problem size, by their names in the deck."""
Points = Sequence[tuple[Values, float]]

# As a share. A coefficient is written with four digits, which alone may be off by a quarter of this.
EXACT = 0.002
FRACTIONS = {1 / 3: "(1/3)", 1 / 2: "(1/2)", 2 / 3: "(2/3)"}
# A trend steeper than the square of the rank count is noise.
STEEPEST = 2

Product = tuple[tuple[str, float], ...]
"""Names and their powers. A name may also be log2(name), or (name-1)."""
Term = tuple[Product, ...]
"""A sum of products that share one coefficient."""
Shape = tuple[Term, ...]
CONSTANT: Term = ((),)
FIXED: Shape = (CONSTANT,)


@dataclass
class Law:
    """A number at any scale."""

    text: str
    at: Callable[[Values], float]
    error: float | None = 0
    """On the runs that it was not fitted to, as a share; None if there were too few to leave one out."""
    rivals: Sequence[Callable[[Values], float]] = ()
    """Others that the runs do not rule out."""
    is_exact: bool = True


def product(*powers: tuple[str | None, float]) -> Term:
    return (tuple((name, power) for name, power in powers if name and power),)


def _factor(name: str, values: Values) -> float:
    if name.startswith("log2("):
        return math.log2(values[name[5:-1]])
    return values[name[1:-3]] - 1 if name.endswith("-1)") else values[name]


def term_at(term: Term, values: Values) -> float:
    return sum(math.prod(_factor(name, values) ** power for name, power in factors) for factors in term)


def product_text(coefficient: str, factors: Product) -> str:
    def joined(sign: int) -> list[str]:
        powers = [(name, sign * power) for name, power in factors if sign * power > 0]
        return [name if power == 1 else f"{name}^{FRACTIONS.get(power) or f'{power:g}'}" for name, power in powers]

    above, below = joined(1), joined(-1)
    top = "*".join(above if coefficient == "1" and above else [coefficient, *above])
    return top + ("" if not below else f"/{below[0]}" if len(below) == 1 else f"/({'*'.join(below)})")


def number_text(number: float, digits: int = 4) -> str:
    if abs(number - round(number)) <= 1e-9 * abs(number) or abs(number) >= 10**digits:
        return str(round(number))
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def constant(number: float) -> Law:
    return Law(number_text(number), lambda _: number)


@dataclass
class LeastSquares:
    shape: Shape
    points: Points

    @cached_property
    def _system(self) -> tuple[np.ndarray, np.ndarray]:
        """Scaled so that errors are relative."""
        wanted = np.array([value for _, value in self.points])
        scale = np.maximum(wanted, 0.05 * sum(value for _, value in self.points) / len(wanted) or 1)
        terms = np.array([[term_at(term, values) for term in self.shape] for values, _ in self.points])
        return terms / scale[:, None], wanted / scale

    def _solve(self, left_out: int | None = None) -> np.ndarray | None:
        terms, wanted = self._system if left_out is None else (np.delete(part, left_out, 0) for part in self._system)
        if len(self.shape) == 1:
            weight = float(terms[:, 0] @ terms[:, 0])
            return wanted @ terms / weight if weight else None
        norms = np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
        solution, _, rank, _ = np.linalg.lstsq(terms / norms, wanted, rcond=1e-9)
        return solution / norms if rank == len(self.shape) else None

    @cached_property
    def coefficients(self) -> list[float] | None:
        """None unless the runs decide them, and none is negative but in an exact count such as ranks-2."""
        solution = self._solve()
        terms, wanted = self._system
        if solution is None or solution[0] < 0 or (len(solution) > 1 and np.abs(terms * solution).max(0).min() < 1e-9):
            return None
        grows = all(power > 0 for _, power in self.shape[0][0])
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

    def at(self, values: Values) -> float:
        return sum(c * term_at(term, values) for c, term in zip(self.coefficients or [], self.shape, strict=True))

    def law(self, rivals: Sequence[LeastSquares] = ()) -> Law:
        parts = []
        for coefficient, term in zip(self.coefficients or [], self.shape, strict=True):
            number = number_text(coefficient, 7 if self.error < 1e-9 else 4)
            products = "+".join(product_text("1", factors) for factors in term)
            parts.append(f"{number}*({products})" if len(term) > 1 else product_text(number, term[0]))
        text = "+".join(parts).replace("+-", "-")
        return Law(text, self.at, self.left_out_error, [rival.at for rival in rivals], self.error <= EXACT)


def _fits(shapes: Sequence[Shape], points: Points) -> Iterator[LeastSquares]:
    yield from _remembered_fits(tuple(shapes), tuple((tuple(at.items()), value) for at, value in points))


@lru_cache(maxsize=4096)
def _remembered_fits(
    shapes: tuple[Shape, ...], points: tuple[tuple[tuple[tuple[str, float], ...], float], ...]
) -> list[LeastSquares]:
    """Each try at a deck asks for most of the same laws again."""
    own = [(dict(at), value) for at, value in points]
    fits = (LeastSquares(shape, own) for shape in dict.fromkeys(shapes) if len(shape) < max(len(points), 2))
    return [fit for fit in fits if fit.coefficients is not None]


def exact_law(shapes: Sequence[Shape], points: Points, tolerance: float = EXACT) -> Law | None:
    """The first shape that fits every run, also one that is left out. Its rivals are the others as simple."""
    if len({value for _, value in points}) == 1 and FIXED in shapes and len(points) > 1:
        return constant(points[0][1])
    exact = [fit for fit in _fits(shapes, points) if fit.error <= tolerance and fit.left_out_error is not None]
    return exact[0].law([fit for fit in exact[1:] if len(fit.shape) <= len(exact[0].shape)]) if exact else None


def _power(points: Points) -> tuple[float, float, float]:
    """The largest run's ranks and value, and the slope of the logarithms."""
    ranks, values = np.array([(at["ranks"], value) for at, value in points if value > 0]).reshape(-1, 2).T
    largest = max(points, key=lambda point: point[0]["ranks"])
    slope = np.polyfit(np.log(ranks), np.log(values), 1)[0] if len(set(ranks)) > 1 else 0
    return largest[0]["ranks"], largest[1], round(float(np.clip(slope, -STEEPEST, STEEPEST)), 2)


def trend(shapes: Sequence[Shape], points: Points) -> Law:
    """For a number that no formula gives exactly: whichever best predicts the runs left out, of these shapes, of a
    power of the rank count that goes through the largest run, and of that run's value."""

    def through(some: Points, grows: bool = True) -> Callable[[Values], float]:
        ranks, value, slope = _power(some)
        return lambda at: value * (at["ranks"] / ranks) ** (slope * grows)

    # Scaling goes up, so the larger runs are the test.
    points = sorted(points, key=lambda point: point[0]["ranks"])
    tests = [([*points[:at], *points[at + 1 :]], *points[at]) for at in range(len(points) // 2, len(points))]

    def error_of(grows: bool) -> float | None:
        pairs = [(through(rest, grows)(at), value) for rest, at, value in tests if len(rest) > grows]
        return max((abs(got - value) / (max(got, value) or 1) for got, value in pairs), default=None)

    error, level_error = error_of(True), error_of(False)
    fits = [fit for fit in _fits(shapes, points) if fit.left_out_error is not None]
    fits.sort(key=lambda fit: (fit.left_out_error or 0) + 0.005 * len(fit.shape))
    # The shapes are those that the geometry suggests, so they win unless the power is clearly better.
    # Two runs cannot test a power, so there it is the level that they must match.
    rival_error = level_error if error is None else error
    good = [fit for fit in fits if (fit.left_out_error or 0) <= 1.5 * (rival_error or 0) + 0.03]
    if good:
        law = good[0].law(good[1:3])
        return Law(law.text, law.at, law.error, [*law.rivals, through(points)], False)
    ranks, value, slope = _power(points)
    # Among a few noisy values there is always some slope, so it must predict much better than none.
    is_level = bool(fits) if error is None else error > 0.7 * (level_error or 0)
    if not slope or not all(own for _, own in points) or is_level:
        return Law(number_text(value), through(points, False), level_error, [through(points)], False)
    return Law(
        f"{number_text(value)}*(ranks/{ranks:g})^{slope:g}", through(points), error, [through(points[-2:])], False
    )


def face_shapes(along: Sequence[str], size: str | None, *more: tuple[str, float]) -> list[Shape]:
    """A face that spans these axes of a rank's block; then with its edges, and with their corners."""

    def cells(axes: Sequence[str]) -> Term:
        return product((size, len(axes)), *((axis, -1) for axis in axes), *more)

    face = cells(along)
    edges = [cells(rest) for rest in itertools.combinations(along, len(along) - 1)] if along else []
    all_edges = tuple(itertools.chain(*edges))
    shapes = [(face,), *((face, edge) for edge in [all_edges, *edges] if edge), (face, all_edges, CONSTANT)]
    return [terms for terms in shapes if all(terms) and len(set(terms)) == len(terms)]


def share_shapes(axes: Sequence[str], size: str | None, *more: tuple[str, float]) -> list[Shape]:
    """A share of the whole problem, with and without a fixed part."""
    dimensions = dict.fromkeys([max(len(axes), 1), 3, 2, 1]) if size else [0]
    shares = [product((size, power), ("ranks", -1), *more) for power in dimensions]
    return [terms for share in shares for terms in ((share,), (share, CONSTANT))]


def count_shapes(axes: Sequence[str], size: str | None) -> list[Shape]:
    """Stages and partners, which grow with the grid."""
    names = [*axes, "ranks"]
    factors = [*(f"({name}-1)" for name in names), *names, *(f"log2({name})" for name in names), *filter(None, [size])]
    terms = [product((factor, 1)) for factor in factors]
    return [FIXED, *((term,) for term in terms), *((term, CONSTANT) for term in terms)]


def other_shapes(axes: Sequence[str], size: str | None) -> list[Shape]:
    """Everything else, simplest first. Among so many, one fits a few values by chance unless the fit is exact."""

    def scalings() -> Iterator[tuple[tuple[str, float], ...]]:
        yield from ((("ranks", power),) for power in (0, -1, 1, -2, 2))
        for powers in sorted(itertools.product((0, 1, 2), repeat=len(axes[:3])), key=sum):
            yield tuple((axis, -power) for axis, power in zip(axes, powers, strict=False))
        yield from (((axis, 1),) for axis in axes)
        yield (("log2(ranks)", 1),)

    def size_powers(scaling: tuple[tuple[str, float], ...]) -> Sequence[int]:
        # Where all runs have one size, the first wins: a length for each axis that is divided.
        divided = min(round(-sum(min(power, 0) for _, power in scaling)), 4)
        return list(dict.fromkeys([divided, 0, 1, 2, 3, 4])) if size else [0]

    terms = [product((size, power), *scaling) for scaling in scalings() for power in size_powers(scaling)]
    return [(term,) for term in terms] + [(term, CONSTANT) for term in terms if term != CONSTANT]
