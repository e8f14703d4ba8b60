"""Ember's own motifs. Each guesses its parameters from one deck line's events, and checks its traffic against them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from math import gcd, lcm, prod
from typing import Any

from motifdeck_deck import Source

# Ember reads every number as a C int.
MOST = 2**31 - 1
MOST_EVENTS = 100_000

Event = dict[str, Any]
Sends = Counter[tuple[int, int]]
"""Messages by receiver and size."""


@dataclass(frozen=True)
class Motif:
    name: str
    params: tuple[tuple[str, int], ...]
    compute_key: str = ""
    """The parameter for compute before each iteration, if it has one."""
    compute_ns: int = 0
    iterations: int = 1

    def __str__(self) -> str:
        compute = [(self.compute_key, self.compute_ns)] if self.compute_key else []
        pairs = [*self.params, *compute, ("iterations", self.iterations)]
        return " ".join([self.name, *(f"{key}={value}" for key, value in pairs)])

    def with_params(self, **values: int) -> "Motif":
        return replace(self, params=tuple((dict(self.params) | values).items()))


class Line:
    """One iteration of one deck line."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.ranks = source.ranks
        self.compute_ns: dict[int, int] = {}
        """Of the ranks looked at, less what the motif does itself."""

    def events(self, rank: int) -> list[Event]:
        events = list(islice(self._source.events(rank), MOST_EVENTS))
        self.compute_ns[rank] = sum(event.get("gap_ns", 0) for event in events)
        return [event for event in events if event["op"] != "compute"]

    def sends(self, rank: int) -> Sends:
        """Any other kind of call, or an end that was not reached, shows as a message to rank -1."""
        events = self.events(rank)
        sends = Counter((e["to"], e.get("bytes", 0)) for e in events if e["op"] in ("send", "sendrecv") and "to" in e)
        if len(events) == MOST_EVENTS or any(e["op"] not in ("send", "recv", "sendrecv", "wait") for e in events):
            sends[-1, 0] = 1
        return sends

    def matches(self, ranks: Iterable[int], sends_of: Callable[[int], Iterable[tuple[int, int]]]) -> bool:
        return all(self.sends(rank) == Counter(sends_of(rank)) for rank in ranks)


def _motif(name: str, compute_key: str = "", /, **params: int) -> Motif:
    return Motif(name, tuple(params.items()), compute_key)


BARRIER = _motif("Barrier", "compute")


def _collective(line: Line) -> Motif | None:
    calls = [[{k: v for k, v in e.items() if k != "gap_ns"} for e in line.events(r)] for r in (0, line.ranks - 1)]
    if calls[0] != calls[1] or len(calls[0]) != 1 or calls[0][0].keys() & {"comm", "request"}:
        return None
    op, size = calls[0][0]["op"], calls[0][0].get("bytes", 0)
    if op == "barrier":
        return BARRIER
    if op == "allreduce" and size and size % 8 == 0:
        return _motif("Allreduce", "compute", count=size // 8)
    if op == "bcast" and size and size % 8 == 0:
        return _motif("Bcast", "compute", count=size // 8, root=calls[0][0]["root"])
    if op == "allgather" and size % 4 == 0 and 0 < size * line.ranks <= MOST:
        return _motif("Allgather", "compute", count=size // 4, verify=0)
    if op == "alltoall" and 0 < size * line.ranks <= MOST:
        return _motif("Alltoall", "compute", bytes=size)
    return None


class _Grid:
    """Open, with the first axis fastest, as all of Ember's are."""

    def __init__(self, strides: Sequence[int], ranks: int) -> None:
        self.strides = [*strides, ranks, ranks, ranks][:3]
        self.axes = [b // a for a, b in zip(self.strides, [*self.strides[1:], ranks], strict=True)]
        self.fits = prod(self.axes) == ranks and self.strides[0] == 1

    def rank_at(self, place: Iterable[int]) -> int:
        return sum(at * stride for at, stride in zip(place, self.strides, strict=True))

    def samples(self) -> list[int]:
        """Corners, edges, faces and the inside."""
        return [*map(self.rank_at, product(*({0, length // 2, length - 1} for length in self.axes)))]

    def neighbours(self, rank: int, faces_only: bool) -> Iterable[tuple[int, tuple[int, ...]]]:
        for step in product((-1, 0, 1), repeat=3):
            place = [rank // stride % n + d for stride, n, d in zip(self.strides, self.axes, step, strict=True)]
            moves = sum(map(abs, step))
            if (moves == 1 if faces_only else moves) and all(
                0 <= at < n for at, n in zip(place, self.axes, strict=True)
            ):
                yield self.rank_at(place), step


def _first_sizes(line: Line) -> dict[int, int]:
    """What rank 0, a corner, sends to each peer. It is empty unless all of that is a message with a payload."""
    sizes = dict(sorted(line.sends(0)))
    return sizes if sizes and min(sizes) > 0 and 0 < min(sizes.values()) <= max(sizes.values()) <= MOST else {}


def _halo(line: Line, faces_only: bool) -> Motif | None:
    sizes = _first_sizes(line)
    peers, amounts = list(sizes), list(sizes.values())
    if len(peers) not in ((1, 2, 3) if faces_only else (3, 7)):
        return None
    grid = _Grid(peers if faces_only else peers[:2] + peers[3:4], line.ranks)
    if not faces_only:
        cell = amounts[-1]
        edges = [amounts[5], amounts[4], amounts[2]] if len(peers) == 7 else [amounts[1], amounts[0], cell]
        extents = [edge // cell for edge in edges]
    elif len(peers) == 3:
        ratios = [lcm(*amounts) // face for face in amounts]
        extents = [ratio // gcd(*ratios) for ratio in ratios]
        cell = amounts[0] // (extents[1] * extents[2])
    else:
        cell, extents = 1, [amounts[1] if len(peers) == 2 else 1, amounts[0], 1]

    def sends(rank: int) -> Iterable[tuple[int, int]]:
        for peer, step in grid.neighbours(rank, faces_only):
            yield peer, cell * prod(extent for extent, moves in zip(extents, step, strict=True) if not moves)

    if not grid.fits or not line.matches(grid.samples(), sends):
        return None
    shape = dict(zip(("pex", "pey", "pez", "nx", "ny", "nz"), grid.axes + extents, strict=True))
    name = "Halo3D" if faces_only else "Halo3D26"
    return _motif(name, "computetime", **shape, fields_per_cell=cell, datatype_width=1, doreduce=0)


def _sweep(line: Line) -> Motif | None:
    """Ember sweeps from each of the four corners twice."""
    sizes = _first_sizes(line)
    if len(sizes) not in (1, 2) or not (grid := _Grid(list(sizes), line.ranks)).fits:
        return None
    faces = [*sizes.values(), 1]
    blocks = line.sends(0)[1, faces[0]] // 4

    def sends(rank: int) -> list[tuple[int, int]]:
        return [(peer, faces[0 if step[0] else 1]) for peer, step in grid.neighbours(rank, True)] * 4 * blocks

    if not blocks or not line.matches(grid.samples(), sends):
        return None
    block_ns = round(sum(line.compute_ns.values()) / len(line.compute_ns) / (8 * blocks))
    shape = {"pex": grid.axes[0], "pey": grid.axes[1], "nx": faces[0], "ny": faces[1], "nz": blocks}
    return _motif("Sweep3D", **shape, kba=1, fields_per_cell=1, datatype_width=1, computetime=max(block_ns, 1))


def _pingpong(line: Line) -> Motif | None:
    if len(sizes := _first_sizes(line)) != 1:
        return None
    [(peer, size)] = sizes.items()
    partners = {0: [(peer, size)], peer: [(0, size)]}
    if not line.matches({0, 1, peer, line.ranks - 1}, lambda rank: partners.get(rank, [])):
        return None
    return _motif("PingPong", messageSize=size, rank2=peer)


def _any_halo(line: Line) -> Motif | None:
    return _halo(line, faces_only=True) or _halo(line, faces_only=False)


# Equal traffic is not enough: a sweep's messages wait for each other, and a halo's do not.
# Ember's Incast is left out, as it can crash after other motifs.
_BY_NAME = {"sweep3d": _sweep, "pingpong": _pingpong}
_BY_NAME |= dict.fromkeys(("halo2d", "halo3d", "stencil"), _any_halo)


def ember_motif(name: str, line: Line) -> Motif | None:
    motif = _BY_NAME.get(name, _collective)(line) if line.ranks > 1 else None
    return motif if motif and all(value <= MOST for _, value in motif.params) else None
