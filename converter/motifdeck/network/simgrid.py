"""A layout as SimGrid's platform and host files, for both `export --to simgrid` and `predict`."""

from collections.abc import Iterator
from itertools import pairwise, permutations
from pathlib import Path

from motifdeck.network.layout import Layout
from motifdeck.network.platform import Platform
from motifdeck.network.quantities import Curve, value_at
from motifdeck.network.topology import Dragonfly, FatTree
from motifdeck_deck import Error

# A dragonfly's file lists a route for each pair of routers.
MOST_DRAGONFLY_ROUTERS = 1024
SMPIRUN_OPTIONS = ("-platform", "platform.xml", "-hostfile", "hosts")
ENVELOPE_BYTES = 16
# The collectives that SMPI runs itself, on short buffers. It has one algorithm for all sizes, unless it is given a
# selector, and those of version 3.32 crash on some.
ALGORITHMS = {
    "barrier": "ompi_bruck",
    "bcast": "binomial_tree",
    "reduce": "binomial",
    "allreduce": "rdb",
    "allgather": "bruck",
    "alltoall": "ring",
}
MOST_COLLECTIVE_BYTES = 16383


def _factor_steps(points: Curve) -> str:
    """SimGrid's factors are constant between sizes, so a curve becomes four steps from each point to the next."""
    edges = sorted({low + (high - low) * k // 4 for (low, _), (high, _) in pairwise(points) for k in range(5)})
    steps = {0: value_at(points, 0, 1)}
    for low, high in pairwise([*edges, *edges[-1:]]):
        steps[low + ENVELOPE_BYTES - 1] = value_at(points, (low + max(low, high - 1)) / 2, 1)
    return ";".join(f"{size}:{factor:.6g}" for size, factor in steps.items())


def _overhead_lines(platform: Platform) -> str:
    """From each size up: seconds, and seconds a byte."""
    points = [(size, ns * 1e-9) for size, ns in platform.overheads if size < platform.eager_limit] or [(0, 0.0)]
    lines = {0: (points[0][1], 0.0)}
    for (low, first), (high, second) in pairwise([*points, (points[-1][0] + 1, points[-1][1])]):
        slope = (second - first) / (high - low)
        lines[low] = (first - slope * low, slope)
    lines[platform.eager_limit - 1] = (0, 0)
    return ";".join(f"{size}:{base:.9g}:{slope:.9g}" for size, (base, slope) in lines.items())


def _settings(platform: Platform) -> dict[str, object]:
    settings: dict[str, object] = {
        # SimGrid's defaults describe TCP over one old Ethernet cluster.
        "network/TCP-gamma": 0,
        "network/crosstraffic": 0,
        "network/weight-S": 0,
        "smpi/bw-factor": _factor_steps(platform.bandwidth_factors),
        "smpi/lat-factor": _factor_steps(platform.latency_factors),
        "smpi/send-is-detached-thresh": platform.eager_limit,
        "smpi/async-small-thresh": platform.eager_limit,
        "smpi/host-speed": "1Gf",
    } | {f"smpi/{name}": algorithm for name, algorithm in ALGORITHMS.items()}
    if platform.overheads:
        settings |= dict.fromkeys(("smpi/os", "smpi/ois", "smpi/or"), _overhead_lines(platform))
    return settings


def _cluster(layout: Layout, name: str, nodes: range, more: str) -> str:
    platform = layout.platform
    return (
        f'<cluster id="{name}" prefix="node" suffix="" radical="{nodes[0]}-{nodes[-1]}" speed="1Gf" '
        f'core="{layout.ranks_per_node}" bw="{platform.bandwidth:.0f}Bps" lat="{platform.latency:g}ns" '
        f'loopback_bw="{platform.node_bandwidth:.0f}Bps" loopback_lat="{platform.node_latency:g}ns" '
        f'sharing_policy="SPLITDUPLEX" {more}/>'
    )


def _dragonfly_route(network: Dragonfly, source: int, destination: int) -> list[str]:
    here, there = source // network.routers_per_group, destination // network.routers_per_group
    if here == there:
        return [f"local{source}-{destination}"]
    link = (source + destination) % network.links_between_groups
    out, back = network.gateway(here, there, link), network.gateway(there, here, link)
    return [
        *([f"local{source}-{out}"] if source != out else []),
        f"global{here}-{there}-{link}",
        *([f"local{back}-{destination}"] if back != destination else []),
    ]


def _dragonfly(layout: Layout, network: Dragonfly) -> Iterator[str]:
    """SimGrid's own dragonfly gives a router one global link, so this one is spelt out, with minimal routes."""
    platform, size = layout.platform, network.nodes_per_router
    routers = sorted({node // size for allocation in layout.allocations for node in allocation.nodes})
    if len(routers) > MOST_DRAGONFLY_ROUTERS:
        raise Error(
            f"the jobs use {len(routers):,} dragonfly routers, and the limit in SimGrid is {MOST_DRAGONFLY_ROUTERS:,}; "
            "export the deck to ember or tracer"
        )
    for router in routers:
        yield _cluster(
            layout, f"zone{router}", range(router * size, (router + 1) * size), f'router_id="router{router}"'
        )
    for link in sorted({link for pair in permutations(routers, 2) for link in _dragonfly_route(network, *pair)}):
        yield f'<link id="{link}" bandwidth="{platform.bandwidth:.0f}Bps" latency="{platform.latency:g}ns"/>'
    for a, b in permutations(routers, 2):
        links = "".join(f'<link_ctn id="{link}"/>' for link in _dragonfly_route(network, a, b))
        yield (
            f'<zoneRoute src="zone{a}" dst="zone{b}" gw_src="router{a}" gw_dst="router{b}" symmetrical="NO">'
            f"{links}</zoneRoute>"
        )


def _zone(layout: Layout) -> Iterator[str]:
    network = layout.network
    if isinstance(network, Dragonfly):
        yield from _dragonfly(layout, network)
        return
    if isinstance(network, FatTree):
        levels = len(network.downs)
        lists = ([levels], network.downs, (1, *network.ups), (1,) * levels)
        kind, parameters = "FAT_TREE", ";".join(",".join(map(str, numbers)) for numbers in lists)
    else:
        kind, parameters = "TORUS", ",".join(map(str, network.axes))
    yield _cluster(layout, "network", range(network.nodes), f'topology="{kind}" topo_parameters="{parameters}"')


def write_platform(layout: Layout, folder: Path) -> None:
    with (folder / "platform.xml").open("w") as file:
        file.write('<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n')
        file.write('<platform version="4.1">\n<config>\n')
        file.writelines(f'  <prop id="{key}" value="{value}"/>\n' for key, value in _settings(layout.platform).items())
        file.write('</config>\n<zone id="machine" routing="Full">\n')
        file.writelines(f"  {line}\n" for line in _zone(layout))
        file.write("</zone>\n</platform>\n")
    (folder / "hosts").write_text("".join(f"node{node}\n" for node in layout.rank_nodes()))
