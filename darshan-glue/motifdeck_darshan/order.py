"""Where a rank's accesses fall in a file, as far as the POSIX counters tell.

Of 16 writes of 64 KiB by each of 4 ranks:

    consecutive  sequential  commonest gap  extent   order
    60           60          0              4 MiB    each rank has one stretch
    0            60          192 KiB        4 MiB    the ranks take turns, in segments of 64 KiB
    2            31          any            4 MiB    random
    60           60          0              1 MiB    all write the same bytes: 4 laps
"""

from dataclasses import dataclass
from typing import NamedTuple

from motifdeck_darshan.layers import File
from motifdeck_darshan.records import added
from motifdeck_darshan.sizes import Runs, bytes_of, count_of
from motifdeck_darshan.values import CALL_INDEX, NONE, RANK, Value, call, named, value

PLACE = named("place")
"""A rank's place among those that share the file."""


@dataclass(frozen=True)
class Order:
    random: bool = False
    segment_bytes: int = 0
    """The length of one rank's contiguous stretches, or 0 if it has just one."""
    gap_bytes: int = 0
    """Between the stretches of a file that one rank has to itself."""
    laps: float = 1
    """How many times each byte is moved."""


def order_of(file: File, direction: str, active_ranks: int) -> Order:
    top = file.total(direction)
    below = added([record.traffic[direction] for record in file.posix])
    calls, moved = count_of(below.sizes), bytes_of(below.sizes)
    if not moved or not below.extent_bytes:
        return Order()
    laps = bytes_of(top) / below.extent_bytes
    # Rounded to whole laps: a header that is written twice is no second one.
    if laps >= 1.5:
        return Order(laps=laps)
    # STDIO has an extent, but does not count sequential accesses.
    if file.layer == "STDIO" or count_of(top) < 2 * active_ranks:
        return Order()
    gap = max(record.gap_bytes for record in file.posix)
    writers = sum(record.active_ranks for record in file.posix if record.traffic[direction].sizes)
    if writers < active_ranks:
        # One aggregator that moves each rank's piece in turn skips the rest of that rank's block.
        one_for_one = writers == 1 and calls == count_of(top) and gap > 0
        return Order(segment_bytes=gap + moved // calls) if one_for_one else Order()
    # Beyond a layer's own metadata (see choice.py), POSIX shows the library's order and not the program's.
    if calls != count_of(top) and abs(moved - bytes_of(top)) > 0.1 * moved:
        return Order()
    # In a random order half the accesses lie beyond the last, and in any regular one nearly all.
    if below.sequential + writers < 0.7 * calls:
        return Order(random=True)
    stretches = round((calls - below.consecutive) / writers)
    if stretches < 2 or gap == 0:
        return Order()
    return Order(segment_bytes=round(moved / writers / stretches), gap_bytes=gap)


class Layout(NamedTuple):
    """An order, worked out for the sizes and ranks that the deck has."""

    offset: Value | None = None
    """In terms of CALL_INDEX and PLACE. Without it, each access follows the last."""
    motif_keys: tuple[tuple[str, str | int], ...] | None = ()
    """What says the same to the read and write motifs, or None if they cannot."""


def layout_of(order: Order, runs: Runs, span_bytes: int, sharers: int) -> Layout:
    """`runs` are the busiest rank's sizes, and `span_bytes` all that it moves."""
    calls, largest = count_of(runs), max(size for size, _ in runs)
    if order.laps > 1:
        regions = max(1, round(sharers / order.laps))
        lap_calls = -(-calls // max(1, round(order.laps / sharers)))
        if regions == 1 and lap_calls == calls:
            return Layout(None, None if sharers > 1 else ())
        return Layout(_every(lap_calls, PLACE % regions * span_bytes), None)
    place = PLACE if sharers > 1 else value(0)
    if order.random and calls > 1:
        shuffled = call("permute", CALL_INDEX % calls, calls, RANK)
        return Layout(place * span_bytes + shuffled * (bytes_of(runs) // calls), (("order", "random"),))
    # With sizes far apart, equal segments would leave the file mostly holes.
    if order.segment_bytes and 0 < largest * calls <= 2 * bytes_of(runs):
        segment_calls = max(1, round(order.segment_bytes / largest))
        block = segment_calls * largest
        stride = sharers * block if sharers > 1 else block + order.gap_bytes
        if segment_calls < calls:
            keys = (("segments", calls // segment_calls), *([("stride", stride)] * (sharers == 1)))
            offset = _every(segment_calls, CALL_INDEX // segment_calls * stride + place * block)
            return Layout(offset, keys if calls % segment_calls == 0 else None)
    return Layout(call("if", CALL_INDEX.joined("==", 0), place * span_bytes, NONE) if sharers > 1 else None)


def _every(calls: int, start: Value) -> Value:
    """Goes to `start` for the first of every so many calls."""
    return call("if", (CALL_INDEX % calls).joined("==", 0), start, NONE) if calls > 1 else start
