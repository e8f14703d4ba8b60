"""What the jobs send between nodes, and the routes that follow from it."""

from collections import defaultdict

from motifdeck.export.request import Request
from motifdeck.network.routing import TABLED, Flows, Routes, Traffic, routes_through
from motifdeck.network.topology import FatTree
from motifdeck_deck import Error, Source
from motifdeck_native import exporters


def node_traffic(request: Request, lowered: list[Source], weighted: bool = False) -> Traffic:
    """With `weighted`, each source is one round, and counts for its job's `rounds`."""
    flows: dict[tuple[int, int], float] = defaultdict(float)
    long_flows, messages = flows.copy(), flows.copy()
    for job, events in zip(request.jobs, lowered, strict=True):
        nodes, weight = [seat.node for seat in job.seats], job.rounds if weighted else 1
        for source, to, count, size, long in exporters.flows(
            events, nodes, request.layout.platform.eager_limit, request.progress
        ):
            flows[source, to] += weight * size
            long_flows[source, to] += weight * long
            messages[source, to] += weight * count
    return Traffic(dict(flows), dict(long_flows), dict(messages))


def needs_flows(request: Request) -> bool:
    return request.layout.platform.routing in TABLED


def routes_for(request: Request, flows: Flows) -> tuple[Routes | None, list[str]]:
    """A fat tree's routes, and what the user should know of them."""
    platform, network = request.layout.platform, request.layout.network
    if not isinstance(network, FatTree):
        return None, []
    routes = routes_through(network, platform, flows)
    notes = []
    if needs_flows(request) and not routes.elephants:
        notes.append("No flow between leaves is an elephant, so none has a route of its own.")
    if platform.routing == "multipath" and routes.widths and routes.widths[0] != platform.paths:
        notes.append(f"A flow's paths must divide a leaf's {network.ups[0]} links up, so it has {routes.widths[0]}.")
    return routes, notes


def require_static(request: Request, simulator: str) -> None:
    if (routing := request.layout.platform.routing) != "static":
        raise Error(f"{simulator} has no {routing} routing; leave --routing out, or export to ember, tracer or simgrid")
