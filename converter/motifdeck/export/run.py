"""One export, from a deck file to a finished folder."""

from collections.abc import Callable, Mapping
from pathlib import Path

from motifdeck.export import targets
from motifdeck.export.lowering import SURVEY_LOOP_CAP
from motifdeck.export.request import Options, Outcome, PlacedJob, Request
from motifdeck.network.layout import lay_out, open_workload
from motifdeck.network.platform import Platform
from motifdeck.output import new_folder
from motifdeck_deck import Progress, Scale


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
    params, platform, options = params or {}, platform or Platform(), options or Options()
    with new_folder(folder, force) as staged:
        workload = open_workload(deck, ranks, params)
        layout = lay_out(workload.jobs, platform, placement, seed)
        scales = [Scale(compute=1 / platform.compute_speed)]
        jobs = []
        for job, allocation in zip(workload.jobs, layout.allocations, strict=True):
            source, survey = (
                job.deck.expand(job.ranks, job.index, params=params, scales=scales, check=False, loop_cap=cap)
                for cap in (0, SURVEY_LOOP_CAP)
            )
            rounds = options.congestor_rounds if job.model.congestor else 1
            jobs.append(PlacedJob(job.model, source, survey, rounds, allocation, f"job{job.index}"))
        request = Request(workload.deck, jobs, params, progress, layout, options, announce)
        notes = workload.notes + targets.write(target, request, staged).notes
        files = (path for path in staged.rglob("*") if path.is_file())
        return Outcome(notes, {str(path.relative_to(staged)): path.stat().st_size for path in files})
