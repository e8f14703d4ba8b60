"""Writes the joined tree as a job for any scale."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, groupby
from statistics import fmean

from motifdeck_deck import Formula, Job, Kind, Statement
from motifdeck_extract.fit.activities import Family, Occurrence
from motifdeck_extract.fit.counts import count_text
from motifdeck_extract.fit.exchanges import ExchangeWriter, motif_number
from motifdeck_extract.fit.join import Joined, Node, remembered
from motifdeck_extract.fit.lines import collective_line, file_line, gather_line, summed_up
from motifdeck_extract.fit.runs import Motif, Run, Service
from motifdeck_extract.fit.series import Tables
from motifdeck_extract.fit.space import Quantity, Space
from motifdeck_extract.fit.timing import TIME_KEYS, Timing, as_one
from motifdeck_native.extract import time_text

# A file access is kept if it has this share of the run's file bytes, or this many. The rest is input and logs.
NOTABLE_FILE_SHARE, NOTABLE_FILE_BYTES = 0.1, 2**20
# The time-step loop has at least this share of a run's calls, and this many iterations.
MAIN_SHARE, FEWEST_STEPS = 0.5, 4


def _family(node: Node, run: Run) -> Family:
    return node.uses[run][0].activity.family


@remembered
def _calls(node: Node, run: Run) -> float:
    return sum(one.messages + one.collectives for line in node.lines() for one in line.uses[run])


def _file_bytes(uses: Sequence[Occurrence]) -> float:
    return sum(one.total * one.repeats for one in uses if one.activity.family == Family.FILE)


class JobWriter:
    def __init__(self, space: Space, joined: Joined, motifs: Sequence[Motif], with_strays: frozenset[Run]) -> None:
        self._space, self._joined, self._with_strays = space, joined, with_strays
        self._run = space.reference
        self._tables = Tables()
        lines = [*joined.root.lines(), *joined.end.extras.values()]
        exchanges = [line for line in lines if _family(line, self._run) == Family.EXCHANGE]
        self._exchanges = ExchangeWriter(space, self._tables, motifs, exchanges)
        self._timing = Timing(space, joined.root, lines)
        self._steps = self._main_loop(joined.root)
        self._opens: list[Statement] = []
        self._files = 0
        self._file_bytes = _file_bytes(self._run.occurrences)
        self.calls_left_out = self._run.calls_left_out

    def job(self, apart: Sequence[Run]) -> Job:
        """The runs `apart` are not in the tree, and each gets a block of its own."""
        body = self._body(self._joined.root.body, [0])
        body += self._body(list(self._joined.end.extras.values()), [0])
        body += [line for service in self._run.served for line in self._served(service)]
        for run in self._space.runs:
            strays = summed_up(self._joined.strays[run], run.ranks) if run in self._with_strays else []
            body += _guarded(Kind.IF, self._space.is_run(run), strays)
        body += [Statement(Kind.MOTIF, "compute", {"time": tail})] if (tail := self._timing.tail()) else []
        pace = self._timing.pace()
        body = self._opens + body
        for run in apart:
            own = summed_up([*run.occurrences, *chain(*run.served.values())], run.ranks)
            own.append(Statement(Kind.MOTIF, "compute", {"time": time_text(float(run.compute_ns.mean()))}))
            body = [Statement(Kind.IF, self._space.is_run(run), body=own, otherwise=body)]
            pace = f"if({self._space.is_run(run)},1,{pace})" if pace else ""
        return Job("job1", body, params=self._space.params, tables=dict(self._tables.rows), pace=pace)

    def _main_loop(self, block: Node) -> Node | None:
        """The outermost loop with most of the calls, unless they are in a part that most of its iterations skip."""

        def heaviest(node: Node) -> Node | None:
            least = MAIN_SHARE * _calls(self._joined.root, self._run)
            return next((inner for inner in node.body if _calls(inner, self._run) >= least), None)

        if not (node := heaviest(block)):
            return None
        is_steady = not (inner := heaviest(node)) or fmean(map(bool, inner.counts[self._run])) > MAIN_SHARE
        is_steps = node.repeats and is_steady and max(node.counts[self._run]) >= FEWEST_STEPS
        return node if is_steps else self._main_loop(node)

    def _body(self, nodes: Sequence[Node], indices: Sequence[int]) -> list[Statement]:
        """`indices` has the innermost loop's index, each time that the reference comes here."""
        statements = [statement for node in nodes for statement in self._node(node, indices)]
        groups = (list(group) for _, group in groupby(statements, _likeness))
        return [as_one(group) if len(group) > 1 else group[0] for group in groups]

    def _node(self, node: Node, indices: Sequence[int]) -> list[Statement]:
        counts = node.counts[self._run]
        if node.is_line and _family(node, self._run) == Family.FILE:
            uses = node.uses[self._run]
            if _file_bytes(uses) < min(NOTABLE_FILE_SHARE * self._file_bytes, NOTABLE_FILE_BYTES):
                self.calls_left_out += round(sum(len(one.sizes) * one.repeats for one in uses))
                return []
            # A motif opens the file, makes all those calls, and closes it.
            for own in node.counts.values() if uses[0].activity.kind == Kind.MOTIF else ():
                own[:] = [float(count > 0) for count in own]
        numbers = {motif_number(line, self._run) for line in node.lines()}
        idle = {run for run in self._space.runs if numbers <= run.idle_motifs}
        count, condition = count_text(self._space, self._tables, node, indices, idle, node is self._steps)
        is_loop = count != "1" and (
            max(max(own, default=0) for own in node.counts.values()) > 1 or "uniform" in count or node.repeats
        )
        inner = [
            at if is_loop else index
            for index, times in zip(indices, counts, strict=False)
            for at in range(round(times))
        ]
        body = self._body([*node.extras.values(), *node.body], inner) + (
            self._line(node, inner) if node.is_line else []
        )
        if count != "1":
            body = _guarded(Kind.LOOP if is_loop else Kind.IF, count, body)
        return _guarded(Kind.IF, condition, body) if condition else body

    def _line(self, node: Node, indices: Sequence[int]) -> list[Statement]:
        family = _family(node, self._run)
        if family == Family.FILE:
            self._files += 1
            return file_line(self._space, node, self._files, self._opens)
        if family == Family.EXCHANGE:
            lines = self._exchanges.lines(node, indices)
        else:
            lines = collective_line(self._space, self._tables, node, indices)
        times = self._timing.keys(node, lines[0] if lines else None)
        for line in lines if family == Family.EXCHANGE else lines[:1]:
            line.args |= times
        return lines or [Statement(Kind.MOTIF, "compute", {"time": time}) for time in times.values()]

    def _served(self, service: Service) -> list[Statement]:
        space = self._space
        space.assumed["gathers_moved"] = None
        uses = {run: run.served[service] for run in space.runs if run.served[service]}
        node = Node(True, uses=defaultdict(list, uses))
        rounds = {run: sum(one.messages for one in own) / (run.ranks - 1) for run, own in uses.items()}
        line = gather_line(space, node, service[1] == 0)
        count = space.add(Quantity("count", node, space.law(rounds, []), rounds, ["messages", "bytes"]), whole=True)
        return [line] if count == "1" else _guarded(Kind.LOOP, count, [line])


def _likeness(line: Statement) -> object:
    """Equal for motifs that can be one line with `iterations`."""
    if line.kind != Kind.MOTIF or line.args.keys() & {"if", "iterations"} or line.args.keys() >= {"among", "gap"}:
        return id(line)
    formulas = (Formula.parse(value) for key, value in line.args.items() if line.meanings()[key].is_formula)
    if any(part.text in ("i", "lognormal") for formula in formulas for part in formula.walk()):
        return id(line)
    return line.head, {key: value for key, value in line.args.items() if key not in TIME_KEYS}


def _guarded(kind: Kind, head: str, body: list[Statement]) -> list[Statement]:
    """A block round one line becomes a key on it."""
    key = "iterations" if kind == Kind.LOOP else "if"
    if len(body) == 1 and body[0].kind in (Kind.OP, Kind.MOTIF) and not {key, "if"} & body[0].args.keys():
        body[0].args[key] = head
        return body
    return [Statement(kind, head, body=body)] if body else []
