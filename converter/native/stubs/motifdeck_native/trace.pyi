from collections.abc import Sequence

from motifdeck_deck import Source

def open_trace(folder: bytes, ranks: Sequence[int], /) -> tuple[Source, bool, list[int]]: ...
