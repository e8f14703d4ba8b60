"""Arithmetic that builds a deck's values as trees, for the deck library to print."""

from __future__ import annotations

from dataclasses import dataclass

from motifdeck_deck import Form, Formula


@dataclass(frozen=True)
class Value:
    """`RANK // 1 * 4 + 0` prints as `rank*4`."""

    formula: Formula

    def __str__(self) -> str:
        return str(self.formula)

    def __add__(self, other: Value | int) -> Value:
        return value(other) if self == value(0) else self if value(other) == value(0) else self.joined("+", other)

    def __sub__(self, other: int) -> Value:
        return self.joined("-", other) if other else self

    def __mul__(self, other: int) -> Value:
        return value(0) if value(0) in (self, value(other)) else self if other == 1 else self.joined("*", other)

    def __floordiv__(self, other: int) -> Value:
        return self if other == 1 else self.joined("//", other)

    def __mod__(self, other: int) -> Value:
        return value(0) if other == 1 else self.joined("%", other)

    def joined(self, sign: str, other: Value | int) -> Value:
        return Value(Formula(Form.BINARY, sign, args=(self.formula, value(other).formula)))

    def given(self, variable: Value, meaning: Value) -> Value:
        return Value(self.formula.rewritten(lambda part: meaning.formula if part == variable.formula else part))


def value(number: Value | int) -> Value:
    return number if isinstance(number, Value) else Value(Formula(Form.NUMBER, str(number), number))


def named(name: str) -> Value:
    return Value(Formula(Form.NAME, name))


def listed(*items: int) -> Value:
    return Value(Formula(Form.LIST, "", args=tuple(value(item).formula for item in items)))


def call(function: str, *args: Value | int) -> Value:
    return Value(Formula(Form.CALL, function, args=tuple(value(arg).formula for arg in args)))


RANK, NONE = named("rank"), named("none")
CALL_INDEX, VISIT_INDEX = named("i"), named("k")
