"""Finds the files whose every access DXT holds, and the offsets that it lacks.

Offsets that MPI-IO did not log are taken from the POSIX trace below it if the sizes agree, and are otherwise assumed to
be contiguous.
"""

from collections.abc import Sequence

import numpy as np

from motifdeck_darshan.findings import Findings
from motifdeck_darshan.layers import File
from motifdeck_darshan.log import SEGMENT, Log, Segments
from motifdeck_darshan.records import DIRECTIONS
from motifdeck_darshan.sizes import bytes_of, count_of
from motifdeck_darshan.visits import team_of

Accesses = dict[int, dict[str, Segments]]
"""By rank and direction."""

_NO_ACCESSES = {way: np.zeros(0, SEGMENT) for way in DIRECTIONS}
# The deck language's limit.
_MOST_OFFSET = 1 << 53


def complete_trace(log: Log, file: File, findings: Findings) -> Accesses | None:
    """The file's accesses, if DXT holds all that the counters of its layer count."""
    traced = log.dxt.get((file.layer, file.id))
    totals = {way: runs for way in DIRECTIONS if (runs := file.total(way))}
    if not totals:
        return None
    if traced is None:
        findings["incomplete_dxt_files"] += f"DXT_{file.layer.replace('-', '')}" in log.partial
        return None
    team = team_of(file, log.ranks)
    accesses = {rank: _NO_ACCESSES | {way: traced.get(rank, _NO_ACCESSES)[way] for way in totals} for rank in team}
    lacking = []
    for way, runs in totals.items():
        sizes, offsets = (np.concatenate([own[way][key] for own in accesses.values()]) for key in ("bytes", "offset"))
        if (len(sizes), sizes.sum()) != (count_of(runs), bytes_of(runs)) or sizes.min() < 0:
            findings["incomplete_dxt_files"] += 1
            return None
        lacking += [way] * bool(offsets.min() < 0 or offsets.max() > _MOST_OFFSET)
    for way in lacking:
        _supply_offsets([lists[way] for lists in accesses.values()], log.dxt.get(("POSIX", file.id), {}), team, way)
    findings["assumed_offset_files"] += bool(lacking)
    return accesses


def _supply_offsets(lists: list[Segments], posix: Accesses, team: Sequence[int], way: str) -> None:
    """From the POSIX accesses of the same sizes, or else with each rank's after those of the rank before."""
    below = [posix.get(rank, _NO_ACCESSES)[way] for rank in team]
    if not all(np.array_equal(own["bytes"], low["bytes"]) for own, low in zip(lists, below, strict=True)):
        pooled = np.sort(np.concatenate(below), order="start")
        below = []
        if len(pooled) == len(lists) * len(lists[0]):
            # Aggregators moved the pieces of each collective call, which lie in the file in rank order.
            below = list(np.sort(pooled.reshape(-1, len(lists)), order="offset", axis=1).T)
    below = below if all(((low["offset"] >= 0) & (low["offset"] <= _MOST_OFFSET)).all() for low in below) else []
    if below and all(np.array_equal(own["bytes"], low["bytes"]) for own, low in zip(lists, below, strict=True)):
        for own, low in zip(lists, below, strict=True):
            own["offset"] = low["offset"]
        return
    start = 0
    for own in lists:
        own["offset"] = start + np.cumsum(own["bytes"]) - own["bytes"]
        start += own["bytes"].sum()
