"""The values in a deck's statements, and the words and numbers in them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from motifdeck_deck import Job, Kind, Meaning, Statement

TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?(?: ?(?:[num]?s|(?:[kmgt]i?)?b)\b)?)|(?P<name>[^\W\d]\w*)|[^\w\s]",
    re.IGNORECASE,
)
HEAD = ""


class Value(NamedTuple):
    """One value of a statement: its head if `key` is HEAD."""

    statement: Statement
    key: str
    kind: str
    """`value`, `word`, `text`, `label`, or `index` for the name that a loop gives its iteration."""

    @property
    def text(self) -> str:
        return self.statement.args[self.key] if self.key else self.statement.head

    def write(self, text: str) -> None:
        if self.key:
            self.statement.args[self.key] = text
        else:
            self.statement.head = text


KINDS = {Meaning.WORD: "word", Meaning.PHRASE: "word", Meaning.TEXT: "text", Meaning.LABEL: "label"}


def values(job: Job) -> Iterator[Value]:
    for statement in job.walk():
        if statement.kind in (Kind.OP, Kind.MOTIF):
            kinds = {key: KINDS.get(meaning, "value") for key, meaning in statement.meanings().items()}
        else:
            kinds = {"index": "index", "at": "value"}
            yield Value(statement, HEAD, "label" if statement.kind == Kind.PHASE else "value")
        for key in statement.args:
            yield Value(statement, key, kinds[key])


def names_in(text: str) -> set[str]:
    return {token["name"].lower() for token in TOKEN.finditer(text) if token["name"]}


def names_behind(texts: Iterable[str], job: Job) -> set[str]:
    """The names that these values use, directly or through parameters."""
    definitions = {name: text for names, text in job.params.items() for name in names.split(",")}
    found: set[str] = set()
    waiting = list(set(texts))
    while waiting:
        for name in names_in(waiting.pop()) - found:
            found.add(name)
            waiting.append(definitions.get(name, ""))
    return found
