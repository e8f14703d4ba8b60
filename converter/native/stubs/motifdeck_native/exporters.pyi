from collections.abc import Sequence
from typing import Literal

from motifdeck_deck import Progress, Source

def lower(
    source: Source,
    collectives: Sequence[str],
    communicators: bool,
    messages_on_communicators: bool,
    self_messages: bool,
    eager_bytes: int,
    max_message_bytes: int,
    max_collective_bytes: int,
    progress: Progress | None,
    /,
) -> Source: ...
def with_blocking_receives(lowered: Source, eager_bytes: int, progress: Progress | None, /) -> Source: ...
def with_receives_in_send_order(lowered: Source, progress: Progress | None, /) -> Source: ...
def side_by_side(lowered: Sequence[Source], ranks: int, /) -> Source: ...
def repeated(source: Source, rounds: int, /) -> Source: ...
def count_events(source: Source, rank: int, most_read: int, /) -> float: ...
def write_goal(source: Source, path: str, progress: Progress | None, /) -> None: ...
def write_actions(source: Source, prefix: str, progress: Progress | None, /) -> None: ...
def write_dumpi(source: Source, prefix: str, progress: Progress | None, /) -> None: ...
def append_flows(
    source: Source, path: str, label: str, ends: Sequence[int], elephant_bytes: int, progress: Progress | None, /
) -> None: ...
def write_otf2(
    source: Source,
    folder: str,
    reader: Literal["viewer", "tracer", "ember"],
    ranks_per_node: int,
    latency_ns: float,
    bytes_per_ns: float,
    progress: Progress | None,
    /,
) -> None: ...
