"""A deck's times on each of several platforms and placements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from motifdeck.export.lowering import SURVEY_LOOP_CAP, describe_losses, estimate_events
from motifdeck.export.text import csv_field
from motifdeck.network.layout import Layout, Workload, lay_out, open_workload
from motifdeck.network.platform import Platform
from motifdeck.predict.simulate import INSTEAD, Times, check_size, congestors, require_simgrid, simulate
from motifdeck.units import aligned, format_decimal_bytes, format_seconds, printable
from motifdeck_deck import Progress

LONG_RANKS = 1024
LONG_EVENTS = 5e6


class Row(NamedTuple):
    """One job in one configuration. The fields are the CSV's columns."""

    topology: str
    shape: str
    taper: float
    bandwidth_bytes_per_s: float
    latency_ns: float
    ranks_per_node: int
    placement: str
    compute_speed: float
    nodes: int
    switches: int
    cables: int
    job: str
    ranks: int
    seconds: float
    mpi_seconds: float | None
    seconds_alone: float | None
    congestion_impact: float | None


@dataclass
class Prediction:
    rows: list[Row]
    notes: list[str]

    def csv(self) -> str:
        def field(value: object) -> str:
            return "" if value is None else f"{value:.12g}" if isinstance(value, float) else csv_field(str(value))

        return "".join(",".join(map(field, row)) + "\n" for row in [Row._fields, *self.rows])

    def table(self) -> str:
        """Settings that every row shares go above it."""
        settings = [
            {
                "network": f"{row.topology} {row.shape}",
                "taper": f"{row.taper:.3g}",
                "bandwidth": f"{format_decimal_bytes(row.bandwidth_bytes_per_s)}/s",
                "latency": format_seconds(row.latency_ns / 1e9),
                "ranks/node": str(row.ranks_per_node),
                "placement": row.placement,
                "compute speed": f"{row.compute_speed:g}",
            }
            for row in self.rows
        ]
        swept = [key for key in settings[0] if len({each[key] for each in settings}) > 1]
        lines = [[*swept, "job", "ranks", "time", "in MPI", "congestion impact", "switches", "cables"]]
        for row, own in zip(self.rows, settings, strict=True):
            in_mpi = "-" if row.mpi_seconds is None else format_seconds(row.mpi_seconds)
            impact = "congestor" if row.congestion_impact is None else f"{row.congestion_impact:.2f}"
            results = [printable(row.job), str(row.ranks), format_seconds(row.seconds), in_mpi, impact]
            lines.append([*(own[key] for key in swept), *results, f"{row.switches:,}", f"{row.cables:,}"])
        shared = "; ".join(f"{key} {value}" for key, value in settings[0].items() if key not in swept)
        return f"{shared}\n\n{aligned(lines)}"


def _rows(workload: Workload, layout: Layout, times: Times) -> list[Row]:
    platform, network = layout.platform, layout.network
    settings = (network.name, network.shape, network.taper, platform.bandwidth, platform.latency)
    placing = (layout.ranks_per_node, layout.placement, platform.compute_speed)
    parts = (network.nodes, network.switches, network.cables)
    rows = []
    for job in workload.jobs:
        seconds = times.together.get(job.index, max(times.together.values()))
        alone = times.alone.get(job.index, times.together.get(job.index))
        impact = None if alone is None else seconds / alone if alone else 1.0
        results = (job.model.name, job.ranks, seconds, times.in_mpi.get(job.index), alone, impact)
        rows.append(Row._make((*settings, *placing, *parts, *results)))
    return rows


def predict(
    deck: Path,
    platforms: Sequence[Platform] = (Platform(),),
    placements: Sequence[str] = ("deck",),
    *,
    ranks: int | None = None,
    params: Mapping[str, str] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    announce: Callable[[str], None] = print,
) -> Prediction:
    require_simgrid()
    workload = open_workload(deck, ranks, params or {})
    # Every configuration is checked before the first runs.
    layouts = [lay_out(workload.jobs, platform, how, seed) for platform in platforms for how in placements]
    for layout in layouts:
        check_size(layout)
    timed = [job for job, repeats in zip(workload.jobs, congestors(workload), strict=True) if not repeats]
    passes = 2 if len(workload.jobs) > 1 else 1
    events = passes * round(sum(estimate_events(job.source(SURVEY_LOOP_CAP)) + job.ranks for job in timed))
    total = events * len(layouts)
    if total > LONG_EVENTS or sum(job.ranks for job in workload.jobs) > LONG_RANKS:
        announce(f"Simulating about {total:,} calls. The cost of each grows steeply with the ranks; {INSTEAD}.")

    rows: list[Row] = []
    for done, layout in enumerate(layouts):

        def report_events(count: int, done: int = done) -> None:
            if progress:
                progress(f"Simulating {done + 1} of {len(layouts)}", done * events + min(count, events), total)

        report_events(0)
        times = simulate(workload, layout, report_events)
        rows += _rows(workload, layout, times)

    del times.omitted["collectives"]
    notes = workload.notes + describe_losses(times.omitted)
    if len({layout.ranks_per_node for layout in layouts if layout.placement == "deck"}) > 1:
        notes.append("A job with a [NID_LIST] keeps its own ranks per node; --placement linear lets the sweep move it.")
    return Prediction(rows, notes)
