"""Writes an exchange for any scale: as its motif if the runs have it, or else as a random graph like theirs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import numpy as np

from motifdeck_deck import Kind, Statement
from motifdeck_extract.fit import growth
from motifdeck_extract.fit.activities import Integers, Occurrence
from motifdeck_extract.fit.formulas import Law, Values, number_text, other_shapes, product
from motifdeck_extract.fit.join import Node, remembered
from motifdeck_extract.fit.lines import MOST_VARIANTS, gather_line, line_grid, mean_size, role_size, used
from motifdeck_extract.fit.runs import Motif, Run
from motifdeck_extract.fit.series import Tables
from motifdeck_extract.fit.sizes import Item, Sizer, Uses
from motifdeck_extract.fit.space import Quantity, Space

# With fewer cells than this along a side, a level is taken to lose ranks, in a code that was seen to.
COARSE_CELLS = 16
# What rounding to whole pairs may cost a line, of the 5% that a deck may be off.
WHOLE_PAIRS_MISS = 0.04


@remembered
def motif_number(node: Node, reference: Run) -> int | None:
    """The motif that is the line's in the reference, and in most of the uses of another run that has the line."""
    numbers = {number for one in node.uses[reference] for number in one.activity.shapes or [None]}
    number = numbers.pop() if len(numbers) == 1 else None
    # Codes take short cuts on an axis of two ranks, so such a run cannot speak against one with three on each.
    is_wide = min(reference.grid, default=0) > 2
    others = [
        own
        for run, own in used(node).items()
        if run is not reference and not (is_wide and min(run.grid, default=3) < 3)
    ]
    agree = sum(fmean(number in one.activity.shapes for one in own) > 0.5 for own in others)
    return number if 2 * agree >= len(others) else None


class ExchangeWriter:
    def __init__(self, space: Space, tables: Tables, motifs: Sequence[Motif], lines: Sequence[Node]) -> None:
        self._space, self._tables, self._motifs = space, tables, motifs
        self._strided = next((motif for motif in motifs if motif.place == "strided"), None)
        self._irregular = [line for line in lines if motif_number(line, space.reference) is None]
        self._pool: dict[str, str] | None = None

    def lines(self, node: Node, indices: Sequence[int]) -> list[Statement]:
        """One line, or one for each set of sizes, of which one runs each time."""
        number = motif_number(node, self._space.reference)
        return (self._named(node, number, indices) if number is not None else []) or self._graphs(node, indices)

    def _graphs(self, node: Node, indices: Sequence[int]) -> list[Statement]:
        """A line that goes through a few unlike graphs, as a solver's levels do, draws one for each."""
        line, model = self._random(node), [one.activity for one in node.uses[self._space.reference]]
        if line.head != "unstructured":
            return [line]
        # A drawn graph has whole pairs, so one message or three become twice as many, every other time.
        if round(fmean(len(one.rows) for one in model)) in (1, 3) and len(model) > 1 and "messages" not in line.args:
            line.args["neighbors"] = f"2*({line.args['neighbors']})"
            line.args["if"] = self._tables.text("when", [at % 2 == 0 for at in range(len(model))], indices)
            return [line]
        graphs = list(dict.fromkeys(model))
        most_pairs = max(len(_pairs([one.rows])) for one in graphs)
        if len(graphs) > MOST_VARIANTS or len(_pairs([one.rows for one in graphs])) <= 1.5 * most_pairs:
            return [line]
        lines = []
        for number, graph in enumerate(graphs):
            seed = int(line.args.get("seed", 0)) + number * len(self._irregular)
            when = self._tables.text("when", [one is graph for one in model], indices)
            lines.append(Statement(line.kind, line.head, line.args | {"seed": str(seed), "if": when}))
        return lines

    def _named(self, node: Node, number: int, indices: Sequence[int]) -> list[Statement]:
        space, motif = self._space, self._motifs[number]
        uses = {
            run: kept for run, own in used(node).items() if (kept := [u for u in own if number in u.activity.shapes])
        }
        shapes = {run: own[0].activity.shapes[number] for run, own in uses.items()}
        names: list[str] = []
        for axis in range(len(motif.shape.extents)):
            law = space.in_axes({run: shape.extents[axis] for run, shape in shapes.items()}, "".join(names[-1:]))
            names.append(law.text if law else "")
        if motif.head == "transpose" and motif.place == "own":
            line = space.line(*({run: shape.extents[axis] for run, shape in shapes.items()} for axis in (0, 1)))
            names[:2] = [law.text for law in line] if line else names[:2]
        keys: dict[str, str] = {}
        fits = ""
        args = motif.args | ({"self": "yes"} if any(shape.with_self for shape in shapes.values()) else {})
        if motif.place in ("grid", "strided"):
            names = list(space.axes)
            keys["grid"] = ",".join(names)
            space.assumed.update({"renumbered": None} if motif.place == "grid" and motif.shape.members else {})
        elif motif.shape.members:
            size = role_size(space, {run: len(shape.members) for run, shape in shapes.items()})
            count = space.param("role", size.text if size.at(space.at(1)) >= 1 else f"max({size.text},1)")
            keys = {
                "grid": f"grid({count},{len(names)})",
                "among": f"rank<{count}" if motif.shape.members[0] == 0 else f"rank>=ranks-{count}",
            }
            names = []
        elif "" in names or (motif.head == "mirror" and not set(names[1:]) <= set(space.axes)):
            return []
        elif motif.head == "butterfly":
            keys = {"width": names[1]} | ({"stride": names[0]} if names[0] != "1" else {})
        elif motif.head == "transpose" and names:
            keys["grid"], args["along"] = line_grid(space, *names[:2]), "0" if names[0] == "1" else "1"
        elif motif.head == "mirror":
            square = "*".join(names[1:])
            keys["grid"] = ",".join([f"ranks/({square})"] * (names[0] != "1") + names[1:])
            # Some codes transpose only where their ranks make a square.
            sides = [(at["ranks"], at[names[1]] * at[names[2]]) for at in (space.at(run.ranks) for run in space.runs)]
            if any(ranks != both if names[0] == "1" else ranks % both for ranks, both in sides):
                fits = f"ranks=={square}" if names[0] == "1" else f"ranks%({square})==0"
        elif names:
            keys["grid"] = ",".join(names)
        sizer = Sizer(space, node, motif, number, names, self._strided is not None)
        sizes = self._sizes(sizer, uses, indices)
        cells = {model.cells[0] for model in sizer.models if len(set(model.cells)) == 1}
        if motif.place == "strided":
            narrowed = [
                own
                for run, shape in shapes.items()
                for own, all_ in zip(shape.extents, run.grid, strict=True)
                if own < all_
            ]
            cells = {max(narrowed)}
        if self._strided and motif.place != "own" and len(cells) == 1 and 0 < min(cells) <= COARSE_CELLS:
            # The ranks that hold a cell: one in each block along an axis that has more ranks than cells.
            side, last = cells.pop(), self._strided.last[0]
            places = [f"({space.place(axis)}+1)" if last else space.place(axis) for axis in range(len(names))]
            holds = "&&".join(f"{place}*{side}%{name}<{side}" for place, name in zip(places, names, strict=True))
            keys = {
                "grid": space.param("level", ",".join(f"min({name},{side})" for name in names)),
                "among": space.param("holds", holds),
            }
        for own in sizes if fits else ():
            own["if"] = f"{fits}&&({own['if']})" if "if" in own else fits
        return [Statement(Kind.MOTIF, motif.head, keys | args | own) for own in sizes]

    def _sizes(self, sizer: Sizer, uses: Uses, indices: Sequence[int]) -> list[dict[str, str]]:
        """A line may have several sets of sizes, as the levels of a solver do. Runs pair theirs by place or by size."""
        model = uses[self._space.reference]
        which = {run: _variants(own) for run, own in uses.items()}
        order = which[self._space.reference]
        count = max(order) + 1
        if all(len(own) == len(model) for own in uses.values()):
            which = dict.fromkeys(uses, order)
        if count > MOST_VARIANTS or any(max(own) + 1 != count for own in which.values()):
            self._space.assumed["mean_sizes"] = None
            which, count = {run: [0] * len(own) for run, own in uses.items()}, 1
            order = which[self._space.reference]
        groups = [
            {run: [u for u, at in zip(own, which[run], strict=True) if at == v] for run, own in uses.items()}
            for v in range(count)
        ]
        texts = [sizer.texts(group, order.count(v) / len(model)) for v, group in enumerate(groups)]
        if self._tables.follows_index(order, indices):
            items = {item for one in texts for item in one}
            return [
                _size_keys(
                    {item: self._tables.choice([one.get(item, "0") for one in texts], order, indices) for item in items}
                )
            ]
        return [
            _size_keys(one) | {"if": self._tables.text("when", [at == v for at in order], indices)}
            for v, one in enumerate(texts)
        ]

    def _random(self, node: Node) -> Statement:
        space, uses = self._space, used(node)
        last = list(uses)[-1]
        rows = [one.activity.rows for own in uses.values() for one in own]
        reaches_all = all(len(own[0].sizes) >= run.ranks - 1 for run, own in uses.items())
        for end in (1, 0):
            if reaches_all and all((part[:, end] == 0).all() for part in rows):
                return gather_line(space, node, end == 0, other_shapes(space.axes, space.size))
        sizes = {run: mean_size(own) for run, own in uses.items()}
        space.assumed["random_neighbors"] = None
        messages = {
            run: sum(one.messages for one in own) / sum(one.repeats for one in own) / run.ranks
            for run, own in uses.items()
        }
        peers = fmean(len(_pairs([activity.rows])) for activity in {one.activity for one in uses[last]}) / last.ranks
        fewest = max(math.ceil(count / max(run.ranks - 1, 1) - 1e-9) for run, count in messages.items())
        each = _in_whole_pairs(max(round(messages[last] / peers), fewest, 1), messages)
        degrees = {run: count / each for run, count in messages.items()}
        degree = growth.of_neighbors(space, degrees)
        volume = growth.of_volume(space, {run: sizes[run] * messages[run] for run in uses})
        text = number_text(sizes[last])
        if volume.factor != degree.factor:
            text += f"*{volume.factor}" * bool(volume.factor) + f"/{degree.factor}" * bool(degree.factor)

        def size_by(sent: Callable[[Values], float]) -> Callable[[Values], float]:
            return lambda at: sent(at) / max(each * degree.law.at(at), 1e-9)

        law = Law(text, size_by(volume.law.at), volume.law.error, list(map(size_by, volume.law.rivals)), False)
        keys = {"neighbors": space.add(Quantity("neighbors", node, degree.law, degrees, ["messages"]))}
        keys["bytes"] = space.add(Quantity("irregular bytes", node, law, sizes, ["bytes"]))
        keys |= self._shared_pool() | ({"messages": str(each)} if each > 1 else {})
        keys |= {"seed": str(self._irregular.index(node))} if "pool" in keys and node in self._irregular[1:] else {}
        calls = uses[last][0].activity.args.get("calls", "")
        # Only a style that posts before it blocks can serve any graph.
        posts_first = calls.startswith(("irecv,", "isend,")) and ",wait," not in calls
        return Statement(Kind.MOTIF, "unstructured", keys | ({"calls": calls} if posts_first else {}))

    def _shared_pool(self) -> dict[str, str]:
        """How far apart neighbours are, and how many a rank has over all the irregular lines."""
        if self._pool is None:
            space = self._space
            reaches, degrees, fewest = {}, {}, 0.0
            for run in space.runs:
                if rows := [p.rows for p in {one.activity for line in self._irregular for one in line.uses[run]}]:
                    pairs = _pairs(rows)
                    apart = np.abs(pairs[:, 0] - pairs[:, 1])
                    # Twice the mean distance round the circle of ranks is the range of an even spread.
                    reaches[run] = max(2 * float(np.minimum(apart, run.ranks - apart).mean()), 1)
                    degrees[run], fewest = len(pairs) / run.ranks, min(map(len, rows)) / run.ranks
            assumed = dict.fromkeys(("weak", "strong"), (product(("ranks", 2 / 3)),))
            self._pool = {
                "reach": space.param("reach", space.law(reaches, [], (), assumed).text if reaches else "ranks")
            }
            if degrees and list(degrees.values())[-1] > 1.05 * fewest:
                self._pool["pool"] = space.param("pool", growth.of_neighbors(space, degrees).law.text)
        return self._pool


def _in_whole_pairs(each: int, messages: Mapping[Run, float]) -> int:
    """Messages to each neighbour. A small run has few pairs, so a nearby number may be needed to give its total."""

    def miss(option: int) -> float:
        drawn = {
            run: 2 * math.floor(min(own / option, run.ranks - 1) * run.ranks / 2 + 0.5) * option / run.ranks
            for run, own in messages.items()
        }
        return max(abs(drawn[run] / own - 1) for run, own in messages.items())

    options = sorted(range(each - each // 2, each + min(each, 64) + 1), key=lambda option: abs(option - each))[:128]
    return next((option for option in options if miss(option) <= WHOLE_PAIRS_MISS), each)


def _pairs(rows: Sequence[Integers]) -> Integers:
    """The different pairs of sender and receiver, but for a rank and itself."""
    every = np.concatenate(rows)
    every = every[every[:, 0] != every[:, 1]] if (every[:, 0] != every[:, 1]).any() else every
    return np.stack(np.divmod(np.unique(every[:, 0] << 32 | every[:, 1]), 2**32), axis=1)


def _variants(uses: Sequence[Occurrence]) -> list[int]:
    """Each use's set of sizes, numbered from the smallest."""
    totals = {id(one.sizes): one.sizes for one in uses}
    keys = {at: (float(sizes.sum()), np.sort(sizes).tobytes()) for at, sizes in totals.items()}
    numbers = {key: number for number, key in enumerate(sorted(set(keys.values())))}
    which = [numbers[keys[id(one.sizes)]] for one in uses]
    # Sizes that are alike and do not come back are one set that drifts.
    stays = len(list(itertools.groupby(which))) == len(numbers) > 2
    return [0] * len(uses) if stays and max(numbers)[0] < 2 * min(numbers)[0] else which


def _size_keys(texts: Mapping[Item, str]) -> dict[str, str]:
    lists: dict[str, dict[int, str]] = {"bytes": {}}
    for (key, place), text in sorted(texts.items()):
        lists.setdefault(key, {})[place] = text
    back = lists.pop("back_bytes", {})
    lists["bytes"] = back | lists["bytes"]
    lists |= {"back_bytes": lists["bytes"] | back} if lists["bytes"] | back != lists["bytes"] else {}
    return {
        key: ",".join(items.get(place, "0") for place in range(max(items) + 1))
        if len(set(items.values())) > 1
        else items[max(items)]
        for key, items in lists.items()
    }
