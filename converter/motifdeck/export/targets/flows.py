"""A CSV file of the bytes and messages between ranks or nodes, for routing studies."""

from pathlib import Path

from motifdeck.export.lowering import Abilities, losses, lower_all
from motifdeck.export.request import Outcome, Request
from motifdeck.export.text import csv_field
from motifdeck_native import exporters

HEADER = "job,source,destination,messages,bytes,collective_messages,collective_bytes,elephant\n"


def write(request: Request, folder: Path) -> Outcome:
    path, options = folder / "flows.csv", request.options
    path.write_text(HEADER)
    jobs = lower_all(request, Abilities(), 0, folder)
    first_rank = 0
    for job, events in zip(request.jobs, jobs, strict=True):
        ends = job.allocation.rank_nodes() if options.by == "nodes" else range(first_rank, first_rank + events.ranks)
        name = csv_field(job.model.name)
        exporters.append_flows(events, str(path), name, list(ends), options.elephant_bytes, request.progress)
        first_rank += events.ranks
    return Outcome(losses(request, jobs))
