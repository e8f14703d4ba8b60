"""A model for SST, with the deck, and the source of the Ember motif that runs it."""

import shutil
from pathlib import Path

from motifdeck.export.costs import unset_costs
from motifdeck.export.lowering import INT_BYTES, Abilities, cover_other_jobs, estimate_events, losses, lower
from motifdeck.export.merlin import check_layout, write_model
from motifdeck.export.plan import write_plan
from motifdeck.export.request import LAUNCH, Outcome, Request, write_simulator_script
from motifdeck.export.traffic import needs_flows, node_traffic, routes_for
from motifdeck.installed import installed

CAN = Abilities(self_messages=False, node_messages=False, max_bytes=INT_BYTES)
# A deck is read to its end only if that takes about a second, or its routes need it.
MOST_CALLS_READ = 2e6
MOTIF_FOLDER = "motif"
PROGRAMS = ["sst", "sst-config", "make"]


def copy_motif(folder: Path) -> None:
    shutil.copytree(installed("exporters/sst"), folder)
    shutil.copytree(installed("exporters/lower"), folder / "lower")
    shutil.copytree(installed("engine/deck"), folder / "deck")


def write(request: Request, folder: Path) -> Outcome:
    layout = request.layout
    check_layout(layout)
    calls = sum(estimate_events(job.survey, job.source.ranks) for job in request.jobs)
    if needs_flows(request) or calls <= MOST_CALLS_READ:
        once = [lower(request, job, CAN) for job in request.jobs]
        if needs_flows(request):
            cover_other_jobs(request, once)
        flows, notes = node_traffic(request, once, weighted=True).flows, losses(once)
    else:
        surveys = [lower(request, job, CAN, survey=True) for job in request.jobs]
        for job, survey in zip(request.jobs, surveys, strict=True):
            estimate_events(survey, job.source.ranks)
        flows, notes = {}, [f"In a sample of the ranks and iterations: {note}" for note in losses(surveys)]
    routes, route_notes = routes_for(request, flows)

    nodes = sorted({seat.node for seat in request.seats})
    places = {node: place for place, node in enumerate(nodes)}
    write_model(layout, nodes, routes, folder)
    write_plan(request, CAN, {s: places[s.node] * layout.cores + s.core for s in request.seats}, folder)
    copy_motif(folder / MOTIF_FOLDER)
    ends = sum(len(job.seats) for job in request.jobs if not job.repeats)
    write_simulator_script(
        folder / "run.sh",
        PROGRAMS,
        "rm -f ends-*.txt ports*.csv\n"
        f'make -s -C {MOTIF_FOLDER} BUILD="${{BUILD:-build}}"\n'
        f'libraries=$(cd {MOTIF_FOLDER} && cd "${{BUILD:-build}}" && pwd)\n'
        f'{LAUNCH} sst --add-lib-path="$libraries" "$@" model.py',
        f'[ "$(cat ends-*.txt 2> /dev/null | wc -l)" -eq {ends} ]',
    )
    return Outcome(notes + route_notes + unset_costs(layout.platform, "SST"), simulator="sst")
