"""Charts of predictions, and of the links in a simulation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from motifdeck.predict.links import Link, by_kind
from motifdeck.predict.table import SET, SETTINGS, format_cost, setting_text, setting_title
from motifdeck.reporting.drawing import COLOURS, INK, chart, figure, short, ticks
from motifdeck.units import format_seconds

MOST_CURVES = 16
MOST_LABELLED_POINTS = 16
MOST_COST_PANELS = 6
# Marks closer than this share of the triangle's side would hide each other, so one stands for them.
MARK_STEP = 1 / 200
HEIGHT = math.sqrt(3) / 2
GRID = "#dfe4ea"


def swept_settings(table: pd.DataFrame) -> list[str]:
    """The settings that vary, less a shape or a taper that only follows from the others."""
    names = [name for name in table if name in SETTINGS or str(name).startswith(SET)]
    varying = [str(name) for name in names if table[name].nunique(dropna=False) > 1]
    for follower in ("shape", "taper"):
        others = [name for name in varying if name != follower]
        if follower in varying and others and table.groupby(others, dropna=False)[follower].nunique().max() == 1:
            varying = others
    return varying


def described(names: Sequence[str], values: Sequence[object]) -> list[str]:
    return [f"{setting_title(name)} {setting_text(name, value)}" for name, value in zip(names, values, strict=True)]


@chart
def sweep_curves(table: pd.DataFrame, setting: str) -> Figure:
    """Time against one setting, with a curve for each job under each choice of the other settings."""
    others = [name for name in swept_settings(table) if name != setting]
    values = pd.to_numeric(table[setting], errors="coerce") if setting.startswith(SET) else table[setting]
    numeric = pd.api.types.is_numeric_dtype(values) and bool(values.notna().all())
    table = table.assign(step=values if numeric else [setting_text(setting, value) for value in table[setting]])
    steps = sorted(table["step"].unique()) if numeric else list(table["step"].unique())
    impacts = "congestion_impact" in table and table["congestion_impact"].nunique() > 1
    measures = ["seconds"] + ["congestion_impact"] * impacts
    curves = list(table.groupby(["job", *others], sort=False, dropna=False))[:MOST_CURVES]
    drawn = figure(2.8 + 0.2 * math.ceil(len(curves) / 2))
    panels = drawn.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for k, (_, curve) in enumerate(curves):
            curve = curve.assign(place=curve["step"] if numeric else curve["step"].map(steps.index)).sort_values(
                "place"
            )
            line = "-" if k < len(COLOURS) else "--"
            axes.plot(curve["place"], curve[measure], "o" + line, color=COLOURS[k % len(COLOURS)], markersize=4)
        if numeric and steps[0] > 0 and steps[-1] >= 8 * steps[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        labels = [short(setting_text(setting, step), 14) for step in steps]
        axes.set_xticks(steps if numeric else range(len(steps)), labels)
        axes.set(xlabel=short(setting_title(setting)), title="Time" if measure == "seconds" else "Congestion impact")
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    panels[0].yaxis.set_major_formatter(ticks(format_seconds))
    names = [", ".join([short(str(job)), *described(others, rest)]) for (job, *rest), _ in curves]
    drawn.legend(panels[0].lines, [short(name, 70) for name in names], loc="outside lower center", ncols=2)
    return drawn


@chart
def time_against_cost(table: pd.DataFrame) -> Figure | None:
    """A point for each configuration. A line joins those that no cheaper one beats."""
    if "cost" not in table or table["cost"].nunique() < 2:
        return None
    swept = swept_settings(table)
    timed = table.dropna(
        subset=["cost", "mpi_seconds"] if table.get("mpi_seconds", pd.Series()).notna().any() else "cost"
    )
    jobs = list(timed.groupby("job", sort=False))[:MOST_COST_PANELS]
    columns = min(len(jobs), 2) or 1
    drawn = figure(3.4 * math.ceil(max(len(jobs), 1) / columns))
    for k, (job, own) in enumerate(jobs):
        axes = drawn.add_subplot(math.ceil(len(jobs) / columns), columns, k + 1)
        own = own.sort_values(["cost", "seconds"])
        best = own[own["seconds"] < own["seconds"].cummin().shift(fill_value=math.inf)]
        axes.plot(own["cost"], own["seconds"], "o", color=COLOURS[5], markerfacecolor="white", markersize=6)
        axes.plot(best["cost"], best["seconds"], "o-", color=COLOURS[0], markersize=6, linewidth=1)
        labelled = own if len(own) <= MOST_LABELLED_POINTS else best.head(MOST_LABELLED_POINTS)
        for row in labelled.to_dict("records"):
            label = short(", ".join(described(swept, [row[name] for name in swept])), 40)
            point = (row["cost"], row["seconds"])
            # Nothing lies below and to the left of the line.
            offset, side = (
                ((-6, -11), "right") if point in zip(best["cost"], best["seconds"], strict=True) else ((6, 4), "left")
            )
            axes.annotate(label, point, offset, textcoords="offset points", ha=side, size=8)
        axes.set(xlabel="cost of switches and cables", title=f"Time against cost: {short(str(job))}")
        axes.margins(0.2, 0.15)
        axes.xaxis.set_major_formatter(ticks(format_cost))
        axes.yaxis.set_major_formatter(ticks(format_seconds))
    return drawn


def _point(stalled: float, idle: float) -> tuple[float, float]:
    """Stalled is at the left, active at the right, and idle at the top."""
    return 1 - stalled - idle / 2, idle * HEIGHT


def _draw_triangle(axes: Axes) -> None:
    small: dict[str, Any] = {"size": 7.5, "color": COLOURS[5]}
    for share in (0.2, 0.4, 0.6, 0.8):
        rest, text = 1 - share, f"{share:.0%}"
        for ends in (((0, share), (rest, share)), ((share, 0), (share, rest)), ((rest, 0), (0, rest))):
            axes.plot(*zip(*(_point(*end) for end in ends), strict=True), color=GRID, linewidth=0.7, zorder=0)
        axes.annotate(text, _point(0, share), (7, 0), textcoords="offset points", va="center", **small)
        axes.annotate(text, _point(share, rest), (-7, 0), textcoords="offset points", ha="right", va="center", **small)
        axes.annotate(text, _point(rest, 0), (0, -13), textcoords="offset points", ha="center", **small)
    axes.plot([0, 1, 0.5, 0], [0, 0, HEIGHT, 0], color="#aab4bf", linewidth=1, zorder=1)
    for word, x, y in (("stalled", 0, -0.08), ("active", 1, -0.08), ("idle", 0.5, HEIGHT + 0.045)):
        axes.text(x, y, word, ha="center", weight="bold", color=INK)
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.1, HEIGHT + 0.1), aspect="equal")
    axes.axis("off")


def links_figure(links: Sequence[Link]) -> Figure | None:
    """The ternary plot, where the simulator gives stalls, and each kind's loads from the busiest link down."""
    if not (kinds := by_kind(links)):
        return None
    timed = kinds[0][0].stalled is not None
    levels = list(dict.fromkeys(own[0].level for own in kinds))
    drawn = figure(4.6 if timed else 3)
    *triangles, loads = drawn.subplots(1, 1 + timed, squeeze=False)[0]
    for own in kinds:
        first = own[0]
        colour = COLOURS[levels.index(first.level) % len(COLOURS)]
        marker = {"up": "^", "down": "v"}.get(first.direction, "o")
        ordered = np.quantile([link.load for link in own], np.linspace(1, 0, min(len(own), 200)), method="nearest")
        style = "--" if first.direction == "up" else "-"
        loads.stairs(
            ordered, np.linspace(0, 1, len(ordered) + 1), baseline=None, color=colour, linestyle=style, linewidth=1.6
        )
        loads.plot(
            [], [], style + marker * timed, color=colour, label=f"{first.level} {first.direction} ({len(own):,})"
        )
        for triangle in triangles:
            places = np.array([_point(link.stalled or 0, link.idle or 0) for link in own])
            marks = np.unique(np.round(places / MARK_STEP), axis=0) * MARK_STEP
            triangle.scatter(*marks.T, s=60, marker=marker, color=colour, alpha=0.7, edgecolors="white", linewidths=0.5)
    for triangle in triangles:
        _draw_triangle(triangle)
        triangle.set_title("Each port's time")
    loads.set(title="Link loads", xlabel="links of each kind, the busiest first", xlim=(0, 1), ylim=(0, 1.04))
    loads.xaxis.set_major_formatter(PercentFormatter(1))
    loads.yaxis.set_major_formatter(PercentFormatter(1))
    drawn.legend(loc="outside lower center", ncols=min(len(kinds), 5))
    return drawn


link_charts = chart(links_figure)
