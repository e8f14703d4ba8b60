"""A layout as a network configuration of CODES, which TraceR also runs on."""

import struct
from dataclasses import dataclass, field
from itertools import count, permutations, product
from math import ceil
from pathlib import Path

from motifdeck.network.layout import Layout
from motifdeck.network.topology import Dragonfly, FatTree, Torus
from motifdeck_deck import Error

PACKET_BYTES = 4096
BUFFER_BYTES = 65536


@dataclass
class _Model:
    """CODES builds a network from repetitions of a few parts."""

    repetitions: int
    nodes_in_each: int
    parts: dict[str, int]
    params: dict[str, object]
    order: tuple[str, ...]
    layout_nodes_in_each: int = 0
    """If fewer than the model has."""
    notes: list[str] = field(default_factory=list)


def _torus(network: Torus, gib_per_s: float) -> _Model:
    params = {
        "n_dims": len(network.axes),
        "dim_length": ",".join(map(str, network.axes)),
        "link_bandwidth": gib_per_s,
        "buffer_size": BUFFER_BYTES,
    }
    note = "The torus of CODES has a fixed latency of 50 ns a hop."
    return _Model(network.nodes, 1, {"modelnet_torus": 1}, params, ("torus",), notes=[note])


def _fat_tree(network: FatTree, gib_per_s: float, latency_ns: float) -> _Model:
    """CODES has one size of switch, a whole taper, and leaves in sets of half a switch's ports."""
    taper = max(1, round(network.taper))
    up = ceil(network.downs[0] / taper)
    up += (taper + 1) * up % 2
    half, leaves = (taper + 1) * up // 2, network.nodes // network.downs[0]
    pods = ceil(leaves / half)
    if pods > 2 * half:
        raise Error(f"CODES cannot build the fat tree {network.shape} in three levels; give its leaves more ports")
    # With two levels, a leaf's links go up in pairs. With three, the top has no more switches than the bottom.
    levels = 2 if pods == 1 and up % 2 == 0 else 3
    if levels == 3:
        pods = next(n for n in count(pods) if up <= n * _largest_divisor(up, 2 * half // n))
    params = {
        "ft_type": 0,
        "num_levels": levels,
        "tapering": taper,
        "switch_count": pods * half,
        "switch_radix": 2 * half,
        "router_delay": latency_ns,
        "routing": "adaptive",
        "vc_size": BUFFER_BYTES,
        "cn_vc_size": BUFFER_BYTES,
        "link_bandwidth": gib_per_s,
        "cn_bandwidth": gib_per_s,
    }
    down = taper * up
    parts = {"modelnet_fattree": down, "fattree_switch": levels}
    model = _Model(pods * half, down, parts, params, ("fattree",), network.downs[0])
    built = (levels, down, up, pods * half)
    if built != (len(network.downs), network.downs[0], *network.ups[:1], leaves):
        model.notes.append(
            f"CODES cannot build the fat tree {network.shape}. The nearest that it can has {levels} levels, and "
            f"{pods * half} leaves with {down} ports down and {up} up; the jobs keep their leaves."
        )
    return model


def _largest_divisor(number: int, most: int) -> int:
    return next(divisor for divisor in range(max(most, 1), 0, -1) if number % divisor == 0)


def _dragonfly(network: Dragonfly, gib_per_s: float, latency_ns: float, folder: Path) -> _Model:
    with (folder / "local.links").open("wb") as file:
        file.writelines(struct.pack("3i", a, b, 0) for a, b in permutations(range(network.routers_per_group), 2))
    with (folder / "global.links").open("wb") as file:
        for (a, b), link in product(permutations(range(network.groups), 2), range(network.links_between_groups)):
            file.write(struct.pack("2i", network.gateway(a, b, link), network.gateway(b, a, link)))
    params: dict[str, object] = {
        "num_groups": network.groups,
        "num_routers": network.routers_per_group,
        "num_cns_per_router": network.nodes_per_router,
        "num_global_channels": network.global_links_per_router,
        "intra-group-connections": "local.links",
        "inter-group-connections": "global.links",
        "routing": "minimal",
        "router_delay": 0,
    }
    for kind in ("cn", "local", "global"):
        params |= {f"{kind}_vc_size": BUFFER_BYTES, f"{kind}_bandwidth": gib_per_s, f"{kind}_delay": latency_ns}
    parts = {"modelnet_dragonfly_dally": network.nodes_per_router, "modelnet_dragonfly_dally_router": 1}
    order = ("dragonfly_dally", "dragonfly_dally_router")
    return _Model(network.switches, network.nodes_per_router, parts, params, order)


def write_network(layout: Layout, folder: Path, rank_part: str, scheduler: str) -> tuple[list[list[int]], list[str]]:
    """Write net.conf. Return the slot that each job's ranks have in it, and how it differs from the platform."""
    platform, network = layout.platform, layout.network
    gib_per_s = round(platform.bandwidth / 2**30, 9)
    if isinstance(network, Dragonfly):
        model = _dragonfly(network, gib_per_s, platform.latency, folder)
    elif isinstance(network, FatTree):
        model = _fat_tree(network, gib_per_s, platform.latency)
    else:
        model = _torus(network, gib_per_s)
    parts = {"repetitions": model.repetitions, rank_part: model.nodes_in_each * layout.ranks_per_node} | model.parts
    params = {
        "message_size": 1024,  # of the simulator's own events
        "packet_size": PACKET_BYTES,
        "chunk_size": PACKET_BYTES,
        "modelnet_scheduler": scheduler,
        **({"prio-sched-num-prios": 2, "prio-sched-sub-sched": "fcfs"} if scheduler == "priority" else {}),
        "intra_bandwidth": round(platform.node_bandwidth / 1e9, 9),
        "eager_limit": platform.eager_limit - 1,
        "soft_delay": platform.overhead_ns,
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

    def first_slot(node: int) -> int:
        repetition, place = divmod(node, model.layout_nodes_in_each or model.nodes_in_each)
        return (repetition * model.nodes_in_each + place) * layout.ranks_per_node

    slots = [
        [first_slot(node) + rank % allocation.ranks_per_node for rank, node in enumerate(allocation.rank_nodes())]
        for allocation in layout.allocations
    ]
    return slots, model.notes
