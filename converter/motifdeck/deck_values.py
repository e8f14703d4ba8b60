"""Every value in a job, with its meaning, and the definitions behind the names that it uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from motifdeck_deck import FIT_MEANINGS, Formula, Job, Kind, Meaning, Statement, walk

HEAD = ""
# A name and its procedure; a parameter or table belongs to none.
Name = tuple[str, str]

parsed = lru_cache(maxsize=1 << 16)(Formula.parse)


@dataclass(eq=False)
class Value:
    """A key's value, or a statement's head under HEAD. Writing `text` changes the job."""

    holder: dict[str, str]
    key: str
    meaning: Meaning
    statement: Statement | None = None
    """None for a parameter, [PACE] or a key of [FIT]."""
    within: Statement | None = None
    """The procedure whose arguments it sees."""
    defines: tuple[Name, ...] = ()
    """The parameters that it gives a value, or the procedure's argument."""

    @property
    def text(self) -> str:
        return self.statement.head if self.statement and self.key == HEAD else self.holder[self.key]

    @text.setter
    def text(self, text: str) -> None:
        if self.statement and self.key == HEAD:
            self.statement.head = text
        else:
            self.holder[self.key] = text

    @property
    def formula(self) -> Formula:
        return parsed(self.text)

    def resolved(self, names: Iterable[str]) -> Iterator[Name]:
        return ((self.within.head if self.within and name in self.within.args else "", name) for name in names)


def arguments(statement: Statement) -> list[str]:
    """The keys that a procedure's author named, as against those of every [CALL]."""
    if statement.kind not in (Kind.PROC, Kind.CALL):
        return []
    return [key for key in statement.args if key not in Statement(Kind.CALL, "").meanings()]


def values(job: Job) -> Iterator[Value]:
    for names in job.params:
        yield Value(job.params, names, Meaning.NUMBER, defines=tuple(("", name) for name in names.split(",")))
    if vars(job).get("pace"):
        yield Value(vars(job), "pace", Meaning.NUMBER)
    for key in job.fit:
        yield Value(job.fit, key, FIT_MEANINGS[key])
    for top in job.body:
        for statement in walk([top]):
            within = top if top.kind == Kind.PROC and statement is not top else None
            meanings, named = statement.meanings(), arguments(statement)
            for key in [HEAD, *statement.args] if HEAD in meanings else statement.args:
                defines = ((statement.head, key),) if key in named else ()
                yield Value(statement.args, key, meanings[key], statement, within, defines)


class Definitions:
    """Follows names to a job's parameters, and to all that any [CALL] passes for an argument."""

    def __init__(self, all_values: Iterable[Value]) -> None:
        self._of: dict[Name, list[Value]] = defaultdict(list)
        for value in all_values:
            for name in value.defines:
                self._of[name].append(value)

    def behind(self, users: Iterable[Value], names: Callable[[Formula], Iterable[str]] = Formula.names) -> set[Name]:
        """The names that these values use, directly or not. `names` says which of a formula's to follow."""
        found: set[Name] = set()
        waiting = [value for value in users if value.meaning.is_formula]
        while waiting:
            value = waiting.pop()
            for name in set(value.resolved(names(value.formula))) - found:
                found.add(name)
                waiting += self._of.get(name, [])
        return found
