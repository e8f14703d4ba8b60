"""Finds where a rank must wait for another's use of a file. A log has no messages, so barriers stand in for them.

Visits are taken in order of start. One that must follow another rank's visit begins a new round, unless that one is
already in an earlier round, and a barrier lies between two rounds:

    round 0   rank 0 writes a    rank 1 writes b
    round 1   rank 0 reads b     rank 1 reads a     rank 1 reads b
"""

from motifdeck_darshan.visits import Visit


def divide_into_rounds(visits: list[Visit]) -> list[float]:
    """Sets each visit's `round`, `first` and `awaited`, and returns when each round after the first begins."""
    starts_s: list[float] = []
    used: set[int] = set()
    # This round's visits to each file.
    users: dict[int, list[Visit]] = {}
    for visit in sorted(visits, key=lambda visit: visit.start_s):
        if visit.sweeps:
            for earlier in users.get(visit.file.id, []):
                earlier.awaited = earlier.awaited or _must_follow(visit, earlier)
            if any(earlier.awaited for earlier in users.get(visit.file.id, [])):
                starts_s.append(visit.start_s)
                users = {}
            users.setdefault(visit.file.id, []).append(visit)
            visit.first = visit.file.id not in used
            used.add(visit.file.id)
        visit.round = len(starts_s)
    return starts_s


def _must_follow(visit: Visit, earlier: Visit) -> bool:
    # A rank keeps its own order, opening a file together is a meeting, and DXT's accesses are ordered byte by byte.
    ordered = (visit.team == earlier.team and len(visit.team) == 1) or (visit.file is earlier.file and visit.together)
    return (visit.writes or earlier.writes) and not ordered and not (visit.traced and earlier.traced)
