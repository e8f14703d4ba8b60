"""A layout as a network configuration of CODES, which TraceR also runs on.

A fat tree's route tables grow with switches times nodes; adaptive routing needs none. The torus charges a whole packet
for each hop, and 10 ns a byte to wake an idle link.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import permutations, product
from pathlib import Path

from motifdeck.export.codes_tree import CodesTree
from motifdeck.export.costs import unset_costs
from motifdeck.export.request import Request
from motifdeck.export.traffic import needs_flows, node_traffic, routes_for
from motifdeck.network.layout import Layout
from motifdeck.network.platform import Platform
from motifdeck.network.routing import Routes
from motifdeck.network.topology import Dragonfly, FatTree, HyperX, Torus
from motifdeck.units import format_bytes, format_seconds
from motifdeck_deck import Error, Source

TRACER, CODES = "TraceR", "CODES"
# ROSS's conservative mode stops with a lookahead violation, so a parallel run is optimistic.
SYNC = '--sync="$([ "${PROCESSES:-1}" -gt 1 ] && echo 3 || echo 1)" --extramem="${EVENTS:-100000}"'
# No key of the MPI replay sets these.
CODES_MESSAGE_NS, CODES_EAGER_BYTE_NS = 3500, 0.55
TABLE_LINE_BYTES = 14
# A tree of 8,192 nodes has 10 million. CODES searches a table for each of its lines, so larger ones take it hours.
MOST_TABLE_LINES = 50_000_000


@dataclass
class _Model:
    """CODES builds a network from repetitions of a few parts."""

    repetitions: int
    nodes_in_each: int
    parts: dict[str, int]
    params: dict[str, object]
    order: tuple[str, ...]
    untimed_links: int
    """Of the two that join a route to its nodes, those that have no latency."""
    node: Callable[[int], int] = int
    """Its number for one of ours."""
    notes: list[str] = field(default_factory=list)


def check_layout(layout: Layout) -> None:
    platform, network = layout.platform, layout.network
    instead = "or use SST or SimGrid (TraceR runs on the networks of CODES)"
    if platform.routing == "multipath":
        raise Error(f"a table of CODES has one port for a destination, so no multipath; choose another, {instead}")
    if isinstance(network, Torus) and platform.routing == "adaptive":
        raise Error("the torus of CODES has no adaptive routing; leave --routing out")
    if isinstance(network, Torus) and platform.node_link_bandwidth != platform.bandwidth:
        raise Error(f"in the torus of CODES a node has no link of its own; drop the injection bandwidth, {instead}")
    if isinstance(network, Dragonfly) and network.groups == 2 and platform.routing == "adaptive":
        raise Error(f"adaptive routing in the dragonfly of CODES needs three groups; enlarge the shape, {instead}")
    if not isinstance(network, FatTree):
        return
    if platform.injection_bandwidth > platform.bandwidth:
        raise Error(f"in the fat tree of CODES a node's link is no faster than the rest; lower it, {instead}")
    built = CodesTree.around(network)
    tapered_above = len(network.ups) == 2 and network.ups[1] < min(network.downs[1], built.half)
    if platform.routing == "adaptive" and tapered_above:
        raise Error(
            f"CODES cannot taper {network.shape} above its leaves with adaptive routing; use static routing, {instead}"
        )
    if platform.routing != "adaptive" and built.table_lines > MOST_TABLE_LINES:
        size = format_bytes(built.table_lines * TABLE_LINE_BYTES)
        raise Error(f"CODES would need {size} of route tables for {network.shape}; pass --routing adaptive, {instead}")


def _gib(bytes_per_s: float) -> str:
    """The unit of every network but the fat tree."""
    return f"{bytes_per_s / 2**30:.9g}"


def _torus(network: Torus, platform: Platform) -> _Model:
    params = {
        "n_dims": len(network.axes),
        "dim_length": ",".join(map(str, network.axes)),
        "link_bandwidth": _gib(platform.bandwidth),
        "buffer_size": platform.buffer_bytes,
    }
    note = (
        "The torus of CODES ignores the latency. It charges 50 ns and a whole packet's time for each hop, and 10 ns "
        "for each byte of the packet that wakes an idle link, so it is slower than the platform."
    )
    return _Model(network.nodes, 1, {"modelnet_torus": 1}, params, ("torus",), 2, notes=[note])


def _hyperx(network: HyperX, platform: Platform) -> _Model:
    """An express mesh with a link to every router along an axis."""
    params = {
        "n_dims": len(network.axes),
        "dim_length": ",".join(map(str, network.axes)),
        "gap": 1,
        "num_cn": network.nodes_per_router,
        "num_vcs": 2 if platform.routing == "adaptive" else 1,
        "routing": platform.routing,
        "router_delay": round(platform.latency),
        "link_bandwidth": _gib(platform.bandwidth),
        "cn_bandwidth": _gib(platform.node_link_bandwidth),
        "vc_size": platform.buffer_bytes,
        "cn_vc_size": platform.buffer_bytes,
    }
    parts = {"modelnet_express_mesh": network.nodes_per_router, "modelnet_express_mesh_router": 1}
    return _Model(network.routers, network.nodes_per_router, parts, params, ("express_mesh", "express_mesh_router"), 1)


def _fat_tree(network: FatTree, platform: Platform, routes: Routes, folder: Path) -> _Model:
    built = CodesTree.around(network)
    params: dict[str, object] = {
        "ft_type": 0,
        "num_levels": 3,
        "tapering": built.tapering,
        "switch_count": built.leaves,
        "switch_radix": 2 * built.half,
        "router_delay": platform.latency,
        "routing": "adaptive",
        "vc_size": platform.buffer_bytes,
        "cn_vc_size": platform.buffer_bytes,
        "link_bandwidth": f"{platform.bandwidth / 1e9:.9g}",
        "cn_bandwidth": f"{platform.node_link_bandwidth / 1e9:.9g}",
    }
    notes = []
    if platform.routing != "adaptive":
        params |= {"routing": "static", "routing_folder": "tables"}
        built.write_tables(routes, folder / "tables")
    if routes.table and not built.keeps_any_table:
        notes.append("The top switches of CODES are wider than the shape's, so a route's way down may differ.")
    if platform.node_link_bandwidth < platform.bandwidth:
        notes.append("In the fat tree of CODES, the injection bandwidth limits only what a node sends.")
    parts = {"modelnet_fattree": built.leaf_nodes, "fattree_switch": 3}
    return _Model(built.leaves, built.leaf_nodes, parts, params, ("fattree",), 1, built.node, notes)


def _dragonfly(network: Dragonfly, platform: Platform, folder: Path) -> _Model:
    with (folder / "local.links").open("wb") as file:
        file.writelines(struct.pack("3i", a, b, 0) for a, b in permutations(range(network.routers_per_group), 2))
    with (folder / "global.links").open("wb") as file:
        for (a, b), link in product(permutations(range(network.groups), 2), range(network.links_between_groups)):
            file.write(struct.pack("2i", network.gateway(a, b, link), network.gateway(b, a, link)))
        # CODES picks a third group to go through even for a minimal route, and crashes if there is none.
        spare = network.groups == 2
        for router in range(network.routers * spare):
            idle = network.routers + router % network.routers_per_group
            file.write(struct.pack("4i", router, idle, idle, router))
    params: dict[str, object] = {
        "num_groups": network.groups + spare,
        "num_routers": network.routers_per_group,
        "num_cns_per_router": network.nodes_per_router,
        "num_global_channels": network.global_links_per_router + spare,
        "intra-group-connections": "local.links",
        "inter-group-connections": "global.links",
        "routing": "prog-adaptive" if platform.routing == "adaptive" else "minimal",
        "router_delay": 0,
    }
    for kind in ("cn", "local", "global"):
        bandwidth = _gib(platform.node_link_bandwidth if kind == "cn" else platform.bandwidth)
        params |= {f"{kind}_vc_size": platform.buffer_bytes, f"{kind}_bandwidth": bandwidth}
        params[f"{kind}_delay"] = platform.latency
    parts = {"modelnet_dragonfly_dally": network.nodes_per_router, "modelnet_dragonfly_dally_router": 1}
    order = ("dragonfly_dally", "dragonfly_dally_router")
    return _Model(
        network.routers + spare * network.routers_per_group, network.nodes_per_router, parts, params, order, 0
    )


def _model(request: Request, jobs: list[Source], folder: Path) -> _Model:
    platform, network = request.layout.platform, request.layout.network
    if isinstance(network, FatTree):
        routes, notes = routes_for(request, node_traffic(request, jobs).flows if needs_flows(request) else {})
        assert routes is not None
        model = _fat_tree(network, platform, routes, folder)
        model.notes += notes
        return model
    if isinstance(network, Dragonfly):
        return _dragonfly(network, platform, folder)
    return _hyperx(network, platform) if isinstance(network, HyperX) else _torus(network, platform)


def _unset(layout: Layout, simulator: str, untimed_ns: float) -> list[str]:
    platform = layout.platform
    notes = unset_costs(platform, simulator)
    if simulator == CODES:
        notes.append(
            f"CODES adds {format_seconds((CODES_MESSAGE_NS - untimed_ns) / 1e9)} to the platform's time for a short "
            f"message, and {CODES_EAGER_BYTE_NS} ns for each of its bytes. A long one is three messages."
        )
    elif layout.ranks_per_node > 1:
        notes.append(f"In TraceR, the latency within a node is {format_seconds(untimed_ns / 1e9)}.")
    if any(layout.link_bandwidth(node) < platform.node_link_bandwidth for node in layout.storage_nodes):
        notes.append(f"{simulator} has one bandwidth for all nodes, so the storage bandwidth is left out.")
    return notes


def write_network(
    request: Request, jobs: list[Source], folder: Path, simulator: str
) -> tuple[list[list[int]], list[str]]:
    """Write net.conf. Return the slot that each job's ranks have in it, and how it differs from the platform."""
    layout, platform, scheduler = request.layout, request.layout.platform, request.options.scheduler
    model = _model(request, jobs, folder)
    untimed_ns = model.untimed_links * platform.latency
    rank_part = "server" if simulator == TRACER else "nw-lp"
    parts = {"repetitions": model.repetitions, rank_part: model.nodes_in_each * layout.cores} | model.parts
    params = {
        "message_size": 1024,  # of the simulator's own events
        "packet_size": platform.packet_size,
        "chunk_size": platform.packet_size,
        "modelnet_scheduler": scheduler,
        **({"prio-sched-num-prios": 2, "prio-sched-sub-sched": "fcfs"} if scheduler == "priority" else {}),
        "nic_seq_delay": 0,
        "intra_bandwidth": f"{platform.node_bandwidth / 1e9:.9g}",
        # Longer messages within a node would queue for one copy engine.
        "node_eager_limit": 2**31 - 1,
        "eager_limit": platform.eager_limit - 1,
        # The traces hold the platform's overheads. TraceR charges a short message the NIC's delay at each end, and a
        # long one that and the RDMA delay, so the two stand in for the links that have no latency.
        "soft_delay": 0,
        "nic_delay": untimed_ns / 2,
        "rdma_delay": untimed_ns / 2,
    } | model.params
    order = ", ".join(f'"{name}"' for name in model.order)
    lines = [
        "LPGROUPS {\n  MODELNET_GRP {",
        *(f'    {key}="{value}";' for key, value in parts.items()),
        f"  }}\n}}\nPARAMS {{\n  modelnet_order=({order});",
        *(f'  {key}="{value}";' for key, value in params.items()),
        "}\n",
    ]
    (folder / "net.conf").write_text("\n".join(lines))
    slots = [[model.node(seat.node) * layout.cores + seat.core for seat in job.seats] for job in request.jobs]
    return slots, model.notes + _unset(layout, simulator, untimed_ns)
