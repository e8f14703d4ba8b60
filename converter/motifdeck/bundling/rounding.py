"""Rounds a deck's sizes, counts and times, wherever it still replays afterwards.

A number keeps its leading binary digits. That never puts two numbers out of order, keeps zero and small counts, and
keeps a size a whole number of elements.

So the true limit is the next power of two down: 6.25% for 10%. Tables are stretched to a rounded length, and one-sided
windows double in size, so that every access still fits. The runs' totals in [FIT] and the counts in notes are rounded
too, and the expected error stays that of the deck before rounding.
"""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from motifdeck.deck_values import HEAD, Definitions, Name, Value, parsed, values
from motifdeck.notes import RECORDING_NOTES, note_number
from motifdeck_deck import Deck, Form, Formula, Job, Meaning, Row

# A name that serves as two of these is rounded as the first.
AMOUNTS = {Meaning.COUNT: "counts", Meaning.SIZE: "sizes", Meaning.TIME: "times"}
# In an amount's formula, which operands are amounts too. The others choose or shape. Elsewhere all are amounts.
AMOUNT_OPERANDS = (
    dict.fromkeys(("grid", "permute", "unpermute", "xor", "==", "!=", "<", "<=", ">", ">=", "&&", "||", "!"), slice(0))
    | dict.fromkeys(("if", "pick"), slice(1, None))
    | dict.fromkeys(("^", "%"), slice(1))
)
MOST_TRIALS = 48


class Edit(NamedTuple):
    """Rounding one value wherever the job has it, so that a send and its receive change together."""

    amount: str
    """times, sizes, counts or lengths (of a table's rows)."""
    job: int
    what: str
    """value (with a procedure's arguments), param or table."""
    text: str


@dataclass
class Rounded:
    deck: Deck
    largest_change: float
    left_exact: list[Edit]


def round_number(value: float, bits: int) -> float:
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 2**bits), exponent - bits)


def _amounts_rewritten(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """With `change` applied to each number and name that is an amount."""
    if not formula.args:
        return change(formula)
    args, amounts = list(formula.args), AMOUNT_OPERANDS.get(formula.text, slice(None))
    args[amounts] = [_amounts_rewritten(arg, change) for arg in args[amounts]]
    return formula._replace(args=tuple(args))


def _amount_names(formula: Formula) -> Iterator[str]:
    if formula.form == Form.NAME:
        yield formula.text
    for arg in formula.args[AMOUNT_OPERANDS.get(formula.text, slice(None))]:
        yield from _amount_names(arg)


@lru_cache(maxsize=1 << 16)
def round_expression(text: str, bits: int) -> str:
    def rounded(leaf: Formula) -> Formula:
        return leaf._replace(text=f"{round_number(leaf.number, bits):.17g}") if leaf.form == Form.NUMBER else leaf

    return str(_amounts_rewritten(parsed(text), rounded))


def _merged(runs: Iterator[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for value, times in runs:
        if merged and merged[-1][0] == value:
            merged[-1] = (value, merged[-1][1] + times)
        elif times:
            merged.append((value, times))
    return merged


def _round_values(row: Row, bits: int) -> Row:
    return replace(row, runs=_merged((int(round_number(value, bits)), times) for value, times in row.runs))


def _round_length(row: Row, bits: int) -> Row:
    """Stretch the row to a rounded length, as that tells how often it is used."""
    ends = list(accumulate((times for _, times in row.runs), initial=0))
    length = int(round_number(ends[-1], bits))
    ends = [(end * length + ends[-1] // 2) // ends[-1] for end in ends]
    return replace(row, runs=_merged((value, ends[k + 1] - ends[k]) for k, (value, _) in enumerate(row.runs)))


def _own_amount(value: Value) -> str | None:
    # Offsets are sums of sizes, and would give them away.
    return AMOUNTS.get(Meaning.SIZE if value.key == "offset" and not value.defines else value.meaning)


def _shapes(value: Value) -> bool:
    """Whether it names peers, slots or grids. A condition does not: `i==steps-1` must follow a rounded `steps`."""
    is_line = value.statement is not None and value.key not in (HEAD, "if", "at")
    return is_line and not value.defines and _own_amount(value) is None


class _Amounts:
    """Which of a job's values and names are amounts. A name that also shapes something is none."""

    def __init__(self, job: Job) -> None:
        all_values = list(values(job))
        definitions = Definitions(all_values)
        self.of_name: dict[Name, str | None] = dict.fromkeys(definitions.behind(filter(_shapes, all_values)))
        for kind in AMOUNTS.values():
            users = (value for value in all_values if _own_amount(value) == kind)
            self.of_name = dict.fromkeys(definitions.behind(users, _amount_names), kind) | self.of_name
        self.of_value = {value: amount for value in all_values if (amount := self._amount(value))}

    def _amount(self, value: Value) -> str | None:
        if not value.defines:
            return _own_amount(value)
        amounts = [self.of_name[name] for name in value.defines if name in self.of_name]
        return amounts[0] if amounts and all(amounts) else None


def _edit(value: Value, amount: str, index: int) -> Edit:
    is_param = value.statement is None and value.defines
    return Edit(amount, index, "param", value.key) if is_param else Edit(amount, index, "value", value.text)


def _edits(job: Job, index: int, bits: int) -> Iterator[Edit]:
    amounts = _Amounts(job)
    for value, amount in amounts.of_value.items():
        if round_expression(value.text, bits) != value.text:
            yield _edit(value, amount, index)
    for name in job.tables:
        if used_as := amounts.of_name.get(("", name)):
            yield from (Edit(used_as, index, "table", name), Edit("lengths", index, "table", name))


def _edited_job(job: Job, index: int, edits: set[Edit], bits: int) -> Job:
    job = replace(job, body=deepcopy(job.body), params=dict(job.params), tables=dict(job.tables), fit=dict(job.fit))
    for value, amount in _Amounts(job).of_value.items():
        # [FIT] changes nothing that runs, so it can always be rounded.
        if value.holder is job.fit or _edit(value, amount, index) in edits:
            value.text = round_expression(value.text, bits)
        if value.statement and (value.statement.head, value.key) == ("win_create", "bytes"):
            # A window must hold accesses whose offsets and sizes were rounded up.
            value.text = f"2*({value.text})"
    for edit in sorted(edit for edit in edits if edit.job == index and edit.what == "table"):
        change = _round_length if edit.amount == "lengths" else _round_values
        job.tables[edit.text] = [change(row, bits) for row in job.tables[edit.text]]
    job.notes = {
        name: text if name in RECORDING_NOTES else f"{round_number(note_number(text), bits):.17g}"
        for name, text in job.notes.items()
    }
    return job


def round_deck(deck: Deck, tolerance: float, replays: Callable[[Deck], bool]) -> Rounded:
    """Move no number by more than `tolerance`. An edit after which the deck no longer `replays` is left out."""
    bits = max(1, math.ceil(-math.log2(tolerance)))

    def edited(edits: list[Edit]) -> Deck:
        return replace(deck, jobs=[_edited_job(job, k, set(edits), bits) for k, job in enumerate(deck.jobs)])

    edits = list(dict.fromkeys(edit for index, job in enumerate(deck.jobs) for edit in _edits(job, index, bits)))
    if replays(whole := edited(edits)):
        return Rounded(whole, 2.0**-bits, [])
    kept: list[Edit] = []
    waiting = [[edit for edit in edits if edit.amount == amount] for amount in ("times", "sizes", "counts", "lengths")]
    for _ in range(MOST_TRIALS):
        if not waiting:
            break
        trial = waiting.pop(0)
        if not trial or replays(edited(kept + trial)):
            kept += trial
        elif len(trial) > 1:
            waiting += [trial[: len(trial) // 2], trial[len(trial) // 2 :]]
    return Rounded(edited(kept), 2.0**-bits, sorted(set(edits) - set(kept)))
