"""Joins the runs into one tree: the reference run's, with every run's counts and occurrences at each node.

The other runs are not folded. Their steps are parsed against the tree, as a sentence is against a grammar, by the
cheapest path through its lines (Viterbi). A line takes the steps that come from its call sites, or in a log without
sites, those of its kind. Moves that the reference made are free, others cost, and a step that no line takes is a stray.

    tree   a [b c]* d
    run    a b b c e d      the loop runs twice, c is skipped once, and e is a stray
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, TypeVar, cast

from motifdeck_extract.fit.activities import Family, Occurrence, Outline
from motifdeck_extract.fit.runs import Run

# Costs of a path: whole numbers, so that equal paths compare equal.
# A stray costs more than any one detour, so that a step is taken wherever a line will have it.
OTHER_SITE, OTHER_SHAPE, OTHER_SIZES, NEW_MOVE, SKIPPED_LINE, STRAY = 150, 100, 30, 100, 50, 600
BEAM, MOST_PATHS = 1500, 24


@dataclass(eq=False)
class Node:
    """A line, a loop, or a block that may be left out."""

    is_line: bool
    repeats: bool = False
    body: list[Node] = field(default_factory=list)
    around: tuple[Node, ...] = ()
    first: int = 0
    last: int = 0
    """The places of its first and last line."""
    counts: dict[Run, list[float]] = field(default_factory=lambda: defaultdict(list))
    """How often it ran, each time that it was reached."""
    uses: dict[Run, list[Occurrence]] = field(default_factory=lambda: defaultdict(list))
    extras: dict[object, Node] = field(default_factory=dict)
    """The lines in the gap before a line, each reached whenever that runs."""
    answers: dict[Hashable, object] = field(default_factory=dict)
    """See `remembered`."""

    def walk(self) -> Iterator[Node]:
        yield from self.extras.values()
        yield self
        for inner in self.body:
            yield from inner.walk()

    def lines(self) -> list[Node]:
        return [node for node in self.walk() if node.is_line]


Move = tuple[Node, Node | None]
"""A step's line, and the loop that goes round just before it."""
Paths = tuple[tuple[Node | None, int], ...]
"""Where each path has got to, and how much more it has cost than the best."""
Link = tuple[Move | None, int]
"""A path's last move, or None for a stray; and the place of the path that it came from."""
Result = TypeVar("Result")


def remembered(function: Callable[..., Result]) -> Callable[..., Result]:
    """For what a node's uses alone decide, once all runs are joined. Each try at a deck asks for it again."""

    @wraps(function)
    def ask(node: Node, *others: Hashable) -> Result:
        if (key := (function, *others)) not in node.answers:
            node.answers[key] = function(node, *others)
        return cast(Result, node.answers[key])

    return ask


class Joined:
    def __init__(self, reference: Run, is_strict: bool) -> None:
        """If `is_strict`, a motif's line takes no step of another shape from its call sites."""
        self.reference, self.is_strict = reference, is_strict
        self._lines: list[Node] = []
        self._by_number: dict[int, Node] = {}
        self.root = Node(False)
        self._fill(self.root, reference.tree)
        self.end = Node(True)
        """Holds the extras after the last step."""
        self.strays: dict[Run, list[Occurrence]] = defaultdict(list)
        self.parses: list[int] = []
        """A hash of each run's moves."""
        steps = [one for one in reference.occurrences if not one.is_extra]
        moves = [(self._by_number[one.line], self._by_number.get(one.again)) for one in steps]
        self._known: dict[tuple[Node | None, Node], dict[Node | None, set[bool]]] = defaultdict(dict)
        for before, (line, again), changes in zip([None, *(m[0] for m in moves)], moves, _changes(steps), strict=False):
            self._known[before, line].setdefault(again, set()).add(changes)
        self._costs: dict[tuple[Node | None, Node, bool], tuple[int, Node | None]] = {}
        self._moves = moves
        self._record(reference, moves)
        self._outlines: dict[object, dict[Node, list[Outline]]] = defaultdict(dict)
        for line in self._lines:
            for outline in dict.fromkeys(one.activity.outline for one in line.uses[reference]):
                self._outlines[outline.label].setdefault(line, []).append(outline)
        self._needed_before = [0]
        for line in self._lines:
            is_needed = all(min(node.counts[reference], default=0) > 0 for node in (*line.around, line))
            self._needed_before.append(self._needed_before[-1] + is_needed)

    def _fill(self, block: Node, given: list[Any]) -> None:
        block.first = len(self._lines)
        for sort, number, body, otherwise in given:
            for part in [body, otherwise] if otherwise else [body]:
                node = Node(sort == 0, sort == 1, around=(*block.around, block))
                self._by_number.setdefault(number, node)
                block.body.append(node)
                self._fill(node, part)
                self._lines += [node] * node.is_line
                node.last = len(self._lines) - 1
        block.last = len(self._lines) - 1

    def add(self, run: Run) -> None:
        steps = [one for one in run.occurrences if not one.is_extra]
        takers = cache(self._takers)
        if len(steps) == len(self._moves) and all(
            line in dict(takers(step.activity.outline)) for step, (line, _) in zip(steps, self._moves, strict=True)
        ):
            return self._record(run, self._moves)
        # Loops bring the same paths to the same step again and again.
        advance = cache(lambda paths, outline, changes: self._advance(paths, takers(outline), changes))
        paths: Paths = ((None, 0),)
        trail = []
        for step, changes in zip(steps, _changes(steps), strict=True):
            paths, links = advance(paths, step.activity.outline, changes)
            trail.append(links)
        ends = [cost + self._skipped(line.first + 1 if line else 0, None) for line, cost in paths]
        found, at = [], ends.index(min(ends))
        for links in reversed(trail):
            move, at = links[at]
            found.append(move)
        return self._record(run, found[::-1])

    def _advance(self, paths: Paths, takers: Sequence[tuple[Node, int]], changes: bool) -> tuple[Paths, list[Link]]:
        """The best paths after one more step, and how each got there."""
        further: dict[Node | None, tuple[int, Link]] = {
            line: (cost + STRAY, (None, at)) for at, (line, cost) in enumerate(paths)
        }
        for line, own_cost in takers:
            for at, (before, cost) in enumerate(paths):
                more, again = self._costs.get((before, line, changes)) or self._cost(before, line, changes)
                if line not in further or cost + more + own_cost < further[line][0]:
                    further[line] = cost + more + own_cost, ((line, again), at)
        best = sorted(further.items(), key=lambda path: path[1][0])[:MOST_PATHS]
        least = best[0][1][0]
        kept = [(line, cost - least, link) for line, (cost, link) in best if cost <= least + BEAM]
        return tuple((line, cost) for line, cost, _ in kept), [link for _, _, link in kept]

    def _takers(self, activity: Outline) -> list[tuple[Node, int]]:
        takers = []
        for line, known in self._outlines[activity.label].items():
            costs = [cost for other in known if (cost := _distance(activity, other, self.is_strict)) is not None]
            takers += [(line, min(costs))] if costs else []
        # Other call sites are a last resort, or any allreduce would be every other.
        least = min((cost for _, cost in takers), default=0)
        return [(line, cost) for line, cost in takers if cost < OTHER_SITE or least >= OTHER_SITE]

    def _skipped(self, first: int, end: int | None) -> int:
        return SKIPPED_LINE * min(self._needed_before[-1 if end is None else end] - self._needed_before[first], 8)

    def _cost(self, before: Node | None, line: Node, changes: bool) -> tuple[int, Node | None]:
        known = self._known.get((before, line), {})
        options: list[tuple[int, Node | None]] = [
            (0 if changes in seen else OTHER_SIZES, again) for again, seen in known.items()
        ]
        after = before.first + 1 if before else 0
        if line.first >= after:
            options.append((NEW_MOVE + self._skipped(after, line.first), None))
        for loop in reversed(line.around):
            if loop.repeats and before and loop in before.around:
                skipped = self._skipped(after, loop.last + 1) + self._skipped(loop.first, line.first)
                options.append((NEW_MOVE + skipped, loop))
        self._costs[before, line, changes] = min(options, key=lambda option: option[0], default=(2 * BEAM, None))
        return self._costs[before, line, changes]

    def _record(self, run: Run, moves: Sequence[Move | None]) -> None:
        """Walk the tree as the moves say, and note what each node does."""
        self.parses.append(hash(tuple(move and (move[0].first, move[1] and len(move[1].around)) for move in moves)))
        taken: list[tuple[Move, Occurrence, list[Occurrence]]] = []
        gap: list[Occurrence] = []
        pending = iter(moves)
        for one in run.occurrences:
            if one.is_extra:
                gap.append(one)
            elif move := next(pending):
                taken.append((move, one, gap))
                gap = []
            else:
                self.strays[run].append(one)
        at, again = 0, None

        def visit(node: Node) -> None:
            nonlocal at, again
            count = 0
            while (
                at < len(taken)
                and node.first <= taken[at][0][0].first <= node.last
                and again is (node if count else None)
            ):
                count, again = count + 1, None
                if node.is_line:
                    self._use(node, run, *taken[at][1:])
                    at += 1
                    again = taken[at][0][1] if at < len(taken) else None
                for inner in node.body:
                    visit(inner)
            node.counts[run].append(count)

        visit(self.root)
        self._use(self.end, run, None, gap)

    def _use(self, line: Node, run: Run, step: Occurrence | None, gap: list[Occurrence]) -> None:
        earlier = len(line.uses[run])
        line.uses[run] += [step] if step else []
        for one in gap:
            key = one.activity.label, one.activity.sites
            if run is not self.reference and key not in line.extras:
                self.strays[run].append(one)
                continue
            extra = line.extras.setdefault(key, Node(True))
            extra.counts[run] += [0] * (earlier + 1 - len(extra.counts[run]))
            extra.counts[run][earlier] += one.repeats
            extra.uses[run].append(one)
        for extra in line.extras.values():
            extra.counts[run] += [0] * (earlier + 1 - len(extra.counts[run]))


def _changes(steps: Sequence[Occurrence]) -> list[bool]:
    """Whether each step has other sizes than the last, which tells one level of a solver from the next."""
    return [at == 0 or step.sizes is not steps[at - 1].sizes for at, step in enumerate(steps)]


def _distance(activity: Outline, known: Outline, is_strict: bool) -> int | None:
    """Of two with one label. None if no line can have both."""
    same_sites = bool(activity.sites & known.sites)
    if activity.family != Family.EXCHANGE:
        apart = abs(math.log2(activity.share / known.share)) / 4 + abs(activity.reach - known.reach)
        return (0 if same_sites else OTHER_SITE) + round(OTHER_SHAPE * min(apart, 1))
    if activity.motifs & known.motifs:
        return 0 if same_sites else OTHER_SITE
    if not same_sites or (is_strict and known.motifs):
        return None
    return OTHER_SHAPE if known.motifs or activity.motifs else 0
