"""Rounds a deck's sizes, counts and times, wherever it still replays afterwards.

A number keeps its leading binary digits. That never puts two numbers out of order, keeps zero and small counts, and
keeps a size a whole number of elements.
"""

import math
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from motifdeck.bundling.values import HEAD, TOKEN, Value, names_behind, values
from motifdeck_deck import Deck, Job, Kind, Row
from motifdeck_native.summary import number_value

KEYS = {
    "times": re.compile(r"time|gaps|overlap|(\w+_)?gap"),
    "sizes": re.compile(r"(\w+_)?bytes|block|stride|offset|transfer(_kib)?|cells|[xyz]"),
    "counts": re.compile(r"iterations|repeats|blocks|messages|segments|angles"),
}
# The arguments of these choose or shape, and are no amounts. For the others, the first argument alone.
SHAPING_FUNCTIONS = {"grid", "permute", "unpermute", "xor"}
CHOOSING_FUNCTIONS = {"if", "pick"}
MOST_TRIALS = 48


class Edit(NamedTuple):
    """Rounding one value wherever the job has it, so that a send and its receive change together."""

    amount: str
    """times, sizes, counts or lengths (of a table's rows)."""
    job: int
    what: str
    """value, param or table."""
    text: str


@dataclass
class Rounded:
    deck: Deck
    largest_change: float
    left_exact: list[Edit]


def round_number(value: float, bits: int) -> float:
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 2**bits), exponent - bits)


def round_expression(text: str, bits: int) -> str:
    """Round the constants, except exponents, moduli and those that choose between amounts."""
    tokens = list(TOKEN.finditer(text))
    words = ["", *(token[0].lower() for token in tokens), ""]
    # For each open parenthesis: what came before it, and whether numbers here stay as they are.
    frames = [("", False)]
    parts = []
    for before, word, after, token in zip(words, words[1:], words[2:], tokens, strict=False):
        fixed = frames[-1][1] or before in ("^", "%", "<", ">", "=") or after in ("<", ">", "=", "!")
        if word == "(":
            frames.append((before, fixed or before in SHAPING_FUNCTIONS | CHOOSING_FUNCTIONS))
        elif word == ")":
            frames.pop()
        elif word == "," and frames[-1][0] in CHOOSING_FUNCTIONS:
            frames[-1] = (frames[-1][0], frames[-2][1])
        if token["number"] and not fixed:
            parts.append(f"{round_number(number_value(word), bits):.17g}")
        else:
            parts.append(token[0])
    return "".join(parts)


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


def _amount(value: Value) -> str | None:
    statement = value.statement
    if value.key == HEAD:
        return "counts" if statement.kind == Kind.LOOP else None
    if (statement.head, value.key) == ("poll", "count"):
        return "times"
    return next((amount for amount, keys in KEYS.items() if keys.fullmatch(value.key) and value.kind == "value"), None)


def _edits(job: Job, index: int) -> Iterator[Edit]:
    """A parameter or table that also names peers or shapes a motif is no amount."""
    texts: dict[str | None, dict[str, None]] = {amount: {} for amount in (None, *KEYS)}
    for value in values(job):
        if value.kind == "value" and (_amount(value) or value.key not in (HEAD, "if", "at")):
            texts[_amount(value)][value.text] = None
    taken = names_behind(texts[None], job)
    for amount in ("counts", "sizes", "times"):
        names = names_behind(texts[amount], job)
        yield from (Edit(amount, index, "value", text) for text in texts[amount])
        for key in job.params:
            if names & set(key.split(",")) and not taken & set(key.split(",")):
                yield Edit(amount, index, "param", key)
        for name in job.tables:
            if name in names - taken:
                yield from (Edit(amount, index, "table", name), Edit("lengths", index, "table", name))
        taken |= names


def _edited_job(job: Job, index: int, edits: set[Edit], bits: int) -> Job:
    job = replace(job, body=deepcopy(job.body), params=dict(job.params), tables=dict(job.tables))
    for value in values(job):
        if Edit(_amount(value) or "", index, "value", value.text) in edits:
            value.write(round_expression(value.text, bits))
        if (value.statement.head, value.key) == ("win_create", "bytes"):
            # A window must hold accesses whose offsets and sizes were rounded up.
            value.write(f"2*({value.text})")
    for edit in sorted(edit for edit in edits if edit.job == index):
        if edit.what == "param":
            job.params[edit.text] = round_expression(job.params[edit.text], bits)
        elif edit.what == "table":
            change = _round_length if edit.amount == "lengths" else _round_values
            job.tables[edit.text] = [change(row, bits) for row in job.tables[edit.text]]
    return job


def round_deck(deck: Deck, tolerance: float, replays: Callable[[Deck], bool]) -> Rounded:
    """Move no number by more than `tolerance`. An edit after which the deck no longer `replays` is left out."""
    bits = max(1, math.ceil(-math.log2(tolerance)))

    def edited(edits: list[Edit]) -> Deck:
        return replace(deck, jobs=[_edited_job(job, k, set(edits), bits) for k, job in enumerate(deck.jobs)])

    edits = [edit for index, job in enumerate(deck.jobs) for edit in _edits(job, index)]
    edits = [edit for edit in edits if edit.what != "value" or round_expression(edit.text, bits) != edit.text]
    if replays(whole := edited(edits)):
        return Rounded(whole, 2.0**-bits, [])
    kept: list[Edit] = []
    waiting = [[edit for edit in edits if edit.amount == amount] for amount in (*KEYS, "lengths")]
    for _ in range(MOST_TRIALS):
        if not waiting:
            break
        trial = waiting.pop(0)
        if not trial or replays(edited(kept + trial)):
            kept += trial
        elif len(trial) > 1:
            waiting += [trial[: len(trial) // 2], trial[len(trial) // 2 :]]
    return Rounded(edited(kept), 2.0**-bits, sorted(set(edits) - set(kept)))
