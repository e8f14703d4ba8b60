from collections.abc import Sequence
from typing import Any

from motifdeck_deck import Progress, Source

def convert(
    source: Source,
    exact: bool,
    hints: Sequence[tuple[int, str, Sequence[tuple[str, str]]]],
    notes: Sequence[tuple[str, str]],
    comment: str,
    progress: Progress | None,
    /,
) -> dict[str, Any]: ...
def tidy(source: Source, progress: Progress | None, /) -> Source: ...
