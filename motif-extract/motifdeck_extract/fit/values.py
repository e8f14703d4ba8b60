"""Gives each key of a line one value for all rank counts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from motifdeck_deck import Kind, ParsedDeck, Row
from motifdeck_extract.fit.align import Slot
from motifdeck_extract.fit.formulas import (
    FIXED,
    Formula,
    Shape,
    best_formula,
    face_shapes,
    number_text,
    other_shapes,
    share_shapes,
)
from motifdeck_extract.fit.grids import with_exceptions
from motifdeck_extract.fit.means import Meter, Use, items
from motifdeck_extract.fit.space import Space

HALOS = ("halo2d", "halo3d", "stencil")
SWEEPS = ("sweep2d", "sweep3d")
# A time below this share of every run's compute gets no formula of its own.
MINOR_TIME = 0.005
NUMBER = re.compile(r"(?<![\w.])\d+(?![\w.])")
NAME = re.compile(r"([a-z]\w*)")


class Unscalable(Exception):
    """Why a line cannot be written for any number of ranks."""


@dataclass
class Fitted:
    key: str
    formula: Formula
    text: str
    is_time: bool = False


@dataclass
class LineValues:
    slot: Slot
    meters: Sequence[Meter]
    space: Space
    peers: list[Slot]
    """The lines that state the same message's size, this one among them."""
    fitted: list[Fitted] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.axes = self.space.axes_for(self.slot)

    def kept(self, texts: dict[int, str]) -> str | None:
        """The text itself, if it is the same in all runs and holds for any ranks. Its tables come with it."""
        forms = []
        for run, text in texts.items():
            known = self.meters[run].job.tables
            # Names are at the odd places.
            parts = NAME.split(text)
            tables = {name: known[name] for name in parts[1::2] if name in known}
            if not all(map(_for_any_ranks, tables.values())) or re.search(r"pick\((rank|src|dst)\b", text):
                return None
            forms.append((run, parts, tables))
        if len({repr([tables.get(part, part) for part in parts]) for _, parts, tables in forms}) > 1:
            return None
        run, parts, tables = forms[0]
        names = {name: name if run == 0 else f"{name}_{run}" for name in tables}
        self.tables.update({names[name]: rows for name, rows in tables.items()})
        return "".join(names.get(part, part) for part in parts)

    def _fit(self, key: str, values: dict[int, float], expected: list[Shape], is_time: bool = False) -> Fitted:
        points = [(self.space.of_run(run), value) for run, value in values.items()]
        formula = best_formula([*expected, FIXED, *other_shapes(self.axes, self.space.size)], points)
        self.fitted.append(Fitted(key, formula, formula.text(is_time), is_time))
        return self.fitted[-1]

    def _means(self, key: str, item: int, slots: list[Slot]) -> dict[int, float]:
        means = {}
        for run in self.slot.statements:
            uses = [self.meters[run].use(slot.statements[run], key, item) for slot in slots if run in slot.statements]
            if times := sum(use.times for use in uses):
                means[run] = sum(use.total for use in uses) / times
        return means

    def sizes(self, key: str) -> str:
        texts = self.slot.texts(key)
        spans = self._spans() if key in ("bytes", "back_bytes") else []
        if not spans and (kept := self.kept(texts)):
            return kept
        count = max(len(items(text)) for text in texts.values())
        means = [self._means(key, item, self.peers) for item in range(count)]
        geometry = [face_shapes(span, self.space.size) for span in spans] or [self._shares()] * count
        # An axis that had one extent in all runs fits a constant too; the line's other sizes show which is meant.
        shrinks = any(len({round(mean) for mean in by_run.values()}) > 1 for by_run in means)
        first = [] if shrinks or (spans and self.space.size) else [FIXED]
        return ",".join(
            self._fit(f"{key}[{item}]" if count > 1 else key, by_run, first + geometry[item]).text
            if any(by_run.values())
            else "0"
            for item, by_run in enumerate(means)
        )

    def _spans(self) -> list[list[str]]:
        """For each of a halo's or sweep's sizes, the axes that its face spans."""
        if self.slot.first.head not in HALOS + SWEEPS:
            return []
        crossed = (axes for count in range(len(self.axes)) for axes in itertools.combinations(self.axes, count + 1))
        return [[axis for axis in self.axes if axis not in axes] for axes in crossed]

    def _shares(self) -> list[Shape]:
        line = self.slot.first
        peers = [self.axes[int(axis)] for axis in line.args["along"].split(",")] if "along" in line.args else ["ranks"]
        each_peer = [(axis, -1.0) for axis in peers] if line.head == "transpose" or "alltoall" in line.head else []
        return share_shapes(self.axes, self.space.size, *each_peer)

    def time(self, key: str) -> str | None:
        statements = self.slot.statements
        uses = {run: self.meters[run].use(s, key, 0) if key in s.args else Use(1, 0) for run, s in statements.items()}
        means = {run: use.total / use.times for run, use in uses.items() if use.times}
        if not any(means.values()):
            return None
        if all(use.total < MINOR_TIME * self.meters[run].whole.compute_ns for run, use in uses.items()):
            return number_text(round(fmean(means.values())), 3, is_time=True)
        surfaces = face_shapes(self.axes, self.space.size)[:1]
        text = self._fit(key, means, share_shapes(self.axes, self.space.size) + surfaces, is_time=True).text
        spread = _spread(next(iter(self.slot.texts(key).values())))
        return f"({text})*lognormal(1,{spread:.2g})" if spread else text

    def count(self, key: str, texts: dict[int, str]) -> str:
        """A loop's count. Where no formula is exact, each recorded run keeps its own."""
        if kept := self.kept(texts):
            return kept
        counts = {run: self._mean_count(run, text) for run, text in texts.items()}
        fitted = self._fit(key, counts, [FIXED])
        if fitted.formula.is_exact:
            return fitted.text
        return with_exceptions(fitted.text, {self.space.ranks[run]: round(count) for run, count in counts.items()})

    def _mean_count(self, run: int, text: str) -> float:
        if text.isdigit():
            return int(text)
        rows = self.meters[run].job.tables.get(text, [])
        if len(rows) == 1:
            return sum(value * times for value, times in rows[0].runs) / sum(times for _, times in rows[0].runs)
        if listed := re.fullmatch(r"pick\(i,([\d,]+)\)", text):
            return fmean(map(int, listed[1].split(",")))
        raise Unscalable("its count differs between ranks")

    def other(self, key: str, texts: dict[int, str]) -> str:
        """A value of the same form in all runs, with an exact formula for each number in it."""
        if kept := self.kept(texts):
            return kept
        forms = {NUMBER.sub("{}", text) for text in texts.values()}
        if len(forms) > 1 or not all(self.kept({run: text}) == text for run, text in texts.items()):
            raise Unscalable(f"its `{key}` follows no rule")
        numbers = []
        for column in zip(*map(NUMBER.findall, texts.values()), strict=True):
            if len(set(column)) == 1:
                numbers.append(column[0])
                continue
            fitted = self._fit(key, dict(zip(texts, map(float, column), strict=True)), [])
            if not fitted.formula.is_exact and self.slot.first.kind == Kind.OP and key in ("to", "from", "root"):
                raise Unscalable(f"its `{key}` follows no rule")
            numbers.append(fitted.text if forms == {"{}"} else f"round({fitted.text})")
        return forms.pop().format(*numbers)


def _for_any_ranks(rows: list[Row]) -> bool:
    return all(not row.pairs and row.ranks in ("", "0") for row in rows)


def _spread(time: str) -> float:
    """How much a time varies from call to call on one rank, as a share of its mean."""
    draws = re.findall(r"(?<!shared\()lognormal\(([\w.]+),([\w.]+)\)", time)
    if not draws:
        return 0
    mean, deviation = draws[-1]
    events = ParsedDeck(f"[OP] compute time=1+1000*{deviation}/{mean}").expand(1).events(0)
    return min(float(next(events)["gap_ns"] - 1) / 1000, 1)
