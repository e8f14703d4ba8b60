"""Networks and their shapes, in SST Merlin's notation."""

import re
from dataclasses import dataclass
from itertools import count
from math import ceil, prod

MOST_NODES = 2**24
SHAPE_FORMS = {
    "fattree": "down,up ports at each level, leaves first, and only down at the top, such as 18,18:4",
    "dragonfly": "nodes per router:routers per group:links between two groups:groups, such as 4:8:2:9",
    "torus": "the routers along each axis, such as 8x8x4",
}


@dataclass(frozen=True)
class FatTree:
    downs: tuple[int, ...]
    ups: tuple[int, ...]
    """One fewer than `downs`."""
    name = "fattree"

    @classmethod
    def holding(cls, nodes: int) -> "FatTree":
        """Of 32-port switches, until three levels of them are too few."""
        half = next(half for half in count(16, 8) if 2 * half**3 >= nodes)
        if nodes <= half:
            return cls((nodes,), ())
        levels = 1 if nodes <= 2 * half**2 else 2
        return cls((*[half] * levels, ceil(nodes / half**levels)), (half,) * levels)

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

    def _switches_at(self, level: int) -> int:
        return prod(self.downs[level + 1 :]) * prod(self.ups[:level])

    @property
    def switches(self) -> int:
        return sum(map(self._switches_at, range(len(self.downs))))

    @property
    def cables(self) -> int:
        return self.nodes + sum(self._switches_at(level) * up for level, up in enumerate(self.ups))

    @property
    def longest_route_links(self) -> int:
        return 2 * len(self.downs)


@dataclass(frozen=True)
class Dragonfly:
    nodes_per_router: int
    routers_per_group: int
    links_between_groups: int
    groups: int
    name = "dragonfly"
    taper = 1
    longest_route_links = 5

    @classmethod
    def holding(cls, nodes: int) -> "Dragonfly":
        """Balanced: a router has as many global links as nodes, and a group twice as many routers."""
        per_router = next(n for n in count(1) if 2 * n**2 * (2 * n**2 + 1) >= nodes)
        per_group = 2 * per_router**2
        groups = max(2, ceil(nodes / per_group))
        return cls(per_router, 2 * per_router, per_group // (groups - 1), groups)

    @property
    def shape(self) -> str:
        return f"{self.nodes_per_router}:{self.routers_per_group}:{self.links_between_groups}:{self.groups}"

    @property
    def switches(self) -> int:
        return self.routers_per_group * self.groups

    @property
    def nodes(self) -> int:
        return self.nodes_per_router * self.switches

    @property
    def cables(self) -> int:
        local = self.switches * (self.routers_per_group - 1) // 2
        return self.nodes + local + self.links_between_groups * self.groups * (self.groups - 1) // 2

    @property
    def global_links_per_router(self) -> int:
        return ceil(self.links_between_groups * (self.groups - 1) / self.routers_per_group)

    def gateway(self, group: int, other: int, link: int) -> int:
        """The router in `group` that holds one of its links to `other`."""
        port = link * (self.groups - 1) + other - (other > group)
        return group * self.routers_per_group + port % self.routers_per_group


@dataclass(frozen=True)
class Torus:
    axes: tuple[int, ...]
    name = "torus"
    taper = 1

    @classmethod
    def holding(cls, nodes: int) -> "Torus":
        axes = [2, 2, 2]
        while prod(axes) < nodes:
            axes[axes.index(min(axes))] += 1
        return cls(tuple(axes))

    @property
    def shape(self) -> str:
        return "x".join(map(str, self.axes))

    @property
    def nodes(self) -> int:
        return prod(self.axes)

    @property
    def switches(self) -> int:
        return self.nodes

    @property
    def cables(self) -> int:
        return self.nodes * (1 + len(self.axes))

    @property
    def longest_route_links(self) -> int:
        return 2 + sum(length // 2 for length in self.axes)


Network = FatTree | Dragonfly | Torus
KINDS: dict[str, type[Network]] = {kind.name: kind for kind in (FatTree, Dragonfly, Torus)}


def parse_topology(text: str) -> str:
    if (name := re.sub(r"[-_\s]", "", text.lower())) not in KINDS:
        raise ValueError(f"write {', '.join(KINDS)}, not {text.strip()!r}")
    return name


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
    else:
        forms = "; ".join(f"for {name}, {form}" for name, form in SHAPE_FORMS.items())
        raise ValueError(f"{text.strip()!r} is not a shape. Write: {forms}")
    if 0 in numbers:
        raise ValueError(f"the shape {shape} has a 0; every number must be at least 1")
    if max(network.nodes, network.switches, *numbers) > MOST_NODES:
        raise ValueError(f"the shape {shape} is too large; the limit is {MOST_NODES:,} nodes or switches")
    return network
