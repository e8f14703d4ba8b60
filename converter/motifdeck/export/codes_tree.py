"""A fat tree as part of one that CODES can build.

CODES builds trees of one radix, in pods of half that many leaves. So ours is laid inside a larger one of three levels,
with just as many links up from a leaf, and nothing else in that is used. 4,1:4 goes in one pod of radix 8, whose leaves
have 7 ports down and 1 up; only 4 of the 7 get nodes, and the taper stays 4.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from motifdeck.network.routing import Demand, Routes
from motifdeck.network.topology import FatTree
from motifdeck_deck import Error

# CODES names a node (64 << 32) + its number, and a switch ((level + 1) << 32) + its number.
NODE_NAMES = 64 << 32


@dataclass(frozen=True)
class CodesTree:
    tree: FatTree
    """Ours, made up to three levels."""
    tapering: int
    half: int
    """Of the radix."""
    pods: int

    @classmethod
    def around(cls, tree: FatTree) -> "CodesTree":
        if len(tree.downs) > 3:
            raise Error(f"CODES builds fat trees of at most three levels, and {tree.shape} has {len(tree.downs)}")
        tree = FatTree((*tree.downs, 1, 1)[:3], (*tree.ups, 1, 1)[:2])
        up = tree.ups[0]
        least_radix = max(2 * tree.downs[1], 2 * tree.ups[1], tree.downs[2], tree.downs[0] + up)
        radix = next(radix for radix in count(2 * up, up) if radix >= least_radix and radix % 2 == 0)
        # The top level may have no more switches than the bottom one.
        pods = next(n for n in count(tree.downs[2]) if up <= n * _largest_divisor(up, radix // n))
        return cls(tree, radix // up - 1, radix // 2, pods)

    @property
    def leaves(self) -> int:
        return self.pods * self.half

    @property
    def leaf_nodes(self) -> int:
        return self.tapering * self.tree.ups[0]

    @property
    def _pod_links(self) -> int:
        """Those from one switch at the top to each pod."""
        return _largest_divisor(self.tree.ups[0], 2 * self.half // self.pods)

    @property
    def _switches(self) -> tuple[int, int, int]:
        up = self.tree.ups[0]
        return self.leaves, self.pods * up, up // self._pod_links * self.half

    @property
    def table_lines(self) -> int:
        return sum(self._switches) * self.leaves * self.leaf_nodes

    def node(self, ours: int) -> int:
        leaf, place = divmod(ours, self.tree.downs[0])
        pod, leaf = divmod(leaf, self.tree.downs[1])
        return (pod * self.half + leaf) * self.leaf_nodes + place

    def port_kind(self, level: int, port: int) -> str:
        return f"level{level}-{'down' if port < (self.leaf_nodes, self.half, 2 * self.half)[level] else 'up'}"

    def _ports(self, routes: Routes, level: int, switch: int) -> Iterator[int]:
        """For each of our nodes, the port by which a switch reaches it."""
        (down, leaves, _), (up, _) = self.tree.downs, self.tree.ups
        levels_up = len(routes.tree.ups)
        for node in range(self.tree.nodes):
            leaf, pod = node // down, node // (down * leaves)
            if level == 0:
                ours = switch // self.half * leaves + switch % self.half
                climbs = leaf != ours and levels_up > 0
                yield self.leaf_nodes + routes.port(Demand(0, ours, 0, node)) if climbs else node % down
            elif level == 1:
                climbs = pod != switch // up and levels_up > 1
                yield self.half + routes.port(Demand(1, *divmod(switch, up), node)) if climbs else leaf % leaves
            else:
                yield pod * self._pod_links + self._descent(routes, switch, node)

    def _descent(self, routes: Routes, switch: int, node: int) -> int:
        """A switch at the top stands for several of ours, and cannot tell by which of them a packet came. It takes the
        one by which the destination is reached from the next pod, which is the only one under D-mod-k."""
        pods, leaves = self.tree.downs[2], self.tree.downs[1]
        if pods == 1:
            return 0
        other = (node // self.tree.nodes_under(1) + 1) % pods
        return routes.port(Demand(0, other * leaves, 0, node)) % self._pod_links

    @property
    def keeps_any_table(self) -> bool:
        return self.tree.downs[2] == 1 or self._pod_links == 1

    def write_tables(self, routes: Routes, folder: Path) -> None:
        """Every switch needs a file, with a line for every node, used or not."""
        folder.mkdir()
        names = [f"{NODE_NAMES + node:x} " for node in range(self.leaves * self.leaf_nodes)]
        places = [*map(self.node, range(self.tree.nodes))]
        number = 0
        for level, switches in enumerate(self._switches):
            for switch in range(switches):
                ports = [0] * len(names)
                for place, port in zip(places, self._ports(routes, level, switch), strict=True):
                    ports[place] = port
                text = "".join(f"{name}{port + 1}\n" for name, port in zip(names, ports, strict=True))
                (folder / f"0x{((level + 1) << 32) + number:016x}.lft").write_text(text)
                number += 1


def _largest_divisor(number: int, most: int) -> int:
    return next(divisor for divisor in range(max(most, 1), 0, -1) if number % divisor == 0)
