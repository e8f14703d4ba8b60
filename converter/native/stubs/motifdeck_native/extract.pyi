from collections.abc import Mapping, Sequence
from typing import Any, overload

from motifdeck_deck import Progress, Source

class Dismissed(Exception): ...

class Team:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, library: str, job: str, /) -> None: ...
    @property
    def size(self) -> int: ...
    @property
    def leads(self) -> bool: ...
    def disband(self, reason: str, /) -> None: ...

def convert(
    source: Source,
    exact: bool,
    io: bool,
    from_ns: int,
    to_ns: int | None,
    notes: Sequence[tuple[str, str]],
    comment: str,
    progress: Progress | None,
    team: Team,
    /,
) -> dict[str, Any]: ...
def tidy(source: Source, exact: bool, progress: Progress | None, /) -> Source: ...
def critical_path(source: Source, progress: Progress | None, /) -> tuple[float, float]: ...
def with_procedures(deck: str, /) -> str: ...

class Tape:
    def __init__(self, source: Source, progress: Progress | None, team: Team, /) -> None: ...
    def grids(self) -> list[tuple[list[int], list[int], float, int]]: ...
    def sketch(
        self,
        extents: Sequence[int],
        members: Sequence[int],
        hints: Sequence[tuple[str, Mapping[str, str], Sequence[int]]],
        fold: bool,
        progress: Progress | None,
        /,
    ) -> tuple[Any, ...]: ...
