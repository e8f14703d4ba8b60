"""A deck's times on each of several platforms, placements, sizes and settings."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from motifdeck.export.lowering import lowered_events
from motifdeck.export.request import Options, Request
from motifdeck.export.run import request_for
from motifdeck.formats.prediction import KEPT_CSV
from motifdeck.network.layout import lay_out, open_workload
from motifdeck.network.platform import Platform
from motifdeck.predict.links import level_shares
from motifdeck.predict.outputs import Simulated
from motifdeck.predict.simulate import ABILITIES, INSTEAD, check_layout, require, simulate
from motifdeck.predict.table import JobTimes, Prediction, Row
from motifdeck_deck import Error, Form, Formula, ParsedDeck, Progress

MOST_CONFIGURATIONS = 10_000
LONG_SECONDS = 15
# The ends of notes that hold for every prediction, or name an option that `predict` lacks.
_ONLY_FOR_EXPORTS = ("became point-to-point messages.", "(--congestor-rounds).")


def _is_list(text: str, params: Mapping[str, str]) -> bool:
    value = Formula.parse(text)
    if value.form == Form.NAME and value.text in params:
        return _is_list(params[value.text], {name: own for name, own in params.items() if name != value.text})
    return value.form == Form.LIST or (value.form, value.text) == (Form.CALL, "grid")


def swept_params(deck: ParsedDeck, settings: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    """Every combination. A name that comes again is swept, and so is a list for a parameter that holds one number."""
    values: dict[str, list[str]] = {}
    for name, text in settings:
        values.setdefault(name.lower(), []).append(text)
    jobs = deck.model().jobs if values else []
    for name, (text, *more) in values.items():
        own = name.rpartition(".")[2]
        lists = "," in own or any(_is_list(job.params[own], job.params) for job in jobs if own in job.params)
        try:
            if not more and not lists and (value := Formula.parse(text)).form == Form.LIST:
                values[name] = [str(item) for item in value.args]
        except Error as error:
            raise Error(f"--set {name}: {error}") from None
    return [dict(zip(values, each, strict=True)) for each in product(*map(dict.fromkeys, values.values()))]


def _runs(request: Request) -> list[Request]:
    """Each job alone, and then all together. Alone comes first, as a congestor would hide a deadlock."""
    alone = [replace(request, jobs=[job]) for job in request.jobs if not job.congests]
    return [*alone, request] if len(request.jobs) > 1 else [request]


def _simgrid_seconds(events: float, ranks: int) -> float:
    """Rough: from halos on 512 and 4,096 ranks. Each message that ends has SimGrid share the links again."""
    return events * (2e-5 + 7e-9 * ranks)


def rows_of(
    together: Simulated, alone: Mapping[int, float], names: Mapping[int, str], params: Mapping[str, str]
) -> list[Row]:
    busiest = max((link.load for link in together.links), default=None)
    rows = []
    for job in together.manifest.jobs:
        seconds = together.timed_seconds if job.congests else together.seconds[job.number]
        own = seconds if len(together.manifest.jobs) == 1 else alone.get(job.number)
        impact = None if own is None else seconds / own if own else 1.0
        in_mpi = None if job.congests else together.mpi_seconds.get(job.number)
        times = JobTimes(names.get(job.number, f"job{job.number}"), job.ranks, seconds, in_mpi, own, impact)
        rows.append(Row(together.manifest.configuration, dict(params), times, job.congests, busiest))
    return rows


def predict(
    deck: Path,
    platforms: Sequence[Platform] = (Platform(),),
    placements: Sequence[str] = ("deck",),
    *,
    ranks: int | Sequence[int] | None = None,
    params: Mapping[str, str] | Sequence[Mapping[str, str]] | None = None,
    seed: int = 0,
    simulator: str = "simgrid",
    processes: int = 1,
    options: Options | None = None,
    keep: Path | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = print,
) -> Prediction:
    """`keep` is an empty folder, which gets the CSV and each configuration's folder, numbered from 1."""
    require(simulator, processes)
    sizes = ranks if isinstance(ranks, Sequence) else [ranks]
    settings = params if isinstance(params, Sequence) else [params or {}]
    if (count := len(sizes) * len(settings) * len(platforms) * len(placements)) > MOST_CONFIGURATIONS:
        raise Error(f"the sweep has {count:,} configurations, and the limit is {MOST_CONFIGURATIONS:,}")
    # Every configuration is checked before the first runs.
    requests, notes = [], []
    for workload in (open_workload(deck, size, setting) for size in sizes for setting in settings):
        notes += workload.notes
        for platform, how in product(platforms, placements):
            check_layout(layout := lay_out(workload.jobs, platform, how, seed), simulator)
            requests.append(request_for(workload, layout, options or Options(), None, announce))

    def events_in(run: Request) -> int:
        return round(sum(lowered_events(run, job, ABILITIES[simulator]) for job in run.jobs if not job.congests))

    planned = [[(run, events_in(run)) for run in _runs(request)] for request in requests]
    total = sum(events for runs in planned for _, events in runs)
    seconds = sum(_simgrid_seconds(events, len(run.seats)) for runs in planned for run, events in runs)
    if simulator == "simgrid" and seconds > LONG_SECONDS:
        about = f"{seconds / 60:,.0f} minutes" if seconds > 100 else f"{seconds:.0f} s"
        announce(f"Simulating about {total:,} calls, which takes SimGrid roughly {about}; {INSTEAD}.")

    prediction, done = Prediction([], notes), 0
    with tempfile.TemporaryDirectory(prefix="motifdeck-") as scratch:
        for number, (request, runs) in enumerate(zip(requests, planned, strict=True), 1):
            alone: dict[int, float] = {}
            for run, events in runs:

                def report(count: int, number: int = number, before: int = done, events: int = events) -> None:
                    if progress:
                        progress(f"Simulating {number} of {len(requests)}", before + min(count, events), max(total, 1))

                report(0)
                kept = keep / str(number) if keep and run is request else None
                result = simulate(run, simulator, processes, kept or Path(scratch, "run"), report)
                if not kept:
                    shutil.rmtree(Path(scratch, "run"))
                alone |= {} if run is request else result.seconds
                done += events
            prediction.rows += rows_of(result, alone, {j.index: j.model.name for j in request.jobs}, request.params)
            notes += [note for note in result.manifest.notes if not note.endswith(_ONLY_FOR_EXPORTS)]
    if len(requests) == 1 and any(link.stalled is not None for link in result.links):
        prediction.shares = level_shares(result.links)
    if len({r.layout.ranks_per_node for r in requests if r.layout.placement == "deck"}) > 1:
        notes.append("A job with a [NID_LIST] keeps its own ranks per node; --placement linear lets the sweep move it.")
    prediction.notes = list(dict.fromkeys(notes))
    if keep:
        (keep / KEPT_CSV).write_text(prediction.csv(), "utf-8")
    return prediction
