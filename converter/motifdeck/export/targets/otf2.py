"""A standard OTF2 archive for each job, for Vampir and other viewers.

Time inside calls comes from the platform's latency and bandwidth.
"""

from pathlib import Path

from motifdeck.export.lowering import Abilities, losses, lower_all, rounds_run
from motifdeck.export.request import Outcome, Request, write_script
from motifdeck_native import exporters


def write(request: Request, folder: Path) -> Outcome:
    platform = request.layout.platform
    latency_ns = platform.latency * request.layout.network.longest_route_links
    jobs = lower_all(request, Abilities(simulates=False, storage=False, collectives=True), 40, folder)
    places = [job.label for job in request.jobs] if len(jobs) > 1 else ["."]
    for job, events, place in zip(request.jobs, jobs, places, strict=True):
        exporters.write_otf2(
            events, str(folder / place), job.ranks_per_node, latency_ns, platform.bandwidth / 1e9, request.progress
        )
    write_script(
        folder / "run.sh", "\n".join(f'"${{VIEWER:-otf2-print}}" "$@" {place}/traces.otf2' for place in places)
    )
    return Outcome([*losses(jobs), *rounds_run(request), "Time inside calls is that of a network without contention."])
