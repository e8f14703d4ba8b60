"""Routes through a fat tree: by destination (D-mod-k), or from a table that spreads the large flows.

A route climbs until it is over its destination, and only the climb has choices. A table gives the port by which a
switch sends up the packets for one destination. That is what InfiniBand and CODES take, so all simulators get the same.

Tables are filled a level at a time. At one level, the flows from a switch to a destination are one *demand*. Its port
fixes two links: the one up from that switch, and the one down to its counterpart above the destination. So with leaves
0 and 1 each sending one demand to leaf 2, the two must take different ports or share a link down.

`optimal` colours the edges of the demands. Within a bundle of `multipath`, SST gives each packet the emptiest link, and
SimGrid spreads evenly.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from motifdeck.network.platform import Platform
from motifdeck.network.topology import FatTree

TABLED = ("greedy", "multipath", "optimal")
# Unless the platform says otherwise. A hundred such flows must share a link to weigh as much as the largest one.
LEAST_ELEPHANT_SHARE = 0.01

Flows = Mapping[tuple[int, int], float]


@dataclass
class Traffic:
    flows: Flows
    long_flows: Flows
    """Only in messages from the eager limit up."""
    messages: Flows


"""Bytes by source and destination node."""


class Demand(NamedTuple):
    level: int
    group: int
    place: int
    """Of the switch in its group."""
    destination: int


@dataclass
class Routes:
    """Links that a flow's packets use together are a bundle, and `tree` has one link for each."""

    tree: FatTree
    widths: tuple[int, ...]
    """The links in a bundle, by level."""
    table: dict[Demand, int] = field(default_factory=dict)
    elephants: int = 0

    def port(self, demand: Demand) -> int:
        below = self.tree.nodes_under(demand.level - 1)
        return self.table.get(demand, demand.destination // below % self.tree.ups[demand.level])

    def route(self, source: int, destination: int) -> Iterator[str]:
        """The links between switches."""
        place = 0
        for level in range(len(self.tree.ups)):
            span = self.tree.nodes_under(level)
            if source // span == destination // span:
                return
            port = self.port(Demand(level, source // span, place, destination))
            yield f"level{level}-up/{source // span}.{place}.{port}"
            yield f"level{level + 1}-down/{destination // span}.{place}.{port}"
            place += port * self.tree.switches_in_group(level)

    def link_widths(self) -> dict[str, int]:
        """By kind, the real links that one link of `tree` stands for."""
        kinds = ((f"level{level}-up", f"level{level + 1}-down") for level in range(len(self.widths)))
        return {kind: prod(self.widths[: level + 1]) for level, pair in enumerate(kinds) for kind in pair}

    def entries(self) -> Iterator[tuple[Demand, range]]:
        """The table for the real tree, with the ports up that each demand may take."""
        for demand, port in sorted(self.table.items()):
            width = self.widths[0]
            if demand.level == 0:
                yield demand, range(port * width, (port + 1) * width)
            else:
                yield from (
                    (demand._replace(place=demand.place * width + k), range(port, port + 1)) for k in range(width)
                )


_Side = tuple[str, int, int]
"""A switch as the start of links up, or as the end of links down."""


def _sides(tree: FatTree, demand: Demand) -> tuple[_Side, _Side]:
    return ("up", demand.group, demand.place), (
        "down",
        demand.destination // tree.nodes_under(demand.level),
        demand.place,
    )


class _Loads:
    """The bytes on the links of one level."""

    def __init__(self, tree: FatTree, level: int) -> None:
        self.tree = tree
        self.bytes: dict[_Side, list[float]] = defaultdict(lambda: [0.0] * tree.ups[level])

    def add(self, demand: Demand, port: int, size: float) -> None:
        for side in _sides(self.tree, demand):
            self.bytes[side][port] += size

    def lightest_port(self, demand: Demand, usual: int) -> int:
        """The one whose busier link has the least."""
        up, down = (self.bytes[side] for side in _sides(self.tree, demand))
        return min(range(len(up)), key=lambda port: (max(up[port], down[port]), up[port] + down[port], port != usual))

    def busiest_first(self) -> list[float]:
        return sorted((size for ports in self.bytes.values() for size in ports), reverse=True)


def _coloured(tree: FatTree, demands: list[Demand], ports: int) -> dict[Demand, int]:
    """Ports such that, of each `ports` demands that follow each other at a switch, no two share a link.

    Switches are split into vertices of at most that many demands, and the demands are then the edges of a bipartite
    graph, which has a colouring in `ports` colours (Koenig's theorem). An edge takes a colour that is free at its
    start. If its end has that colour, the path from there that alternates between it and one that is free at the end
    swaps the two.
    """
    seen: Counter[_Side] = Counter()
    ends: dict[Demand, list[tuple[_Side, int]]] = {}
    edge_at: dict[tuple[_Side, int], dict[int, Demand]] = defaultdict(dict)
    colours: dict[Demand, int] = {}
    for demand in demands:
        start, end = ends[demand] = [(side, seen[side] // ports) for side in _sides(tree, demand)]
        seen.update(_sides(tree, demand))
        colour, spare = (next(c for c in range(ports) if c not in edge_at[vertex]) for vertex in (start, end))
        path, vertex, wanted = [], end, colour
        while wanted in edge_at[vertex]:
            path.append(edge := edge_at[vertex][wanted])
            vertex, wanted = ends[edge][ends[edge][0] == vertex], colour + spare - wanted
        for edge in path:
            for vertex in ends[edge]:
                del edge_at[vertex][colours[edge]]
        colours |= {edge: colour + spare - colours[edge] for edge in path} | {demand: colour}
        for edge in [*path, demand]:
            for vertex in ends[edge]:
                edge_at[vertex][colours[edge]] = edge
    return colours


def _fill_level(routes: Routes, level: int, sizes: Mapping[Demand, float], large: set[Demand], optimal: bool) -> None:
    ordered = sorted(large, key=lambda demand: (-sizes[demand], demand))

    def placed(ports: Mapping[Demand, int]) -> tuple[list[float], dict[Demand, int]]:
        """Each large demand takes its port there, or else the lightest."""
        loads, chosen = _Loads(routes.tree, level), {}
        for demand in sizes.keys() - large:
            loads.add(demand, routes.port(demand), sizes[demand])
        for demand in ordered:
            chosen[demand] = ports[demand] if ports else loads.lightest_port(demand, routes.port(demand))
            loads.add(demand, chosen[demand], sizes[demand])
        return loads.busiest_first(), chosen

    tries = [placed({})]
    # The colouring cannot be bettered for flows of one size, but may be for others.
    if optimal:
        tries += [
            placed(_coloured(routes.tree, ordered, routes.tree.ups[level])),
            placed({d: routes.port(d) for d in large}),
        ]
    routes.table |= min(tries, key=lambda each: each[0])[1]


def routes_through(tree: FatTree, platform: Platform, flows: Flows) -> Routes:
    widths = tree.ups if platform.routing == "adaptive" else (1,) * len(tree.ups)
    if platform.routing == "multipath" and tree.ups:
        widths = (max(k for k in range(1, min(platform.paths, tree.ups[0]) + 1) if tree.ups[0] % k == 0), *widths[1:])
    bundled = FatTree(tree.downs, tuple(up // width for up, width in zip(tree.ups, widths, strict=True)))
    routes = Routes(bundled, widths)
    if platform.routing not in TABLED:
        return routes
    leaf = tree.downs[0]
    climbing = {pair: size for pair, size in flows.items() if pair[0] // leaf != pair[1] // leaf}
    least = platform.elephant or LEAST_ELEPHANT_SHARE * max(climbing.values(), default=0)
    routes.elephants = sum(size > least for size in climbing.values())
    waiting = [(Demand(0, source // leaf, 0, to), size, size > least) for (source, to), size in climbing.items()]
    for level in range(len(tree.ups)):
        sizes: dict[Demand, float] = defaultdict(float)
        for demand, size, _ in waiting:
            sizes[demand] += size
        large = {demand for demand, _, is_large in waiting if is_large}
        _fill_level(routes, level, sizes, large, platform.routing == "optimal")
        waiting = []
        for demand, size in sizes.items():
            group = demand.group // tree.downs[level + 1]
            if group != demand.destination // tree.nodes_under(level + 1):
                place = demand.place + routes.port(demand) * bundled.switches_in_group(level)
                waiting.append((Demand(level + 1, group, place, demand.destination), size, demand in large))
    return routes
