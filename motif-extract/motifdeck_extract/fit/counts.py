"""How often a loop, a block or a line runs, at any scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from motifdeck_extract.fit.formulas import Law, constant, count_shapes, exact_law
from motifdeck_extract.fit.join import Node
from motifdeck_extract.fit.runs import Run
from motifdeck_extract.fit.series import Tables, cycle_of
from motifdeck_extract.fit.space import Quantity, Space

MOVES = ("messages", "bytes", "collectives")
# A count with more different values than this is a solver's, and follows its data.
MOST_COUNTS = 3


def _threshold(space: Space, has_it: Mapping[Run, bool]) -> str | None:
    """What is true of the grid, or else of the rank count, in just the runs that have something."""
    least = min(run.ranks for run, has in has_it.items() if has)
    for name, limit in [*((axis, limit) for limit in (1, 2) for axis in space.axes), ("ranks", least - 1)]:
        if all((space.at(run.ranks)[name] > limit) == has for run, has in has_it.items()):
            return f"{name}>{limit}"
    return None


def _held(law: Law, most_ranks: int) -> Law:
    text = law.text.replace("ranks", f"min(ranks,{most_ranks})")
    return replace(law, text=text, at=lambda at: law.at({**at, "ranks": min(at["ranks"], most_ranks)}))


def count_text(
    space: Space, tables: Tables, node: Node, indices: Sequence[int], idle: set[Run], steps: bool
) -> tuple[str, str | None]:
    """The count, and a condition on the scale if only some runs have the node. It makes no call in the `idle` runs.

    With `steps`, its largest count is the parameter of that name.
    """
    series = {run: own for run in space.runs if (own := node.counts[run]) and run not in idle}
    model = series[space.reference]
    condition = None
    if not all(any(own) for own in series.values()) and (
        found := _threshold(space, {r: any(own) for r, own in series.items()})
    ):
        condition, series = found, {run: own for run, own in series.items() if any(own)}
    is_whole = all(float(count).is_integer() for own in series.values() for count in set(own))
    cycles = {tuple(cycle_of(own)) for own in series.values()}
    if (
        is_whole
        and len(cycles) == 1
        and not (space.is_single and set(model) <= {space.reference.ranks, space.reference.ranks - 1} and model[0] > 7)
    ):
        distinct = list(dict.fromkeys(model))
        if steps:
            space.params["steps"] = str(round(max(model)))
            texts = ["steps" if count == max(model) else str(round(count)) for count in distinct]
            return tables.choice(texts, [distinct.index(count) for count in model], indices), condition
        return tables.text("count", model, indices), condition
    shapes = count_shapes(space.axes, space.size)

    def add(law: Law, seen: Mapping[Run, float], part: float = 1, whole: bool = False) -> str:
        law = _held(law, space.runs[-1].ranks) if space.holds_counts and not law.is_exact else law
        return space.add(Quantity("count", node, law, seen, MOVES, part), whole)

    if is_whole and all(len(set(own)) == 1 for own in series.values()):
        seen = {run: own[0] for run, own in series.items()}
        follows = shapes[len(space.axes) + 1 if model[0] < space.reference.ranks else 2 * len(space.axes) + 2]
        assumed = dict.fromkeys(("weak", "strong"), follows)
        law = exact_law(shapes, space.points(seen), 1e-9) or space.law(seen, [], shapes, assumed)
        space.assumed.update({} if law.is_exact or law.text.isdigit() else {"iteration_trend": None})
        text = add(law, seen, whole=True)
        if steps and text.isdigit():
            space.params["steps"], text = text, "steps"
        return text, condition
    if is_whole and len({len(own) for own in series.values()}) == 1:
        columns = list(zip(*series.values(), strict=True))
        different = list(dict.fromkeys(columns))
        laws = [
            exact_law(shapes, space.points(dict(zip(series, c, strict=True))), 1e-9)
            for c in different[: MOST_COUNTS + 1]
        ]
        if len(different) <= MOST_COUNTS and all(laws):
            texts = [law.text for law in laws if law]
            return tables.choice(texts, [different.index(column) for column in columns], indices), condition
    # The reference's counts in their order, each times the trend of the mean. A draw rounds them without bias.
    space.assumed["iteration_trend"] = None
    whole_model = [round(count) for count in model] if is_whole else [float(count > 0) for count in model]
    factors = {run: fmean(own) / fmean(whole_model) for run, own in series.items()}
    law = space.law(factors, [])
    # What runs at most once has no trend to follow.
    if max(max(own) for own in series.values()) <= 1:
        law = replace(constant(1), error=law.error, is_exact=False)
    factor = add(law, factors)
    text = tables.text("count", whole_model, indices)
    return text if factor == "1" else f"floor({f'({text})*' * (text != '1')}({factor})+uniform(0,1))", condition
