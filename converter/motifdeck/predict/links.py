"""What a simulator says of each link, and its summary by level."""

import re
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple


class Link(NamedTuple):
    """A port and the link that it sends on. The amounts are shares of the time; only SST gives the last three."""

    kind: str
    """See network/topology.py."""
    load: float
    """Its bytes, over what it could have carried."""
    stalled: float | None = None
    """With packets to send, and no room at the far end."""
    idle: float | None = None
    crossbar: float | None = None
    """With a packet that came in by it waiting to cross the switch."""

    @property
    def level(self) -> str:
        name = self.kind.removesuffix("-up").removesuffix("-down")
        return {"level0": "leaves", "node": "nodes", "router": "routers"}.get(name, re.sub(r"(\d+)", r" \1", name))

    @property
    def direction(self) -> str:
        return self.kind.partition("-")[2]


class LevelShares(NamedTuple):
    """Means over the ports of one kind that sent anything."""

    name: str
    ports: int
    load: float
    most_load: float
    stalled: float | None
    most_stalled: float | None
    idle: float | None
    crossbar: float | None


def by_kind(links: Iterable[Link]) -> list[list[Link]]:
    """Those in use, from the nodes outwards."""
    kinds = defaultdict(list)
    for link in links:
        if link.load > 0:
            kinds[link.kind].append(link)
    return [
        kinds[kind] for kind in sorted(kinds, key=lambda k: (not k.startswith(("node", "router")), k == "global", k))
    ]


def level_shares(links: Iterable[Link]) -> list[LevelShares]:
    def given(values: Iterable[float | None]) -> list[float]:
        return [value for value in values if value is not None]

    shares = []
    for own in by_kind(links):
        loads = [link.load for link in own]
        stalled, idle, crossbar = (given(getattr(link, key) for link in own) for key in ("stalled", "idle", "crossbar"))
        timed = (fmean(stalled), max(stalled), fmean(idle), fmean(crossbar)) if stalled else (None,) * 4
        name = f"{own[0].level} {own[0].direction}".strip()
        shares.append(LevelShares(name, len(own), fmean(loads), max(loads), *timed))
    return shares


def shares_table(shares: list[LevelShares]) -> list[list[str]]:
    """With its titles first."""
    rows = [["ports in use", "count", "mean load", "most load"]]
    if shares[0].stalled is not None:
        rows[0] += ["stalled", "active", "idle", "most stalled", "waiting for crossbar"]
    for each in shares:
        amounts: list[float | None] = [each.load, each.most_load]
        if each.stalled is not None and each.idle is not None:
            amounts += [each.stalled, max(0, 1 - each.stalled - each.idle), each.idle, each.most_stalled, each.crossbar]
        rows.append([each.name, f"{each.ports:,}", *(f"{amount:.1%}" for amount in amounts)])
    return rows
