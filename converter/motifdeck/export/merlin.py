"""A layout as a Python model for SST: Merlin's network, Firefly's NICs, and one Ember job that runs the plan.

A long message's handshake is two more crossings of its route, and its sender waits for a third.
"""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from motifdeck.network.layout import Layout
from motifdeck.network.routing import Routes
from motifdeck.network.topology import Dragonfly, FatTree, HyperX
from motifdeck_deck import Error

MODEL = """\
import sst
from sst.merlin.base import *
from sst.merlin.interface import *
from sst.merlin.topology import *
from sst.ember import *

PlatformDefinition.setCurrentPlatform("firefly-defaults")
NODES = [node for first, last in {node_ranges} for node in range(first, last + 1)]
# By place in NODES, the links that differ from the other nodes'.
STORAGE_BANDWIDTHS = {storage}
OWN_FAT_TREE = {own_fat_tree}
BUFFER = "{buffer}B"


class RouterComponent:
    def __init__(self, component):
        self.component = component

    def __getattr__(self, name):
        return getattr(self.component, name)

    def setSubComponent(self, slot, kind, *more):
        return self.component.setSubComponent(slot, "motifdeck_routes.fattree", *more)


class Router(hr_router):
    def instanceRouter(self, *args):
        component = hr_router.instanceRouter(self, *args)
        component.addParam("link_bw:host", "{injection}")
        return RouterComponent(component) if OWN_FAT_TREE else component


class NodeLink(LinkControl):
    def build(self, component, slot, number, job, size, place, *more):
        built = LinkControl.build(self, component, slot, number, job, size, place, *more)
        if place in STORAGE_BANDWIDTHS:
            built[0].addParam("link_bw", STORAGE_BANDWIDTHS[place])
        return built


{topology}
topology.link_latency = "{latency}"
topology.router = router = Router()
router.link_bw = "{bandwidth}"
router.xbar_bw = "{crossbar}"
router.flit_size = "64B"
router.num_vns = 1
router.input_latency = router.output_latency = "0ns"
router.input_buf_size = router.output_buf_size = BUFFER
system = System()
system.setTopology(topology)

job = EmberMPIJob(0, len(NODES), numCores={cores})
job.network_interface = ReorderLinkControl()
job.network_interface.network_interface = link = NodeLink()
link.link_bw = "{injection}"
link.input_buf_size = BUFFER
# A NIC queues only a few packets, or a long message's handshake would wait behind its other messages' data.
link.output_buf_size = str(2 * {packet}) + "B"
job.nic.maxSendMachineQsize = 1
job.ember.verbose = 0

# The plan has the platform's costs, so Firefly's own are off.
nic, calls, protocol = job.nic, job.os.functionsm, job.os.ctrl
nic.packetSize = "{packet}B"
nic.nic2host_lat = "1ns"
nic.rxMatchDelay_ns = nic.txDelay_ns = nic.hostReadDelay_ns = 0
calls.defaultEnterLatency = calls.defaultReturnLatency = 0
protocol.matchDelay_ns = protocol.regRegionBaseDelay_ns = protocol.regRegionPerPageDelay_ns = 0
protocol.txMemcpyModParams.base = protocol.rxMemcpyModParams.base = "0ps"
protocol.txSetupModParams.base = protocol.rxSetupModParams.base = "0ns"
protocol.shortMsgLength = {eager} - 1
protocol.pqs.maxUnexpectedMsg = 1000000

job.addMotif("Init")
job.addMotif("motifdeck.Deck cores={cores} eager={eager} poll={poll}")
system.allocateNodes(job, "indexed", NODES)
system.build()

sst.setStatisticLoadLevel(1)
sst.setStatisticOutput("sst.statOutputCSV", {{"filepath": "ports.csv", "separator": ","}})
sst.enableStatisticsForComponentType(
    "merlin.hr_router",
    ["send_bit_count", "output_port_stalls", "idle_time", "xbar_stalls"],
    {{"type": "sst.AccumulatorStatistic", "rate": "0ns"}},
)
"""
FLIT_BYTES = 64


def check_layout(layout: Layout) -> None:
    platform = layout.platform
    if platform.routing == "adaptive" and platform.topology == "torus":
        raise Error("SST has no adaptive routing for a torus; leave --routing out")
    if platform.injection_bandwidth > platform.bandwidth and platform.topology in ("torus", "hyperx"):
        raise Error(f"in SST, a node's link to a {platform.topology} is no faster than the other links")


def _topology(layout: Layout) -> str:
    network, adaptive = layout.network, layout.platform.routing == "adaptive"
    settings: dict[str, object]
    if isinstance(network, FatTree):
        # Merlin builds nothing for a fat tree of one switch, so that gets an idle one above it.
        kind, settings = "topoFatTree", {"shape": network.shape + ("" if network.ups else ",1:1")}
        # By default Merlin leaves a port only when half of its buffer is full, which a flow at line rate never does.
        settings |= {"routing_alg": "adaptive", "adaptive_threshold": 1.0} if adaptive else {}
    elif isinstance(network, Dragonfly):
        kind = "topoDragonFly"
        settings = {
            "hosts_per_router": network.nodes_per_router,
            "routers_per_group": network.routers_per_group,
            "intergroup_links": network.links_between_groups,
            "num_groups": network.groups,
            "algorithm": "ugal" if adaptive else "minimal",
        }
    else:
        kind = "topoHyperX" if isinstance(network, HyperX) else "topoTorus"
        shape, width = "x".join(map(str, network.axes)), "x".join("1" * len(network.axes))
        settings = {"shape": shape, "width": width, "local_ports": network.nodes_per_router}
        settings |= {"algorithm": "DOAL" if adaptive else "DOR"} if isinstance(network, HyperX) else {}
    return "\n".join([f"topology = {kind}()", *(f"topology.{key} = {value!r}" for key, value in settings.items())])


def _ranges(nodes: Iterable[int]) -> list[tuple[int, int]]:
    runs = ([node for _, node in run] for _, run in groupby(enumerate(nodes), lambda each: each[1] - each[0]))
    return [(run[0], run[-1]) for run in runs]


def _write_routes(tree: FatTree, routes: Routes, path: Path) -> None:
    """For converter/exporters/sst/routes.cpp. Merlin numbers switches by level, and then by group."""
    firsts = [sum(map(tree.switches_at, range(level))) for level in range(len(tree.ups))]
    with path.open("w") as file:
        for (level, group, place, destination), ports in routes.entries():
            switch = firsts[level] + group * tree.switches_in_group(level) + place
            print(switch, destination, *(tree.downs[level] + port for port in ports), file=file)


def write_model(layout: Layout, nodes: list[int], routes: Routes | None, folder: Path) -> None:
    """`nodes` are those in use, in order."""
    platform, network = layout.platform, layout.network
    own_fat_tree = False
    if isinstance(network, FatTree) and routes and (routes.table or platform.injection_bandwidth > platform.bandwidth):
        own_fat_tree = True
        _write_routes(network, routes, folder / "routes")

    def rate(bytes_per_s: float) -> str:
        return f"{bytes_per_s:.0f}B/s"

    model = MODEL.format(
        node_ranges=_ranges(nodes),
        storage={nodes.index(node): rate(layout.link_bandwidth(node)) for node in layout.storage_nodes},
        own_fat_tree=own_fat_tree,
        buffer=-(-platform.buffer_bytes // FLIT_BYTES) * FLIT_BYTES,
        topology=_topology(layout),
        latency=f"{platform.latency:.3f}ns",
        bandwidth=rate(platform.bandwidth),
        injection=rate(platform.node_link_bandwidth),
        crossbar=rate(crossbar_bandwidth(platform.bandwidth, platform.injection_bandwidth)),
        cores=layout.cores,
        packet=platform.packet_size,
        eager=platform.eager_limit,
        poll=max(100, round(platform.latency)),
    )
    (folder / "model.py").write_text(model)


def crossbar_bandwidth(bandwidth: float, injection_bandwidth: float) -> float:
    """Twice the fastest link's. With no such speed-up, a packet that waits for one port holds up those behind it."""
    return 2 * max(bandwidth, injection_bandwidth)
