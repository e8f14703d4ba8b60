"""A CSV file of the bytes and messages between ranks or nodes, for routing studies."""

from pathlib import Path

from motifdeck.export.lowering import Abilities, losses, lower_all, rounds_run
from motifdeck.export.request import Outcome, Request
from motifdeck.export.text import csv_field
from motifdeck.export.traffic import needs_flows, node_traffic, routes_for
from motifdeck_native import exporters

HEADER = "job,source,destination,messages,bytes,collective_messages,collective_bytes,elephant\n"
ELEPHANT_BYTES = 10_000_000


def write(request: Request, folder: Path) -> Outcome:
    path, layout = folder / "flows.csv", request.layout
    path.write_text(HEADER)
    jobs = lower_all(request, Abilities(simulates=False), 0, folder)
    first_rank, all_ranks = 0, sum(job.source.ranks for job in request.jobs)
    for job, events in zip(request.jobs, jobs, strict=True):
        ends = [
            *range(first_rank, first_rank + job.source.ranks),
            *range(all_ranks, all_ranks + len(layout.storage_nodes)),
        ]
        if request.options.by == "nodes":
            ends = [seat.node for seat in job.seats]
        elephant = layout.platform.elephant or ELEPHANT_BYTES
        exporters.append_flows(events, str(path), csv_field(job.model.name), ends, elephant, request.progress)
        first_rank += job.source.ranks
    routes, notes = routes_for(request, node_traffic(request, jobs).flows) if needs_flows(request) else (None, [])
    if routes:
        rows = (",".join(map(str, (*demand, port))) for demand, ports in routes.entries() for port in ports)
        (folder / "routes.csv").write_text("\n".join(["level,group,switch,destination,port_up", *rows, ""]))
    return Outcome(losses(jobs) + rounds_run(request) + notes)
