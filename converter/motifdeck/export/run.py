"""One export, from a deck file to a finished folder."""

from collections.abc import Callable, Mapping
from pathlib import Path

from motifdeck.export import targets
from motifdeck.export.lowering import SURVEY_LOOP_CAP
from motifdeck.export.manifest import write_manifest
from motifdeck.export.request import Options, Outcome, PlacedJob, Request
from motifdeck.network.layout import Layout, Workload, lay_out, open_workload
from motifdeck.network.platform import Platform
from motifdeck.output import new_folder
from motifdeck_deck import Progress, Scale


def request_for(
    workload: Workload, layout: Layout, options: Options, progress: Progress | None, announce: Callable[[str], None]
) -> Request:
    params, scales = workload.jobs[0].params, [Scale(compute=1 / layout.platform.compute_speed)]
    all_congest = all(job.model.congestor for job in workload.jobs)
    jobs = []
    for job, allocation in zip(workload.jobs, layout.allocations, strict=True):
        source, survey = (
            job.deck.expand(job.ranks, job.index, params=params, scales=scales, check=False, loop_cap=cap)
            for cap in (0, SURVEY_LOOP_CAP)
        )
        seats, congests = layout.seats(job.index), job.model.congestor and not all_congest
        jobs.append(PlacedJob(job.index, job.model, source, survey, seats, allocation.ranks_per_node, congests))
    return Request(workload.deck, jobs, params, progress, layout, options, announce)


def export(
    deck: Path,
    target: str,
    folder: Path,
    *,
    ranks: int | None = None,
    params: Mapping[str, str] | None = None,
    platform: Platform | None = None,
    placement: str = "deck",
    seed: int = 0,
    options: Options | None = None,
    force: bool = False,
    progress: Progress | None = None,
    announce: Callable[[str], None] = print,
) -> Outcome:
    with new_folder(folder, force) as staged:
        workload = open_workload(deck, ranks, params or {})
        layout = lay_out(workload.jobs, platform or Platform(), placement, seed)
        request = request_for(workload, layout, options or Options(), progress, announce)
        outcome = targets.write(target, request, staged)
        if outcome.simulator:
            write_manifest(request, outcome, staged)
        files = (path for path in staged.rglob("*") if path.is_file())
        sizes = {str(path.relative_to(staged)): path.stat().st_size for path in files}
        return Outcome(workload.notes + outcome.notes, sizes, outcome.simulator)
