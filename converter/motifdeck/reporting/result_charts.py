"""Charts of replays' results and of predictions."""

import math
from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from motifdeck.reporting.drawing import COLOURS, INK, chart, figure, short, ticks
from motifdeck.results import SWEPT_SETTINGS, Results
from motifdeck.units import format_decimal_bytes, format_seconds

MOST_JOBS = 24
MOST_CURVES = 16
SETTING_TICKS: dict[str, tuple[str, Callable[[float], str]]] = {
    "bandwidth_bytes_per_s": ("bandwidth", lambda value: format_decimal_bytes(value) + "/s"),
    "latency_ns": ("latency", lambda value: format_seconds(value / 1e9)),
}


@chart
def alone_and_together(results: Results) -> Figure | None:
    """Each job has its own scale, as jobs may differ in length far more than contention changes them."""
    jobs = [job for job in results.jobs if job.alone and job.together][:MOST_JOBS]
    if not jobs:
        return None
    columns = min(len(jobs), 4)
    rows = math.ceil(len(jobs) / columns)
    drawn = figure(2.4 * rows)
    for k, job in enumerate(jobs):
        axes = drawn.add_subplot(rows, max(columns, 2), k + 1)
        lines = {"color": INK}
        boxes = axes.boxplot([job.alone, job.together], widths=0.5, patch_artist=True, medianprops=lines)["boxes"]
        for box, colour in zip(boxes, COLOURS, strict=False):
            box.set(facecolor=colour, alpha=0.75)
        axes.set_xticks([1, 2], ["alone", "together"])
        impact = f": \N{MULTIPLICATION SIGN}{job.congestion_impact:.2f}" if job.congestion_impact else ""
        axes.set_title(short(job.name, 16) + impact)
        axes.set_ylim(0, 1.1 * max(*job.alone, *job.together, 1e-9))
        axes.yaxis.set_major_formatter(ticks(format_seconds))
    return drawn


def swept_settings(table: pd.DataFrame) -> list[str]:
    """The settings that vary, less a shape that only follows from the others."""
    varying = [name for name in SWEPT_SETTINGS if table[name].nunique() > 1]
    others = [name for name in varying if name != "shape"]
    if "shape" in varying and others and table.groupby(others, dropna=False)["shape"].nunique().max() == 1:
        return others
    return varying


def setting_title(name: str) -> str:
    return SETTING_TICKS[name][0] if name in SETTING_TICKS else name.replace("_", " ")


def setting_text(name: str, value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return SETTING_TICKS[name][1](value) if name in SETTING_TICKS else f"{value:g}"


@chart
def sweep_curves(table: pd.DataFrame, setting: str) -> Figure:
    """Time against one setting, with a curve for each job under each choice of the other settings."""
    others = [name for name in swept_settings(table) if name != setting]
    steps = sorted(table[setting].dropna().unique())
    numeric = pd.api.types.is_float_dtype(table[setting])
    measures = ["seconds"] + ["congestion_impact"] * int(table["congestion_impact"].nunique() > 1)
    curves = list(table.groupby(["job", *others], sort=False, dropna=False))[:MOST_CURVES]
    drawn = figure(2.8 + 0.2 * math.ceil(len(curves) / 2))
    panels = drawn.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for k, (_, curve) in enumerate(curves):
            curve = curve.dropna(subset=setting).sort_values(setting)
            places = curve[setting] if numeric else curve[setting].map(steps.index)
            line = "-" if k < len(COLOURS) else "--"
            axes.plot(places, curve[measure], "o" + line, color=COLOURS[k % len(COLOURS)], markersize=4)
        if numeric and steps[0] > 0 and steps[-1] >= 8 * steps[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        labels = [short(setting_text(setting, step), 14) for step in steps]
        axes.set_xticks(steps if numeric else range(len(steps)), labels)
        axes.set(xlabel=setting_title(setting), title="Time" if measure == "seconds" else "Congestion impact")
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    panels[0].yaxis.set_major_formatter(ticks(format_seconds))
    names = [
        ", ".join(
            [short(str(job)), *(f"{setting_title(n)} {setting_text(n, v)}" for n, v in zip(others, rest, strict=True))]
        )
        for (job, *rest), _ in curves
    ]
    drawn.legend(panels[0].lines, [short(name, 70) for name in names], loc="outside lower center", ncols=2)
    return drawn
