"""A standard OTF2 archive for each job, for Vampir and other viewers."""

from pathlib import Path

from motifdeck.export.lowering import Abilities, losses, lower_all
from motifdeck.export.request import Outcome, Request, write_script
from motifdeck_native import exporters

COLLECTIVES = (
    *("barrier", "bcast", "reduce", "allreduce", "scan", "exscan", "gather", "scatter", "allgather", "alltoall"),
    *("reduce_scatter_block", "gatherv", "scatterv", "allgatherv", "reduce_scatter", "alltoallv", "alltoallw"),
)


def write(request: Request, folder: Path) -> Outcome:
    platform = request.layout.platform
    latency_ns = platform.latency * request.layout.network.longest_route_links
    jobs = lower_all(request, Abilities(COLLECTIVES, communicators=True, messages_on_communicators=True), 40, folder)
    places = [job.label for job in request.jobs] if len(jobs) > 1 else ["."]
    for job, events, place in zip(request.jobs, jobs, places, strict=True):
        per_node = job.allocation.ranks_per_node
        exporters.write_otf2(
            events, str(folder / place), "viewer", per_node, latency_ns, platform.bandwidth / 1e9, request.progress
        )
    write_script(
        folder / "run.sh", "\n".join(f'"${{VIEWER:-otf2-print}}" "$@" {place}/traces.otf2' for place in places)
    )
    return Outcome([*losses(request, jobs), "Time inside calls is that of a network without contention."])
