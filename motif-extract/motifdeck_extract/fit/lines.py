"""Writes one line of the joined tree for any scale: its ranks, its graph and its sizes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from statistics import fmean

import numpy as np

from motifdeck_deck import Kind, Statement
from motifdeck_extract.fit.activities import Activity, Integers, Occurrence
from motifdeck_extract.fit.formulas import (
    Law,
    Shape,
    constant,
    count_shapes,
    exact_law,
    other_shapes,
    product,
    share_shapes,
)
from motifdeck_extract.fit.join import Node, remembered
from motifdeck_extract.fit.runs import Run
from motifdeck_extract.fit.series import Tables
from motifdeck_extract.fit.space import Quantity, Space

# A line with more different sizes than this gets one factor for all of them.
MOST_VARIANTS = 6
ByRun = Mapping[Run, Sequence[Occurrence]]


@remembered
def used(node: Node) -> dict[Run, list[Occurrence]]:
    return {run: uses for run, uses in sorted(node.uses.items(), key=lambda item: item[0].ranks) if uses}


@remembered
def usual(node: Node) -> dict[Run, Activity]:
    """Each run's activity that has the most ranks."""
    return {
        run: max(dict.fromkeys(one.activity for one in own), key=lambda activity: len(activity.ranks))
        for run, own in used(node).items()
    }


@remembered
def _callers(node: Node) -> dict[Run, float]:
    return {run: fmean([len(one.activity.ranks) for one in own]) for run, own in used(node).items()}


def mean_size(uses: Sequence[Occurrence]) -> float:
    return sum(one.total * one.repeats for one in uses) / sum(len(one.sizes) * one.repeats for one in uses)


def role_size(space: Space, seen: Mapping[Run, float]) -> Law:
    """How many ranks have a role: a formula, or else the share that they have in the largest run."""
    shapes = [*count_shapes(space.axes, None), *((product((axis, -1), ("ranks", 1)),) for axis in space.axes)]
    if law := exact_law(shapes, space.points(seen), 1e-9):
        return law
    run, count = list(seen.items())[-1]
    if count in (1, run.ranks - 1):
        return constant(1) if count == 1 else Law("ranks-1", lambda at: at["ranks"] - 1)
    share = Fraction(round(count), run.ranks)
    return Law(f"ranks*{share.numerator}//{share.denominator}", lambda at: math.floor(at["ranks"] * share))


@lru_cache(maxsize=256)
def _patterns(all_ranks: int, packed: bytes) -> list[str | None]:
    """The plain conditions that give just these ranks, simplest first."""
    rank = np.arange(all_ranks)
    tests = {None: rank >= 0, "rank==0": rank == 0, "rank>0": rank > 0, "rank==ranks-1": rank == all_ranks - 1}
    for period in range(2, 9):
        for at in range(period):
            tests[f"rank%{period}=={at}"] = rank % period == at
            tests[f"rank%{period}!={at}"] = rank % period != at
    return [text for text, holds in tests.items() if rank[holds].tobytes() == packed]


def role(space: Space, ranks: Mapping[Run, Integers]) -> str | None:
    """A condition of `rank` that gives these ranks in each run; None for all."""
    patterns = [_patterns(run.ranks, own.tobytes()) for run, own in ranks.items()]
    for text in patterns[0]:
        if all(text in own for own in patterns):
            return text
    last = list(ranks.values())[-1]
    if len(ranks) > 1 and not all(np.array_equal(own, np.arange(own[0], own[-1] + 1)) for own in ranks.values()):
        space.assumed["largest_run"] = None
        return role(space, dict(list(ranks.items())[-1:]))
    count = role_size(space, {run: len(own) for run, own in ranks.items()}).text
    return f"rank<{count}" if last[0] == 0 else f"rank>=ranks-({count})"


def _groups(space: Space, node: Node) -> tuple[dict[str, str], Law]:
    """The keys that give a collective's communicators, and their size."""
    activities = usual(node)
    sizes = {run: int(activity.rows[:, 2].max()) for run, activity in activities.items()}
    condition = role(space, {run: activity.ranks for run, activity in activities.items()})
    size = space.in_axes(sizes)
    callers = _callers(node)
    if (
        any(len(activities[run].ranks) != count for run, count in callers.items())
        or "rank<" in str(condition)
        or "rank>=" in str(condition)
    ):
        law = role_size(space, callers)
        count = space.add(Quantity("members", node, law, callers, ["collectives", "bytes"]), whole=True)
        condition = f"rank>=ranks-({count})" if "rank>=" in str(condition) else f"rank<{count}"
    if set(sizes.values()) == {1}:
        return {"grid": "1,ranks", "along": "0"} | ({"if": condition} if condition else {}), constant(1)
    if condition:
        return {"among": condition}, size or Law("ranks", lambda at: at["ranks"])
    strides = {run: strides_of(p.rows) for run, p in activities.items() if sizes[run] > 1}
    stride, size = space.line(strides, sizes) or (space.in_axes(strides, size.text if size else ""), size)
    if not size or not stride or size.text == "ranks":
        space.assumed.update({} if size and size.text == "ranks" else {"largest_run": None})
        return {}, Law("ranks", lambda at: at["ranks"])
    return {"grid": line_grid(space, stride.text, size.text), "along": "0" if stride.text == "1" else "1"}, size


def strides_of(rows: Integers) -> int:
    """How far apart the members of rank 0's group are."""
    fellows = rows[rows[:, 1] == rows[0, 1], 0]
    return int(fellows[1] - fellows[0]) if len(fellows) > 1 else 1


def line_grid(space: Space, stride: str, extent: str) -> str:
    """A grid whose lines along one axis have this many ranks, this far apart."""
    taken = [part for part in (stride, extent) if part != "1"]
    names = "*".join(taken).split("*")
    if set(names) <= set(space.axes) and len(set(names)) == len(names):
        rest = [axis for axis in space.axes if axis not in names]
        return ",".join([*taken, *["*".join(rest)] * bool(rest)])
    return ",".join([*taken, f"ranks/({'*'.join(taken)})"])


def collective_line(space: Space, tables: Tables, node: Node, indices: Sequence[int]) -> list[Statement]:
    uses = used(node)
    activity = list(usual(node).values())[-1]
    if activity.head.startswith("neighbor"):
        return []
    if activity.kind == Kind.OP:
        # Collectives name their own groups, so this is here only for what it costs.
        return [Statement(Kind.OP, "comm_dup", {"new": "1"}), Statement(Kind.OP, "comm_free", {"comm": "1"})]
    keys, members = _groups(space, node)
    line = Statement(Kind.MOTIF, activity.head, keys)
    if activity.head != "barrier":
        line.args["bytes"] = _blocks(space, tables, node, uses, members, indices)
    # A size that is scaled may not be whole elements of a type, and is not worth a key.
    line.args |= {
        key: word for key, word in activity.args.items() if key != "type" or "loc" in activity.args.get("op", "")
    }
    return [line]


@remembered
def _block_sizes(node: Node, run: Run, peers: float) -> list[int]:
    return [round(one.carried / len(one.sizes) / peers) for one in node.uses[run]]


def _blocks(space: Space, tables: Tables, node: Node, uses: ByRun, members: Law, indices: Sequence[int]) -> str:
    head = node.uses[next(iter(uses))][0].activity.head
    spreads = head.startswith("alltoall")

    # The line's groups may not be each use's, and the bytes in all must stay.
    series = {run: _block_sizes(node, run, members.at(space.at(run.ranks)) if spreads else 1) for run in uses}
    model = series.get(space.reference) or list(series.values())[-1]
    if all(own == model for own in series.values()) and (
        len(series) > 1 or head in ("bcast", "reduce", "allreduce", "scan", "exscan")
    ):
        return tables.text("bytes", model, indices)
    among = [(name, -1) for name in members.text.split("*") if name in (*space.axes, "ranks")] if spreads else []
    expected = [(product(*among),), *share_shapes(space.axes, space.size, *among), (product(("ranks", 1)),)]
    assumed = (
        {"weak": expected[0], "strong": expected[1]}
        if head.startswith(("all", "gather", "scatter")) and max(model) > 64
        else {}
    )

    def fitted(own: Mapping[Run, float], part: float) -> str:
        law = space.law(own, expected, other_shapes(space.axes, space.size), assumed)
        return space.add(Quantity(f"{head} bytes", node, law, own, ["bytes"], part))

    if len({len(own) for own in series.values()}) == 1:
        columns = list(zip(*series.values(), strict=True))
        distinct = list(dict.fromkeys(columns))
        if len(distinct) <= MOST_VARIANTS:
            total = sum(column[-1] for column in columns) or 1
            texts = [fitted(dict(zip(series, c, strict=True)), c[-1] * columns.count(c) / total) for c in distinct]
            return tables.choice(texts, [distinct.index(column) for column in columns], indices)
    if len(set(model)) == 1 or fmean(model) == 0:
        return fitted({run: fmean(own) for run, own in series.items()}, 1)
    # The largest run's sizes, in proportion.
    factor = fitted({run: fmean(own) / fmean(model) for run, own in series.items()}, 1)
    return f"{tables.text('bytes', model, indices)}*({factor})"


def file_line(space: Space, node: Node, number: int, opens: list[Statement]) -> list[Statement]:
    """One access each time. The lines that must first open a file are added to `opens`."""
    uses = used(node)
    activity = list(usual(node).values())[-1]
    condition = role(space, {run: own.ranks for run, own in usual(node).items()})
    is_visit = activity.kind == Kind.MOTIF
    seen = {run: mean_size(own) * (fmean(one.repeats for one in own) if is_visit else 1) for run, own in uses.items()}
    shapes = [*share_shapes(space.axes, space.size), (product(("ranks", 1)),)]
    assumed = {"weak": shapes[-1]} if condition == "rank==0" else {"strong": shapes[0]}
    law = space.law(seen, shapes, other_shapes(space.axes, space.size), assumed if activity.head == "write" else {})
    size = space.add(Quantity(f"{activity.head} bytes", node, law, seen, []))
    guard = {"if": condition} if condition else {}
    is_shared = "layout" in activity.args and not condition
    api = activity.args["api"] if not condition or activity.args["api"] == "stdio" else "posix"
    words = {"api": api} if api != "posix" else {}
    together = {"collective": "yes"} if activity.args["collective"] == "yes" and is_shared else {}
    if is_visit:
        calls = fmean(one.repeats for one in list(uses.values())[-1])
        transfer = {"transfer": str(max(round(mean_size(list(uses.values())[-1])), 1))} if calls > 1.5 else {}
        layout = {"layout": "shared"} if is_shared else {}
        return [
            Statement(
                Kind.MOTIF,
                activity.head,
                {"file": f"{number}*ranks", "bytes": size} | transfer | words | layout | together | guard,
            )
        ]
    access = {"access": "write", "create": "yes"} if activity.head == "write" else {}
    file = {"file": f"{number}*ranks+rank", "new": str(number)}
    opens.append(Statement(Kind.OP, "open", file | ({"api": api} if api == "stdio" else {}) | access | guard))
    return [Statement(Kind.OP, activity.head, {"handle": str(number), "bytes": size} | guard)]


def summed_up(steps: Sequence[Occurrence], ranks: int) -> list[Statement]:
    """For steps that no line has: one line for their messages, and one for each kind of collective."""
    kinds: dict[str, list[Occurrence]] = defaultdict(list)
    for one in steps:
        if one.messages + one.collectives and not one.activity.head.startswith("neighbor"):
            kinds["unstructured" if one.messages else one.activity.head].append(one)
    lines = []
    for head, uses in kinds.items():
        calls, total = sum(one.messages + one.collectives for one in uses), sum(one.bytes for one in uses)
        keys, each = {}, ranks
        if head == "unstructured":
            turns = max(round(sum(one.repeats for one in uses)), math.ceil(calls / max(ranks * (ranks - 1), 1)), 1)
            pairs = max(round(calls / turns / 2), 1)
            keys, each = {"neighbors": f"{2 * pairs / ranks:.6g}", "reach": "ranks"}, 2 * pairs
        rounds = max(round(calls / each), 1)
        size = round(total / (rounds * each) / (ranks if head.startswith("alltoall") else 1))
        keys |= {} if head == "barrier" else {"bytes": str(size)}
        lines.append(Statement(Kind.MOTIF, head, keys | {"iterations": str(rounds)}))
    return lines


def gather_line(space: Space, node: Node, is_down: bool, others: Sequence[Shape] = ()) -> Statement:
    """Rank 0 and each other rank, in one direction. `others` are shapes for the size that count only if exact."""
    sizes = {run: mean_size(own) for run, own in used(node).items()}
    shapes = share_shapes(space.axes, space.size)
    law = space.law(sizes, shapes, others, {"strong": shapes[0]})
    size = space.add(Quantity("gathered bytes", node, law, sizes, ["bytes"]))
    direction = {"direction": "down"} if is_down else {}
    return Statement(Kind.MOTIF, "tree", {"shape": "flat"} | direction | {"bytes": size})
