"""Lists of access sizes: recovering them from counters, dealing them out to ranks, and shrinking them.

Sizes are the four commonest and then the histogram, adjusted until calls and bytes both match. A shrunk list has fewer
accesses, and smaller ones only where less than one is left.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import starmap
from operator import itemgetter, mul

Runs = list[tuple[int, int]]
"""Values, each with how many times it comes."""

KIB, MIB = 1 << 10, 1 << 20
FILE_BIN_EDGES = (100, KIB, 10 * KIB, 100 * KIB, MIB, 4 * MIB, 10 * MIB, 100 * MIB, 1024 * MIB)


def count_of(runs: Iterable[tuple[int, int]]) -> int:
    return sum(map(itemgetter(1), runs))


def bytes_of(runs: Iterable[tuple[int, int]]) -> int:
    return sum(starmap(mul, runs))


def largest_first(runs: Iterable[tuple[int, int]]) -> Runs:
    total: dict[int, int] = {}
    for size, times in runs:
        total[size] = total.get(size, 0) + times
    return sorted(((size, times) for size, times in total.items() if times > 0), reverse=True)


def fit(calls: int, total: int, bins: Sequence[int], edges: Sequence[int], known: Runs) -> Runs:
    """`calls` sizes that add up to `total`, with the histogram `bins` and the `known` sizes as far as these allow.

    Two writes of 900 bytes in all, one in the bin up to 100 and one in the bin from 101 to 1024, start from 0 and 101.
    The other 799 bytes are shared as the bins have room, 100 to 923, which gives 78 and 822.

    Darshan follows only some of a file's sizes, so what it calls known may contradict its totals.
    """
    if calls < 2:
        return [(total, 1)] * calls
    if (count_of(known), bytes_of(known)) == (calls, total):
        return largest_first(known)
    if sum(bins) == calls and min(bins) >= 0:
        for taken in range(len(known), -1, -1):
            if (runs := _fill_bins(total, bins, edges, known[:taken])) is not None:
                return largest_first(runs)
    return largest_first(_evenly(total, calls))


def bin_of(size: int, edges: Sequence[int]) -> int:
    return bisect_left(edges, size)


def _evenly(total: int, calls: int) -> Runs:
    size, longer = divmod(total, calls)
    return [(size + 1, longer), (size, calls - longer)]


def _fill_bins(total: int, bins: Sequence[int], edges: Sequence[int], known: Runs) -> Runs | None:
    left = list(bins)
    for size, times in known:
        left[bin_of(size, edges)] -= times
    lowest = [0, *(edge + 1 for edge in edges)]
    highest = [*edges, max(total, lowest[-1])]
    spare = total - bytes_of(known) - sum(low * calls for low, calls in zip(lowest, left, strict=True))
    rooms = [(high - low) * calls for low, high, calls in zip(lowest, highest, left, strict=True)]
    room = sum(rooms)
    if min(left) < 0 or not 0 <= spare <= room:
        return None
    runs = list(known)
    for low, calls, own_room in zip(lowest, left, rooms, strict=True):
        if calls > 0:
            extra = spare * own_room // max(1, room)
            spare, room = spare - extra, room - own_room
            runs += _evenly(low * calls + extra, calls)
    return runs


def split(runs: Iterable[tuple[int, int]], calls: int) -> tuple[Runs, Runs]:
    """The first `calls` values, and the rest."""
    head, tail = [], []
    for size, times in runs:
        taken = min(times, calls)
        calls -= taken
        head += [(size, taken)] * (taken > 0)
        tail += [(size, times - taken)] * (taken < times)
    return head, tail


def hand(runs: Runs, place: int, places: int) -> Runs:
    """What one place gets when the values are dealt round like cards."""
    if places == 1:
        return [run for run in runs if run[1] > 0] if place == 0 else []
    held, dealt = [], 0
    for size, times in runs:
        mine = (dealt + times - 1 - place) // places - (dealt - 1 - place) // places
        dealt += times
        held += [(size, mine)] * (mine > 0)
    return held if 0 <= place < places else []


def hand_changes(runs: Runs, places: int) -> set[int]:
    """The places whose hand may differ from that of the place before."""
    changes, dealt = {0, places}, 0
    for _, times in runs:
        dealt += times
        changes.add(dealt % places)
    return changes


def shrink(runs: Runs, fraction: float) -> Runs:
    """That fraction of the bytes: fewer accesses, and smaller ones only as far as whole accesses require."""
    if fraction == 1:
        return runs
    kept = []
    for size, times in runs:
        calls = max(1, round(times * fraction))
        smaller = round(size * times * fraction / calls)
        kept += [(smaller, calls)] * (smaller > 0)
    return kept
