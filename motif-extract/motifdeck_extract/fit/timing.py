"""Compute times. Each line has the reference run's, and one law for all of them, in [PACE], follows the scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from motifdeck_deck import Formula, Statement
from motifdeck_extract.fit.formulas import number_text, product, share_shapes
from motifdeck_extract.fit.join import Node, remembered
from motifdeck_extract.fit.runs import Run, coordinates
from motifdeck_extract.fit.space import Quantity, Space
from motifdeck_native.extract import time_text

# Shares of all compute. Smaller times are left out, and the pace makes up for them.
NOTABLE, MAJOR = 0.01, 0.1
# Ranks whose totals are within this share of the mean are in balance.
BALANCED = 0.05
MOST_PLACES = 8
TIME_KEYS = {"gap", "gaps", "before_send", "overlap", "time"}


def as_one(lines: Sequence[Statement]) -> Statement:
    """Lines that differ only in their fixed times, as one that repeats."""
    args = {key: value for line in lines for key, value in line.args.items()}
    for key in args.keys() & TIME_KEYS:
        args[key] = time_text(fmean(Formula.parse(line.args.get(key, "0")).number for line in lines))
    return Statement(lines[0].kind, lines[0].head, args | {"iterations": str(len(lines))})


@remembered
def _total(node: Node, run: Run, field: int | None = None) -> float:
    """Of the mean rank."""
    return (
        sum((sum(u.times_ns) if field is None else u.times_ns[field]) * len(u.activity.ranks) for u in node.uses[run])
        / run.ranks
    )


class Timing:
    def __init__(self, space: Space, root: Node, lines: Sequence[Node]) -> None:
        self._space, self._root = space, root
        reference = space.reference
        self._all_ns = max(float(reference.compute_ns.mean()), 1)
        self._tail_ns = reference.tail_ns if reference.tail_ns >= NOTABLE * self._all_ns else 0
        sizable = sorted(
            (_total(line, reference, field), at, field) for at, line in enumerate(lines) for field in range(4)
        )
        # Many small times may add up to much, so those that are left out are a tenth at most.
        small = np.searchsorted(np.cumsum([total for total, _, _ in sizable]), MAJOR * self._all_ns)
        self._kept = {
            (lines[at], field)
            for n, (total, at, field) in enumerate(sizable)
            if total > 0 and (n >= small or total >= NOTABLE * self._all_ns)
        }

    def keys(self, node: Node, line: Statement | None) -> dict[str, str]:
        """The times of the line that is written for a node. One that is not the node's motif has its `gap` alone."""
        uses = node.uses[self._space.reference]
        activity = uses[0].activity
        is_named = line is not None and line.head == activity.head
        times: dict[str, float] = {}
        for field, (key, count) in enumerate(zip(activity.time_keys, activity.time_uses, strict=True)):
            if (node, field) in self._kept:
                own = key if is_named and key and count else "gap"
                times[own] = times.get(own, 0) + fmean(one.times_ns[field] for one in uses) / (
                    count if own == key else 1
                )
        # The slowest of n ranks is about sqrt(2 ln n) deviations above their mean, in the logarithm.
        slowest = sum(one.slowest_ns for one in uses) / max(sum(sum(one.times_ns) for one in uses), 1)
        reach = math.sqrt(2 * math.log(max(len(activity.ranks), 2)))
        sigma = min(math.log(max(slowest / self._most_pace, 1)) / reach, 1)
        is_noisy = sigma >= 0.02 and _total(node, self._space.reference) >= MAJOR * self._all_ns and len(uses) > 3
        spread = math.sqrt(math.expm1(sigma**2))
        # Every rank that comes to a line spends its gap, but these times are of the ranks that took part.
        args = line.args if line else {}
        if "gap" in times and "among" not in args and "rank" not in args.get("if", ""):
            times["gap"] *= fmean([one.activity.share for one in uses])
        texts = {
            key: f"lognormal({time_text(ns)},{time_text(ns * spread)})" if is_noisy else time_text(ns)
            for key, ns in times.items()
        }
        return texts | ({"gap": f"{texts['gap']}*({args['among']})"} if "gap" in texts and "among" in args else {})

    @property
    def _most_pace(self) -> float:
        return max(float(self._space.reference.compute_ns.max()) / self._all_ns, 1)

    def tail(self) -> str | None:
        return time_text(self._tail_ns) if self._tail_ns else None

    def pace(self) -> str:
        space, reference = self._space, self._space.reference

        def unpaced(run: Run) -> float:
            kept = ((line, _total(line, reference, field)) for line, field in self._kept)
            return self._tail_ns + sum(ns * len(line.uses[run]) / len(line.uses[reference]) for line, ns in kept)

        seen = {run: float(run.compute_ns.mean()) / unpaced(run) for run in space.runs if unpaced(run) > 0}
        if reference not in seen:
            return ""
        shapes = share_shapes(space.axes, space.size)
        shapes += [(product((space.size, power)),) for power in (1, 2, 3) if space.size]
        law = space.law(seen, shapes, (), {"strong": shapes[0]})
        factors = [space.add(Quantity("compute", self._root, law, seen, [])), *self._imbalance()]
        return "*".join(f"({factor})" if "+" in factor else factor for factor in factors if factor != "1")

    def _imbalance(self) -> list[str]:
        """Factors by place along each axis, or else along the ranks. A first rank that stands out is a role."""
        space, run = self._space, self._space.reference
        paces = run.compute_ns / self._all_ns
        factors = []
        rest = float(paces[1:].mean()) if run.ranks > 2 else 0
        if rest and abs(paces[0] / rest - 1) > 2 * BALANCED + 3 * float(paces[1:].std()):
            factors.append(f"if(rank==0,{number_text(paces[0], 3)},{number_text(rest, 3)})")
            paces = np.array([1, *paces[1:] / rest])
        on_grid = space.axes and run.grid and not run.members
        places = coordinates(np.arange(run.ranks), run.grid if on_grid else (run.ranks,))
        for axis, place in enumerate(places):
            extent = int(place.max()) + 1
            parts = min(extent, MOST_PLACES)
            means = [float(paces[place * parts // extent == part].mean()) for part in range(parts)]
            if max(abs(mean - 1) for mean in means) > BALANCED:
                where = f"{space.place(axis)}*{parts}//{space.axes[axis]}" if on_grid else f"rank*{parts}//ranks"
                factors.append(f"pick({where},{','.join(number_text(mean, 3) for mean in means)})")
                paces = paces / np.maximum(np.array(means)[place * parts // extent], 1e-9)
        # What has no place, as in a load that follows the data, is kept by quantile, on ranks picked at random.
        quantiles = [float(part.mean()) for part in np.array_split(np.sort(paces), min(run.ranks, MOST_PLACES))]
        if quantiles[-1] > 1 + 2 * BALANCED:
            factors.append(
                f"pick(permute(rank,ranks,0)*{len(quantiles)}//ranks,{','.join(number_text(q, 2) for q in quantiles)})"
            )
        return factors
