"""Where a rank's accesses fall in a file, as far as the POSIX counters tell."""

from dataclasses import dataclass

from motifdeck_darshan.layers import File, added
from motifdeck_darshan.sizes import Runs, bytes_of, count_of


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
    if calls != count_of(top) and abs(moved - bytes_of(top)) > 0.1 * moved:
        return Order()
    if below.sequential + writers < 0.7 * calls:
        return Order(random=True)
    stretches = round((calls - below.consecutive) / writers)
    if stretches < 2 or gap == 0:
        return Order()
    return Order(segment_bytes=round(moved / writers / stretches), gap_bytes=gap)


@dataclass(frozen=True)
class Layout:
    """An order, worked out for the sizes and ranks that the deck has."""

    offset: str = ""
    """An expression in `i` and `{place}`, the rank's place among those that share the file; empty for none."""
    motif_keys: tuple[tuple[str, str], ...] | None = ()
    """What says the same to the read and write motifs, or None if they cannot."""


def layout_of(order: Order, runs: Runs, span_bytes: int, sharers: int) -> Layout:
    """`runs` are the busiest rank's sizes, and `span_bytes` all that it moves."""
    calls, largest = count_of(runs), max(size for size, _ in runs)
    if order.laps > 1:
        regions = max(1, round(sharers / order.laps))
        lap_calls = -(-calls // max(1, round(order.laps / sharers)))
        start = f"{{place}}%{regions}*{span_bytes}" if regions > 1 else "0"
        if regions == 1 and lap_calls == calls:
            return Layout("", None if sharers > 1 else ())
        return Layout(f"if(i%{lap_calls}==0,{start},none)" if lap_calls > 1 else start, None)
    start = f"{{place}}*{span_bytes}" if sharers > 1 else "0"
    if order.random and calls > 1:
        return Layout(f"{start}+permute(i%{calls},{calls},rank)*{bytes_of(runs) // calls}", (("order", "random"),))
    # With sizes far apart, equal segments would leave the file mostly holes.
    if order.segment_bytes and 0 < largest * calls <= 2 * bytes_of(runs):
        segment_calls = max(1, round(order.segment_bytes / largest))
        block = segment_calls * largest
        stride = sharers * block if sharers > 1 else block + order.gap_bytes
        if segment_calls < calls:
            keys = (("segments", str(calls // segment_calls)), *([("stride", str(stride))] * (sharers == 1)))
            start = f"i//{segment_calls}*{stride}" + (f"+{{place}}*{block}" if sharers > 1 else "")
            offset = f"if(i%{segment_calls}==0,{start},none)" if segment_calls > 1 else start.replace("//1*", "*")
            return Layout(offset, keys if calls % segment_calls == 0 else None)
    return Layout(f"if(i==0,{start},none)" if sharers > 1 else "")
