"""Networks and their shapes, in SST Merlin's notation, and wired and routed as Merlin does it.

A link is one direction of a cable, and is named KIND/PLACE. Its kind is that of the port that sends on it, such as
`level0-up` or `global`, and results are grouped by kind.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import ceil, prod

MOST_NODES = 2**24
SHAPE_FORMS = {
    "fattree": "down,up ports at each level, leaves first, and only down at the top, such as 18,18:4",
    "dragonfly": "nodes per router:routers per group:links between two groups:groups, such as 4:8:2:9",
    "torus": "the routers along each axis, such as 8x8x4",
    "hyperx": "the routers along each axis:nodes per router, such as 8x8:4",
}
DEFAULT_RADIX = 32


@dataclass(frozen=True)
class FatTree:
    downs: tuple[int, ...]
    ups: tuple[int, ...]
    """One fewer than `downs`."""
    name = "fattree"
    to_node = "level0-down"

    @classmethod
    def holding(cls, nodes: int, radix: int = 0, taper: float = 1) -> "FatTree":
        """In the fewest levels. With no radix, of 32-port switches until three levels of them are too few."""
        radix = radix or next(radix for radix in count(DEFAULT_RADIX, 16) if radix**3 >= 4 * nodes)
        half = radix // 2
        if nodes <= half:
            return cls((nodes,), ())
        up = min(radix - 1, max(1, int(radix / (1 + taper) + 0.5)))
        downs, ups = [half if taper == 1 else radix - up], [half if taper == 1 else up]
        while prod(downs) * radix < nodes:
            downs, ups = [*downs, half], [*ups, half]
        return cls((*downs, ceil(nodes / prod(downs))), tuple(ups))

    def tapered(self, taper: float) -> "FatTree":
        """With the leaves' links upwards cut by this factor, to the nearest whole link."""
        return FatTree(self.downs, (max(1, int(self.ups[0] / taper + 0.5)), *self.ups[1:])) if self.ups else self

    @property
    def taper(self) -> float:
        return self.downs[0] / self.ups[0] if self.ups else 1

    @property
    def shape(self) -> str:
        return "".join(f"{down},{up}:" for down, up in zip(self.downs, self.ups, strict=False)) + str(self.downs[-1])

    @property
    def nodes(self) -> int:
        return prod(self.downs)

    def nodes_under(self, level: int) -> int:
        """Those that a switch reaches downwards. The switches that reach the same ones are a group."""
        return prod(self.downs[: level + 1])

    def switches_in_group(self, level: int) -> int:
        return prod(self.ups[:level])

    def switches_at(self, level: int) -> int:
        return prod(self.downs[level + 1 :]) * self.switches_in_group(level)

    @property
    def routers(self) -> int:
        return sum(map(self.switches_at, range(len(self.downs))))

    @property
    def ports(self) -> int:
        return max(down + up for down, up in zip(self.downs, (*self.ups, 0), strict=True))

    def switches(self, radix: int) -> int:
        """The top level's narrow routers share switches: 64,64:4 has 64 of 4 ports, which fit in 2 of radix 128."""
        top = self.switches_at(len(self.ups))
        return self.routers - top + ceil(top * self.downs[-1] / radix)

    @property
    def cables(self) -> int:
        return self.nodes + sum(self.switches_at(level) * up for level, up in enumerate(self.ups))

    @property
    def longest_route_links(self) -> int:
        return 2 * len(self.downs)

    def port_kind(self, level: int, port: int) -> str:
        return f"level{level}-{'down' if port < self.downs[level] else 'up'}"


class _Direct:
    """What networks share in which every router has nodes."""

    taper = 1
    to_node = "router-down"

    @property
    def routers(self) -> int:
        raise NotImplementedError

    def switches(self, radix: int) -> int:
        return self.routers


@dataclass(frozen=True)
class Dragonfly(_Direct):
    nodes_per_router: int
    routers_per_group: int
    links_between_groups: int
    groups: int
    name = "dragonfly"
    longest_route_links = 5

    @classmethod
    def holding(cls, nodes: int, radix: int = 0) -> "Dragonfly":
        """Balanced: a router has as many global links as nodes, and a group twice as many routers."""
        per_router = next(n for n in count(1) if 2 * n**2 * (2 * n**2 + 1) >= nodes)
        per_router = max(per_router, (radix + 1) // 4)
        per_group = 2 * per_router**2
        groups = max(2, ceil(nodes / per_group))
        return cls(per_router, 2 * per_router, per_group // (groups - 1), groups)

    @property
    def shape(self) -> str:
        return f"{self.nodes_per_router}:{self.routers_per_group}:{self.links_between_groups}:{self.groups}"

    @property
    def routers(self) -> int:
        return self.routers_per_group * self.groups

    @property
    def nodes(self) -> int:
        return self.nodes_per_router * self.routers

    @property
    def cables(self) -> int:
        local = self.routers * (self.routers_per_group - 1) // 2
        return self.nodes + local + self.links_between_groups * self.groups * (self.groups - 1) // 2

    @property
    def global_links_per_router(self) -> int:
        return ceil(self.links_between_groups * (self.groups - 1) / self.routers_per_group)

    @property
    def ports(self) -> int:
        return self.nodes_per_router + self.routers_per_group - 1 + self.global_links_per_router

    def gateway(self, group: int, other: int, link: int) -> int:
        """The router in `group` that holds one of its links to `other`. Each router takes the next run of links, and
        the last routers one fewer, if they do not go evenly."""
        place = link * (self.groups - 1) + other - (other > group)
        most = self.global_links_per_router
        full = self.links_between_groups * (self.groups - 1) - (most - 1) * self.routers_per_group
        router = place // most if place < full * most else full + (place - full * most) // (most - 1)
        return group * self.routers_per_group + router

    def route(self, source: int, destination: int) -> Iterator[str]:
        """The links between routers on a shortest way."""
        here, there = source // self.nodes_per_router, destination // self.nodes_per_router
        group, other = here // self.routers_per_group, there // self.routers_per_group
        if group != other:
            link = source % self.links_between_groups
            if (out := self.gateway(group, other, link)) != here:
                yield f"local/{here}.{out}"
            yield f"global/{group}.{other}.{link}"
            here = self.gateway(other, group, link)
        if here != there:
            yield f"local/{here}.{there}"

    def port_kind(self, level: int, port: int) -> str:
        port -= self.nodes_per_router
        return self.to_node if port < 0 else "local" if port < self.routers_per_group - 1 else "global"


@dataclass(frozen=True)
class _Grid(_Direct):
    """Routers on a grid whose first axis is the fastest. A route goes axis by axis."""

    axes: tuple[int, ...]
    nodes_per_router: int = 1

    def _ports_along(self, length: int) -> int:
        raise NotImplementedError

    def _step(self, at: int, goal: int, length: int) -> int:
        raise NotImplementedError

    @property
    def shape(self) -> str:
        return "x".join(map(str, self.axes))

    @property
    def routers(self) -> int:
        return prod(self.axes)

    @property
    def nodes(self) -> int:
        return self.routers * self.nodes_per_router

    @property
    def ports(self) -> int:
        return self.nodes_per_router + sum(map(self._ports_along, self.axes))

    @property
    def cables(self) -> int:
        return self.nodes + self.routers * (self.ports - self.nodes_per_router) // 2

    def route(self, source: int, destination: int) -> Iterator[str]:
        here, there, stride = source // self.nodes_per_router, destination // self.nodes_per_router, 1
        for axis, length in enumerate(self.axes):
            while (at := here // stride % length) != (goal := there // stride % length):
                last, here = here, here + stride * (self._step(at, goal, length) - at)
                yield f"axis{axis}/{last}.{here}"
            stride *= length

    def port_kind(self, level: int, port: int) -> str:
        for axis, length in enumerate(self.axes):
            if (port := port - self._ports_along(length)) < 0:
                return f"axis{axis}"
        return self.to_node


@dataclass(frozen=True)
class Torus(_Grid):
    name = "torus"

    @classmethod
    def holding(cls, nodes: int, radix: int = 0) -> "Torus":
        axes = [2, 2, 2]
        while prod(axes) < nodes:
            axes[axes.index(min(axes))] += 1
        return cls(tuple(axes))

    def _ports_along(self, length: int) -> int:
        return 2

    def _step(self, at: int, goal: int, length: int) -> int:
        return (at + (1 if (goal - at) % length <= length // 2 else -1)) % length

    @property
    def longest_route_links(self) -> int:
        return 2 + sum(length // 2 for length in self.axes)


@dataclass(frozen=True)
class HyperX(_Grid):
    """Each router has a link to every other along each axis."""

    name = "hyperx"

    @classmethod
    def holding(cls, nodes: int, radix: int = 0) -> "HyperX":
        """In two axes. A router has half as many nodes as an axis has routers, which gives it full bisection."""
        per_router = max(next(n for n in count(1) if 4 * n**3 >= nodes), (radix + 2) // 5)
        routers = ceil(nodes / per_router)
        side = max(2, ceil(routers**0.5))
        return cls((side, max(2, ceil(routers / side))), per_router)

    def _ports_along(self, length: int) -> int:
        return length - 1

    def _step(self, at: int, goal: int, length: int) -> int:
        return goal

    @property
    def shape(self) -> str:
        return f"{super().shape}{'x1' * (len(self.axes) == 1)}:{self.nodes_per_router}"

    @property
    def longest_route_links(self) -> int:
        return 2 + len(self.axes)


Network = FatTree | Dragonfly | Torus | HyperX
KINDS: dict[str, type[Network]] = {kind.name: kind for kind in (FatTree, Dragonfly, Torus, HyperX)}


def parse_topology(text: str) -> str:
    if (name := re.sub(r"[-_\s]", "", text.lower())) not in KINDS:
        raise ValueError(f"write {', '.join(KINDS)}, not {text.strip()!r}")
    return name


def shape_for(shape: Network, topologies: list[str]) -> Network:
    """8x8 is a torus, unless a HyperX is all that is asked for: that then has one node on each router."""
    return (
        HyperX(shape.axes)
        if isinstance(shape, Torus) and "hyperx" in topologies and "torus" not in topologies
        else shape
    )


def parse_shape(text: str) -> Network:
    """The notation tells the topology. Raises ValueError."""
    shape = re.sub(r"\s*([,:x])\s*", r"\1", text.strip().lower())
    numbers = tuple(int(digits[:9]) for digits in re.findall("[0-9]+", shape))
    network: Network
    if re.fullmatch(r"([0-9]+,[0-9]+:){0,7}[0-9]+", shape):
        network = FatTree(numbers[::2], numbers[1::2])
    elif re.fullmatch(r"([0-9]+:){3}[0-9]+", shape):
        network = Dragonfly(*numbers)
    elif re.fullmatch(r"[0-9]+(x[0-9]+){1,7}", shape):
        network = Torus(tuple(length for length in numbers if length != 1) or (1,))
    elif re.fullmatch(r"[0-9]+(x[0-9]+){1,7}:[0-9]+", shape):
        network = HyperX(tuple(length for length in numbers[:-1] if length != 1) or (1,), numbers[-1])
    else:
        forms = "; ".join(f"for {name}, {form}" for name, form in SHAPE_FORMS.items())
        raise ValueError(f"{text.strip()!r} is not a shape. Write: {forms}")
    if 0 in numbers:
        raise ValueError(f"the shape {shape} has a 0; every number must be at least 1")
    if max(network.nodes, network.routers, *numbers) > MOST_NODES:
        raise ValueError(f"the shape {shape} is too large; the limit is {MOST_NODES:,} nodes or switches")
    return network
