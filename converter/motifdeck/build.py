"""Build decks in Python (see docs/mixing.md). Each function gives the statement that its name suggests."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from motifdeck.mixing import Member, mix, read_jobs
from motifdeck.output import new_file
from motifdeck.placement import Placement, read_mapping
from motifdeck_deck import Deck, Error, Job, Kind, ParsedDeck, Statement, format_ranks

__all__ = [
    "Deck",
    "Job",
    "Member",
    "Placement",
    "Statement",
    "Value",
    "every",
    "job",
    "loop",
    "mix",
    "motif",
    "on",
    "op",
    "phase",
    "read_jobs",
    "read_mapping",
    "save",
    "when",
]

Value: TypeAlias = bool | int | float | str | Sequence["Value"]
"""A number, an expression in the deck language, or a list of them."""

_NOT_IN_A_VALUE = re.compile(r'[^ -~]|[#"\[\]]')


def _text(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str | Real) and isinstance(value, Iterable):
        return ",".join(map(_text, value))
    # A space would start the next key, and a line break or bracket the next statement.
    text = re.sub(r"(?<![\w.]) +| +(?![\w.])", "", str(value))
    if not text or " " in text or _NOT_IN_A_VALUE.search(text):
        raise Error(f"{value!r} is not a value that a deck can hold; see docs/decks.md")
    return text


def _keys(keys: Mapping[str, Value | None]) -> dict[str, str]:
    """A key that is a Python keyword takes an underscore: `from_`, `if_`."""
    return {_text(key).removesuffix("_"): _text(value) for key, value in keys.items() if value is not None}


def _ranks(ranks: str | Iterable[int]) -> str:
    return _text(ranks) if isinstance(ranks, str) else format_ranks(list(ranks))


def motif(name: str, /, **keys: Value) -> Statement:
    return Statement(Kind.MOTIF, _text(name), _keys(keys))


def op(name: str, /, **keys: Value) -> Statement:
    return Statement(Kind.OP, _text(name), _keys(keys))


def loop(count: int | str, *body: Statement, index: str | None = None) -> Statement:
    return Statement(Kind.LOOP, _text(count), _keys({"index": index}), list(body))


def every(
    period: int | str, *body: Statement, at: int | str | None = None, otherwise: Iterable[Statement] = ()
) -> Statement:
    return Statement(Kind.EVERY, _text(period), _keys({"at": at}), list(body), list(otherwise))


def when(condition: str, *body: Statement, otherwise: Iterable[Statement] = ()) -> Statement:
    return Statement(Kind.IF, _text(condition), {}, list(body), list(otherwise))


def on(ranks: str | Iterable[int], *body: Statement, otherwise: Iterable[Statement] = ()) -> Statement:
    return Statement(Kind.ON, _ranks(ranks), {}, list(body), list(otherwise))


def phase(name: str, *body: Statement) -> Statement:
    return Statement(Kind.PHASE, _text(name), {}, list(body))


def job(
    name: str,
    *body: Statement,
    params: Mapping[str, Value] | None = None,
    ranks: int = 0,
    nodes: str | Iterable[int] = "",
    ranks_per_node: int = 0,
    congestor: bool = False,
) -> Job:
    """Without `ranks` or `nodes`, the job adapts to the launch or to the mix."""
    return Job(
        _text(name),
        list(body),
        ranks,
        {_text(key): _text(value) for key, value in (params or {}).items()},
        nodes=_ranks(nodes) if nodes else "",
        ranks_per_node=ranks_per_node,
        congestor=congestor,
    )


def save(deck: Deck | Job, path: str | PathLike[str], *, force: bool = False) -> None:
    """Check a deck's names, keys and values, and write it."""
    text = (Deck([deck]) if isinstance(deck, Job) else deck).text()
    with new_file(Path(path), force) as staged:
        ParsedDeck(text, str(path))
        staged.write_text(text)
