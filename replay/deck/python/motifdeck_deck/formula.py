"""A value as a tree. The deck library reads and prints it, so that nothing else has to know the grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from motifdeck_native import deck as native


class Form(IntEnum):
    NUMBER = 0
    NAME = 1
    CALL = 2
    UNARY = 3
    BINARY = 4
    LIST = 5


class Formula(NamedTuple):
    form: Form
    text: str
    """A number's spelling with its unit, a name or function in lower case, or an operator's sign."""
    number: float = 0
    """A number's value, in bytes or nanoseconds."""
    args: tuple[Formula, ...] = ()

    @staticmethod
    def parse(text: str) -> Formula:
        return _tree(*native.parse_formula(text))

    def __str__(self) -> str:
        return native.print_formula(self)

    def walk(self) -> Iterator[Formula]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def names(self) -> set[str]:
        return {part.text for part in self.walk() if part.form == Form.NAME}

    def rewritten(self, change: Callable[[Formula], Formula]) -> Formula:
        """With `change` applied to every part, the innermost first."""
        return change(self._replace(args=tuple(arg.rewritten(change) for arg in self.args)))


def _tree(form: int, text: str, number: float, args: list[Any]) -> Formula:
    return Formula(Form(form), text, number, tuple(_tree(*arg) for arg in args))
