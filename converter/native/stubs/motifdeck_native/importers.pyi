from collections.abc import Mapping, Sequence
from typing import Literal

from motifdeck_deck import Progress, Source

def read_dumpi(path: bytes, ranks: int, files: Mapping[int, bytes], progress: Progress | None, /) -> Source: ...
def read_otf2(anchor: bytes, progress: Progress | None, /) -> Source: ...

class Timeline:
    def __init__(self, ranks: int, /) -> None: ...
    def add_barrier(self, at_ns: int, /) -> None: ...
    def add_traced(
        self,
        file: int,
        folder: int,
        mpiio: bool,
        dsync: bool,
        together: bool,
        collective_calls: Sequence[int],
        users: Sequence[tuple[int, bytes, bytes, int]],
        /,
    ) -> None: ...
    def add_counted(
        self,
        calls: Source,
        ranks: Sequence[int],
        joint: bool,
        timed: Literal["independent", "collective", "all"],
        clock: Sequence[tuple[float, int]],
        busy_ns: int,
        /,
    ) -> None: ...
    def finish(self, end_ns: int, trace: Source | None, /) -> Source: ...
