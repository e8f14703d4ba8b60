"""Writes the aligned runs as one body that holds for any number of ranks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from motifdeck_deck import Kind, Row, Statement, parse_ranks
from motifdeck_extract.fit.align import Slot, all_slots
from motifdeck_extract.fit.means import SIZE_KEYS, TIME_KEYS, Meter, items
from motifdeck_extract.fit.space import Space
from motifdeck_extract.fit.values import HALOS, SWEEPS, Fitted, LineValues, Unscalable

MESSAGES = ("send", "isend", "recv", "irecv", "sendrecv", "isendrecv", "mprobe")
REDUCTIONS = ("reduce", "allreduce", "scan", "exscan", "reduce_scatter", "reduce_scatter_block")
# These show only in runs that have an axis of one or two ranks.
NARROW_AXIS_KEYS = ("self", "twins", "tag")
COUNT_KEYS = ("iterations", "blocks")


def fill_in_defaults(slots: list[Slot]) -> None:
    """Gives a line the same keys and items in every run, so that each can be measured."""
    for slot in all_slots(slots):
        lines = list(slot.statements.values())
        keys = {key for line in lines for key in line.args}
        for line in lines:
            line.args.update({key: "1" for key in COUNT_KEYS if key in keys - line.args.keys()})
            line.args.update({key: "0" for key in ("bytes",) if key in keys - line.args.keys()})
            if "back_bytes" in keys:
                line.args.setdefault("back_bytes", line.args["bytes"])
        for key in keys & {"bytes", "back_bytes"} if slot.first.head in HALOS + SWEEPS else ():
            count = max(len(items(line.args[name])) for line in lines for name in (key, "grid") if name in line.args)
            for line in lines:
                given = items(line.args[key])
                line.args[key] = ",".join(given * count if len(given) == 1 else given + ["0"] * (count - len(given)))


class Rewriter:
    def __init__(self, slots: list[Slot], meters: Sequence[Meter], space: Space) -> None:
        self.meters = meters
        self.space = space
        self.left_out: dict[Slot, str] = {}
        """The lines that cannot scale, and why."""
        self.unaligned: list[Slot] = []
        self.slot_of: dict[int, Slot] = {}
        """By the `id` of a written statement."""
        self.fitted: dict[Slot, list[Fitted]] = {}
        self.tables: dict[str, list[Row]] = {}
        self._same_size: dict[object, list[Slot]] = defaultdict(list)
        for slot in all_slots(slots):
            self._same_size[self._size_class(slot)].append(slot)
        self.body = self._body(slots, set(range(len(meters))))

    @staticmethod
    def _size_class(slot: Slot) -> object:
        """A plain send and its receive have the same text for their size."""
        plain_message = slot.first.kind == Kind.OP and slot.first.head in MESSAGES
        return tuple(slot.texts("bytes").items()) if plain_message else slot

    def leave_out(self, slot: Slot, why: str) -> None:
        for inner in all_slots([slot]):
            self.left_out.setdefault(inner, why)

    def _body(self, slots: list[Slot], runs: set[int]) -> list[Statement]:
        body = []
        for slot in slots:
            everywhere = slot.statements.keys() == runs
            condition = None if everywhere else self.space.condition(slot, runs)
            if not everywhere and condition is None:
                self.unaligned.append(slot)
                # The run with the widest grid decides what the others do not agree on.
                if min(runs) not in slot.statements:
                    continue
            try:
                statement = self._statement(slot)
            except Unscalable as cause:
                self.leave_out(slot, str(cause))
                continue
            self.slot_of[id(statement)] = slot
            body.append(statement if condition is None else Statement(Kind.IF, condition, body=[statement]))
        return body

    def _statement(self, slot: Slot) -> Statement:
        values = LineValues(slot, self.meters, self.space, self._same_size[self._size_class(slot)])
        statement = self._call(slot, values) if slot.is_call else self._block(slot, values)
        self.fitted[slot] = values.fitted
        self.tables.update(values.tables)
        return statement

    def _block(self, slot: Slot, values: LineValues) -> Statement:
        kind, runs = slot.first.kind, set(slot.statements)
        heads = {run: statement.head for run, statement in slot.statements.items()}
        if kind == Kind.ON:
            kind, head = Kind.IF, self._ranks_condition(heads)
        else:
            head = values.count("count", heads) if kind == Kind.LOOP else values.other("condition", heads)
        args = {key: values.other(key, slot.texts(key)) for key in slot.first.args}
        return Statement(kind, head, args, self._body(slot.body, runs), self._body(slot.otherwise, runs))

    def _call(self, slot: Slot, values: LineValues) -> Statement:
        line = Statement(slot.first.kind, slot.first.head)
        for key in dict.fromkeys(key for statement in slot.statements.values() for key in statement.args):
            if (value := self._value(slot, values, key)) is not None:
                line.args[key] = value
        if "on" in line.args and not line.args["on"].isdigit():
            conditions = [line.args.pop("on"), *([f"({line.args['if']})"] if "if" in line.args else [])]
            line.args["if"] = "&&".join(conditions)
        if line.head.removeprefix("i") in REDUCTIONS and not line.args.get("bytes", "0").isdigit():
            # With a type, a size is rounded to whole elements.
            line.args.setdefault("type", "float64")
        return line

    def _value(self, slot: Slot, values: LineValues, key: str) -> str | None:
        texts = slot.texts(key)
        if key in TIME_KEYS:
            return values.time(key)
        if key in SIZE_KEYS:
            return values.sizes(key)
        if key in COUNT_KEYS:
            return values.count(key, texts)
        if key in NARROW_AXIS_KEYS and slot.first.kind == Kind.MOTIF:
            return next(iter(texts.values())) if len(set(texts.values())) == 1 else None
        if key == "on":
            texts = {run: texts.get(run, f"0-{self.space.ranks[run] - 1}") for run in slot.statements}
            return "0" if set(texts.values()) == {"0"} else self._ranks_condition(texts)
        if key in ("members", "remote") and set(texts.values()) != {"0"}:
            raise Unscalable("its ranks are not rows or columns of a grid")
        if key == "grid":
            if names := self.space.grid_of(slot):
                return ",".join(names)
            raise Unscalable("its grid has other axes in other runs")
        try:
            return values.other(key, texts)
        except Unscalable:
            # How a motif lays out its data is a detail that the run with the widest grid can settle.
            if slot.first.kind == Kind.MOTIF and key in ("layout", "recv_layout", "block", "detached"):
                return values.kept({min(texts): texts[min(texts)]})
            raise

    def _ranks_condition(self, sets: dict[int, str]) -> str:
        """For ranks that are the same few at the start or the end, all but such a few, or every so many."""
        members = {run: set(parse_ranks(text)) for run, text in sets.items()}
        run, own = next(iter(members.items()))
        ranks, low, high = self.space.ranks[run], min(own), max(own)
        step = sorted(own)[1] - low if len(own) > 1 else 2
        tail = ranks - high
        rules: dict[str, Callable[[int], range]] = {
            f"rank%{step}=={low}" if step > 1 else f"rank>={low}": lambda n: range(low, n, step),
            f"rank=={low}" if low == high else f"rank>={low}&&rank<={high}": lambda n: range(low, high + 1),
            f"rank>={low}&&rank<=ranks-{tail}": lambda n: range(low, n - tail + 1),
            f"rank>=ranks-{ranks - low}": lambda n: range(n - ranks + low, n),
        }
        for text, rule in rules.items():
            if all(set(rule(self.space.ranks[other])) == wanted for other, wanted in members.items()):
                return text
        raise Unscalable("the ranks that run it follow no rule")
