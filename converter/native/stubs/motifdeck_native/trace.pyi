from collections.abc import Sequence

from motifdeck_deck import Source

class Trace:
    source: Source
    summary_timing: bool
    unfinished_ranks: list[int]
    found_ranks: list[int]

class StepSurvey:
    ranks: int
    started_ms: int
    program: bytes
    launch: bytes
    found_ranks: list[int]

def open_step(nodes: Sequence[bytes], /) -> Trace: ...
def open_version_1(folder: bytes, ranks: Sequence[int], /) -> Trace: ...
def survey_step(nodes: Sequence[bytes], /) -> StepSurvey: ...
