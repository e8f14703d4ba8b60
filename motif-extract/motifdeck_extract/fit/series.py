"""Writes a series of whole numbers, one for each use of a line, as a formula of the loop's index or as a table."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

from motifdeck_deck import Row
from motifdeck_native import extract

# A longer pick() no longer fits its line, and a table is shorter.
MOST_PICKED = 8


def cycle_of(values: Sequence[float]) -> Sequence[float]:
    """The shortest start that gives all the values when it is repeated."""
    return values[: extract.shortest_period(values)]


def by_index(values: Sequence[float], indices: Sequence[int]) -> list[float] | None:
    """The value at each index of the innermost loop, if that decides it."""
    found = dict(zip(indices, values, strict=False))
    if len(values) != len(indices) or list(map(found.get, indices)) != list(values):
        return None
    return [found.get(index, values[0]) for index in range(max(indices) + 1)]


class Tables:
    def __init__(self) -> None:
        self.rows: dict[str, list[Row]] = {}

    def _formula(self, texts: Sequence[str], which: Sequence[float], indices: Sequence[int]) -> str | None:
        if len(set(which)) == 1:
            return texts[int(which[0])]
        if (ordered := by_index(which, indices)) is None:
            return None
        cycle = [texts[int(at)] for at in cycle_of(ordered)]
        usual = Counter(cycle).most_common(1)[0][0]
        others = [at for at, text in enumerate(cycle) if text != usual]
        is_periodic = len(ordered) >= 2 * len(cycle) or others == [len(cycle) - 1]
        if not is_periodic:
            others = [at for at, value in enumerate(ordered) if texts[int(value)] != usual]
        if len(others) == 1 and len(cycle) > 2:
            test = f"i%{len(cycle)}=={others[0]}" if is_periodic else f"i=={others[0]}"
            conditions = {("0", "1"): test, ("1", "0"): test.replace("==", "!=")}
            return conditions.get((usual, cycle[others[0]]), f"if({test},{cycle[others[0]]},{usual})")
        return f"pick(i,{','.join(cycle)})" if len(cycle) <= MOST_PICKED else None

    def follows_index(self, which: Sequence[int], indices: Sequence[int]) -> bool:
        return self._formula(list(map(str, range(max(which) + 1))), which, indices) is not None

    def text(self, name: str, values: Sequence[float], indices: Sequence[int]) -> str:
        whole = list(map(round, values))
        distinct = {value: at for at, value in enumerate(dict.fromkeys(whole))}
        if formula := self._formula(list(map(str, distinct)), list(map(distinct.__getitem__, whole)), indices):
            return formula
        name += str(len(self.rows) + 1)
        self.rows[name] = [Row([(round(value), len(list(run))) for value, run in itertools.groupby(cycle_of(whole))])]
        return name

    def choice(self, texts: Sequence[str], which: Sequence[int], indices: Sequence[int]) -> str:
        """The formula that `which` names at each use."""
        if all(text.isdigit() for text in texts):
            return self.text("bytes", [int(texts[at]) for at in which], indices)
        if len(set(texts)) == 1:
            return texts[0]
        return self._formula(texts, which, indices) or f"pick({self.text('kind', which, indices)},{','.join(texts)})"
