"""Fits the sizes of a motif's line: to a formula of the grid, or to whole cells."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from motifdeck_extract.fit.activities import Integers, Occurrence, Reals
from motifdeck_extract.fit.cells import Cells, Sample, fit_cells
from motifdeck_extract.fit.formulas import Law, Values, face_shapes, other_shapes, product, share_shapes
from motifdeck_extract.fit.join import Node
from motifdeck_extract.fit.runs import Motif, Run, coordinates
from motifdeck_extract.fit.space import Quantity, Space

Uses = Mapping[Run, Sequence[Occurrence]]
Item = tuple[str, int]


def _mean_sizes(uses: Sequence[Occurrence]) -> tuple[Occurrence, Integers, Reals]:
    """A use of the commonest activity, that activity's rows in order, and each one's mean size."""
    activity = Counter(one.activity for one in uses).most_common(1)[0][0]
    alike = [one for one in uses if len(one.sizes) == len(activity.rows)]
    # Activities of one motif may list a rank's messages in different orders.
    means = np.mean([one.sizes[np.lexsort(one.activity.rows.T[::-1])] for one in alike], axis=0)
    return (
        next(one for one in alike if one.activity is activity),
        activity.rows[np.lexsort(activity.rows.T[::-1])],
        means,
    )


def _sorted_like(rows: Integers, sizes: Reals, weights: Reals) -> Reals:
    """Where one rank is several neighbours, a message's direction is a guess: its largest goes where the reference's
    does. `weights` has the reference's size for each item."""
    magnitudes = np.round(np.log2(weights[rows[:, 2]] + 1) / 2)
    moved = np.empty_like(sizes)
    moved[np.lexsort((sizes, magnitudes, rows[:, 1], rows[:, 0]))] = sizes[np.lexsort((sizes, rows[:, 1], rows[:, 0]))]
    return moved


class Sizer:
    """Fits each size of one motif line."""

    def __init__(self, space: Space, node: Node, motif: Motif, number: int, names: list[str], has_levels: bool) -> None:
        self._space, self._node, self._motif, self._number, self._names = space, node, motif, number, names
        self._has_levels = has_levels
        self.models: list[Cells] = []

    def texts(self, uses: Uses, share: float) -> dict[Item, str]:
        sent: dict[Item, dict[Run, tuple[Occurrence, Reals, Reals]]] = {}
        model = uses[self._space.reference][0].activity
        known = {model.items[at] for at in model.rows[:, 2]}
        _, model_rows, model_means = _mean_sizes(uses[self._space.reference])
        weights = np.bincount(model_rows[:, 2], model_means, 256) / np.maximum(
            np.bincount(model_rows[:, 2], None, 256), 1
        )
        for run, own in uses.items():
            use, rows, means = _mean_sizes(own)
            activity = use.activity
            if run is not self._space.reference and self._motif.place == "grid":
                means = _sorted_like(rows, means, weights)
            for at in np.unique(rows[:, 2]):
                item = ("bytes", 0) if self._motif.head == "butterfly" and len(set(means)) == 1 else activity.items[at]
                # On two ranks, forward and back are one direction.
                item = min(known) if len(known) == 1 and self._motif.head != "butterfly" else item
                sent.setdefault(item, {})[run] = use, rows[rows[:, 2] == at, 0], means[rows[:, 2] == at]
        totals = {run: sum(float(own[run][2].sum()) for own in sent.values() if run in own) or 1 for run in uses}
        return {
            item: self._text(item, own, share * max(float(own[run][2].sum()) / totals[run] for run in own))
            for item, own in sent.items()
        }

    def _spanned(self, item: Item) -> list[int]:
        """The axes that a halo's or a sweep's message does not cross."""
        axes = range(len(self._names))
        crossings = [crossed for count in axes for crossed in itertools.combinations(axes, count + 1)]
        return [axis for axis in axes if axis not in crossings[item[1]]]

    def _text(self, item: Item, sent: Mapping[Run, tuple[Occurrence, Reals, Reals]], part: float) -> str:
        space, head = self._space, self._motif.head
        seen = {run: float(sizes.mean()) for run, (_, _, sizes) in sent.items()}
        is_even = all(np.ptp(sizes) == 0 for _, _, sizes in sent.values())
        on_grid = (
            self._motif.place in ("grid", "strided") and head != "transpose" and item[0] in ("bytes", "back_bytes")
        )
        shares = share_shapes(space.axes, space.size)
        if on_grid:
            expected = face_shapes([self._names[axis] for axis in self._spanned(item)], space.size) + shares
            expected += [
                shape for name in space.axes for shape in share_shapes(space.axes, space.size, (f"({name}-1)", 1))[:1]
            ]
            assumed = {"strong": expected[0]}
        else:
            line = self._line_factors()
            expected = [*share_shapes(space.axes, space.size, *line), *([(product(*line),)] if line else []), *shares]
            assumed = (
                {"strong": expected[0], "weak": (product(*line),)}
                if head != "butterfly" and max(seen.values()) > 64
                else {}
            )
        law = space.law(seen, expected, other_shapes(space.axes, space.size), assumed)
        is_settled = is_even and law.is_exact and not law.rivals and not self._has_levels
        if on_grid and not is_settled and len(seen) > 1:
            law = self._in_cells(item, sent) or law
        if not is_even and not self.models:
            space.assumed["mean_sizes"] = None
        return space.add(Quantity(f"{head} {item[0]}", self._node, law, seen, ["bytes"], part))

    def _line_factors(self) -> list[tuple[str, float]]:
        """One over the ranks among which a transpose or a butterfly divides its data."""
        motif = self._motif
        if motif.head == "transpose" and motif.place == "grid":
            names = [self._names[int(axis)] for axis in motif.args["along"].split(",")]
        elif motif.head in ("transpose", "butterfly"):
            names = self._names[1].split("*") if self._names else ["ranks"]
        else:
            names = []
        return [(name, -1) for name in names if name in (*self._space.axes, "ranks")]

    def _in_cells(self, item: Item, sent: Mapping[Run, tuple[Occurrence, Reals, Reals]]) -> Law | None:
        if not all((sizes == sizes.round()).all() for _, _, sizes in sent.values()):
            return None
        # A code may size all its messages by its largest block, whichever way they go.
        for axes in filter(None, (self._spanned(item), list(range(len(self._names))))):
            samples: set[Sample] = set()
            for run, (one, senders, sizes) in sent.items():
                extents, members, _ = one.activity.shapes[self._number]
                places = np.argsort(members)[np.searchsorted(np.sort(members), senders)] if members else senders
                cells = coordinates(places.astype(np.int64), extents)[axes]
                for *at, size in np.unique(np.vstack([cells, sizes.astype(np.int64)]), axis=1).T.tolist():
                    spans = tuple((extents[axis], place) for axis, place in zip(axes, at, strict=True))
                    samples.add((spans, round(run.size or 0), size))
            if models := fit_cells(tuple(sorted(samples)), self._has_levels):
                return self._law_of(models, axes)
        return None

    def _law_of(self, models: Sequence[Cells], axes: Sequence[int]) -> Law:
        space, model = self._space, models[0]
        self.models.append(model)
        names = [self._names[axis] for axis in axes]
        uses_place = model.rule in ("first", "last", "spread") or any(model.ends)
        places = [space.place(axis) if uses_place else "" for axis in axes]
        factors = [str(model.unit)]
        for name, (text, ghosts) in zip(names, model.lengths(names, places, space.size), strict=True):
            length = space.param(f"n{name[1]}", f"max({text},1)")
            factors.append(f"({length}+{ghosts})" if ghosts > 0 else f"max({length}{ghosts},0)" if ghosts else length)

        def mean_of(own: Cells) -> Callable[[Values], float]:
            return lambda at: own.mean([at[name] for name in names], at.get(space.size or "", 0))

        return Law("*".join(factors), mean_of(model), rivals=list(map(mean_of, models[1:])))
