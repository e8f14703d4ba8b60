"""Lines up the decks of several runs, statement by statement."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby

from motifdeck_deck import Kind, Statement, walk
from motifdeck_extract.fit.means import TIME_KEYS

# Two lines with the same name are the same place in the code only if these agree too.
IDENTITY_KEYS = ("calls", "along", "comm", "new", "type", "op", "api", "handle")


@dataclass(eq=False)
class Slot:
    """One place in the program: its statement in each run that has it."""

    statements: dict[int, Statement]
    body: list[Slot] = field(default_factory=list)
    otherwise: list[Slot] = field(default_factory=list)

    @property
    def first(self) -> Statement:
        return next(iter(self.statements.values()))

    @property
    def is_call(self) -> bool:
        return self.first.kind in (Kind.OP, Kind.MOTIF)

    def texts(self, key: str) -> dict[int, str]:
        return {run: s.args[key] for run, s in self.statements.items() if key in s.args}


def all_slots(slots: list[Slot]) -> Iterator[Slot]:
    for slot in slots:
        yield slot
        yield from all_slots(slot.body)
        yield from all_slots(slot.otherwise)


def normalised(body: list[Statement]) -> list[Statement]:
    """One spelling for what a converter writes as a loop or not, by how often it runs."""
    result: list[Statement] = []
    for statement in body:
        statement.body, statement.otherwise = normalised(statement.body), normalised(statement.otherwise)
        once = statement.kind == Kind.LOOP and statement.head == "1" and not statement.args
        result += statement.body if once and not _uses_iteration(statement.body) else [statement]
    return [_repeated(list(lines)) for _, lines in groupby(result, _repeatable)]


def _repeatable(statement: Statement) -> object:
    untimed = {key: value for key, value in statement.args.items() if key not in TIME_KEYS}
    if statement.kind != Kind.MOTIF or "iterations" in untimed or _uses_iteration([statement]):
        return id(statement)
    return statement.head, untimed


def _repeated(lines: list[Statement]) -> Statement:
    line = lines[0]
    if len(lines) > 1:
        for key in [key for key in TIME_KEYS if any(key in other.args for other in lines)]:
            line.args[key] = f"pick(i,{','.join(other.args.get(key, '0') for other in lines)})"
        line.args["iterations"] = str(len(lines))
    return line


def _uses_iteration(body: list[Statement]) -> bool:
    return any(s.kind == Kind.EVERY or re.search(r"\bi\b", " ".join([s.head, *s.args.values()])) for s in walk(body))


def _outline(statement: Statement) -> Hashable:
    if statement.kind in (Kind.OP, Kind.MOTIF):
        return statement.head, *map(statement.args.get, IDENTITY_KEYS)
    return statement.kind


def _whole(statement: Statement) -> Hashable:
    return tuple(map(_outline, walk([statement])))


def align(bodies: list[list[Statement]]) -> list[Slot]:
    slots: list[Slot] = []
    for run, body in enumerate(bodies):
        slots = _merge(slots, body, run)
    return slots


def _merge(
    slots: list[Slot],
    body: list[Statement],
    run: int,
    likenesses: tuple[Callable[[Statement], Hashable], ...] = (_whole, _outline),
) -> list[Slot]:
    """Pairs what is alike throughout, and then, between those, what is alike in outline."""
    if not (slots and body and likenesses):
        return slots + [_joined(Slot({}), statement, run) for statement in body]
    likeness = likenesses[0]
    matcher = SequenceMatcher(None, [likeness(slot.first) for slot in slots], list(map(likeness, body)), autojunk=False)
    merged = []
    for verdict, start, end, other_start, other_end in matcher.get_opcodes():
        known, new = slots[start:end], body[other_start:other_end]
        if verdict == "equal":
            merged += [_joined(slot, statement, run) for slot, statement in zip(known, new, strict=True)]
        else:
            merged += _merge(known, new, run, likenesses[1:])
    return merged


def _joined(slot: Slot, statement: Statement, run: int) -> Slot:
    slot.statements[run] = statement
    slot.body = _merge(slot.body, statement.body, run)
    slot.otherwise = _merge(slot.otherwise, statement.otherwise, run)
    return slot
