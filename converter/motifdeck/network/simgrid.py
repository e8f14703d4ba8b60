"""A layout as SimGrid's platform file, for both `export --to simgrid` and `predict`.

SimGrid's own topologies are wired and routed otherwise than SST's, have one bandwidth, and take no table. So the file
spells out a route for each pair of nodes that the deck's messages join, and holds only the links on those.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from motifdeck.network.layout import Layout, Seat
from motifdeck.network.platform import Platform
from motifdeck.network.quantities import Curve, value_at
from motifdeck.network.routing import Routes, Traffic
from motifdeck.network.topology import FatTree
from motifdeck_deck import Error

SMPIRUN_OPTIONS = "-platform platform.xml -hostfile hosts"
ENVELOPE_BYTES = 16
# Kinds of link that are not cables.
MEMORY, PAIR, ORDER = "memory", "pair", "order"
# SimGrid shares a node's link among its messages, so that all arrive last; a real one sends short messages whole, one
# after another. This is about what TCP sends before it waits for an answer, and what an MPI sends eagerly.
SHORT_BYTES = 16 * 1024


def check_platform(platform: Platform) -> None:
    if platform.routing == "adaptive" and platform.topology != "fattree":
        raise Error(f"SimGrid has no adaptive routing for a {platform.topology}; use static routing, or SST")


def _factor_steps(points: Curve) -> str:
    """SimGrid's factors are constant between sizes, so a curve becomes four steps from each point to the next."""
    edges = sorted({low + (high - low) * k // 4 for (low, _), (high, _) in pairwise(points) for k in range(5)})
    steps = {0: value_at(points, 0, 1)}
    for low, high in pairwise([*edges, *edges[-1:]]):
        steps[low + ENVELOPE_BYTES - 1] = value_at(points, (low + max(low, high - 1)) / 2, 1)
    return ";".join(f"{size}:{factor:.6g}" for size, factor in steps.items())


def _settings(platform: Platform) -> dict[str, object]:
    return {
        # SimGrid's defaults describe TCP over one old Ethernet cluster.
        "network/TCP-gamma": 0,
        "network/crosstraffic": 0,
        "network/weight-S": 0,
        "smpi/bw-factor": _factor_steps(platform.bandwidth_factors),
        "smpi/lat-factor": _factor_steps(platform.latency_factors),
        "smpi/send-is-detached-thresh": platform.eager_limit,
        "smpi/async-small-thresh": platform.eager_limit,
        "smpi/host-speed": "1Gf",
    }


def _pair_bandwidths(layout: Layout, traffic: Traffic) -> dict[tuple[int, int], float]:
    """Over TCP, one rank's reply to the other's long message waits behind its own, so the two go in turn. A link that
    both directions share stands for this. A route cannot depend on a message's size, so it goes by the pair's mix."""
    platform, flows, long_flows, rates = layout.platform, traffic.flows, traffic.long_flows, {}
    for a, b in long_flows if platform.duplex < 2 else ():
        if a < b and long_flows[a, b] and long_flows.get((b, a)) and not {a, b}.intersection(layout.storage_nodes):
            share = (long_flows[a, b] + long_flows[b, a]) / (flows[a, b] + flows[b, a])
            each = platform.node_link_bandwidth / (share / platform.duplex + (1 - share) / 2)
            rates[a, b] = each * layout.ranks_per_node
    return rates


def _zone(layout: Layout, routes: Routes | None, traffic: Traffic, nodes: list[int]) -> Iterator[str]:
    platform, network, flows = layout.platform, layout.network, traffic.flows
    router = routes if isinstance(network, FatTree) else network
    assert router is not None
    widths: Mapping[str, int] = routes.link_widths() if routes else {}
    pairs = _pair_bandwidths(layout, traffic)
    queues = {
        (a, b): f"{ORDER}/{a}" if size <= SHORT_BYTES * traffic.messages[a, b] else f"{ORDER}/{a}.{b}"
        for (a, b), size in flows.items()
        if a != b
    }

    def links_of(source: int, destination: int) -> list[str]:
        if source == destination:
            return [MEMORY]
        low, high = sorted((source, destination))
        shared = [f"{PAIR}/{low}.{high}"] * ((low, high) in pairs)
        cables = [f"node-up/{source}", *router.route(source, destination), f"{network.to_node}/{destination}"]
        return [*cables, queues[source, destination], *shared]

    def link(name: str, bandwidth: float, latency_ns: float, more: str = "") -> str:
        return f'<link id="{name}" bandwidth="{bandwidth:.0f}Bps" latency="{latency_ns:g}ns"{more}/>'

    yield from (f'<host id="node{node}" speed="1Gf" core="{layout.cores}"/>' for node in nodes)
    yield link(MEMORY, platform.node_bandwidth, platform.node_latency, ' sharing_policy="FATPIPE"')
    for kind in ("node-up", network.to_node):
        yield from (link(f"{kind}/{node}", layout.link_bandwidth(node), platform.latency) for node in nodes)
    for name in sorted({name for pair in flows for name in router.route(*pair)}):
        yield link(name, platform.bandwidth * widths.get(name.partition("/")[0], 1), platform.latency)
    yield from (link(f"{PAIR}/{low}.{high}", rate, 0) for (low, high), rate in pairs.items())
    # These never limit a rate. `predict` lets one message at a time cross each, which no platform file can say.
    yield from (link(name, 2 * platform.node_link_bandwidth, 0) for name in dict.fromkeys(queues.values()))
    # Unlike a table of routes, these take no memory for the pairs that are left out.
    for source, destination in flows:
        links = "".join(f'<link_ctn id="{name}"/>' for name in links_of(source, destination))
        yield f'<bypassRoute src="node{source}" dst="node{destination}">{links}</bypassRoute>'


def write_platform(layout: Layout, routes: Routes | None, traffic: Traffic, seats: list[Seat], folder: Path) -> None:
    nodes = sorted({seat.node for seat in seats})
    with (folder / "platform.xml").open("w") as file:
        file.write('<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n')
        file.write('<platform version="4.1">\n<config>\n')
        file.writelines(f'  <prop id="{key}" value="{value}"/>\n' for key, value in _settings(layout.platform).items())
        file.write('</config>\n<zone id="machine" routing="None">\n')
        file.writelines(f"  {line}\n" for line in _zone(layout, routes, traffic, nodes))
        file.write("</zone>\n</platform>\n")
    (folder / "hosts").write_text("".join(f"node{seat.node}\n" for seat in seats))
