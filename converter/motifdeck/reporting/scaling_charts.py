"""A fitted job against scale."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from motifdeck.reporting.drawing import COLOURS, INK, chart, figure, short, ticks
from motifdeck.reporting.scaling import Curve, Scaling
from motifdeck.units import format_decimal_bytes, format_seconds, format_short_count
from motifdeck_deck import Meaning

COLUMNS = 4
DECK, RUN, BAND, CHECKED = COLOURS[0], COLOURS[1], "#c5dcf0", "#f1f3f5"
SHOW = {Meaning.SIZE: format_decimal_bytes, Meaning.TIME: format_seconds, Meaning.COUNT: format_short_count}


def _marks(low: float, high: float, factors: Sequence[Sequence[float]], most: int) -> list[float]:
    """Round numbers for a logarithmic axis: the finest of these sets that gives no more than `most`."""
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for each in factors:
        marks = [mark for decade in decades for factor in each if low <= (mark := factor * 10.0**decade) <= high]
        if len(marks) <= most:
            break
    return marks[:: math.ceil(len(marks) / most) or 1]


def _draw(axes: Axes, scaling: Scaling, curve: Curve, ranks: int) -> None:
    values, errors = np.array(curve.values, float), np.array(scaling.errors)
    # The stated error is that of the traffic, and says nothing of times.
    spread = 1 + errors * (curve.meaning != Meaning.TIME)
    values[values <= 0] = np.nan
    shown = [*values / spread, *values * spread, *filter(None, curve.runs.values())]
    low, high = np.nanmin(shown) / 1.25, np.nanmax(shown) * 1.25
    axes.set(xscale="log", yscale="log", ylim=(low, high))
    axes.set_title(short(curve.title, 36), size=8.5)
    if scaling.checked:
        axes.axvspan(min(scaling.checked), max(scaling.checked), color=CHECKED, zorder=0)
    axes.fill_between(scaling.ranks, values / spread, values * spread, color=BAND, linewidth=0)
    axes.plot(scaling.ranks, values, color=DECK, marker=".", markersize=4)
    axes.plot(list(curve.runs), list(curve.runs.values()), "o", color=RUN, markersize=5)
    axes.axvline(ranks, color=INK, linewidth=0.8, linestyle=":")
    powers = range(math.ceil(math.log2(scaling.ranks[0])), math.floor(math.log2(scaling.ranks[-1])) + 1)
    axes.set_xticks([2**power for power in powers[:: math.ceil(len(powers) / 4) or 1]])
    axes.set_yticks(_marks(low, high, ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 2, 5), (1, 3), (1,)), 7))
    for axis, show in ((axes.xaxis, "{:,.0f}".format), (axes.yaxis, SHOW[curve.meaning])):
        axis.set_major_formatter(ticks(show))
        axis.set_minor_locator(NullLocator())
    axes.tick_params(labelsize=8.5)


@chart
def against_scale(scaling: Scaling, curves: Sequence[Curve], ranks: int, legend: bool) -> Figure | None:
    if not curves:
        return None
    rows = math.ceil(len(curves) / COLUMNS)
    drawn = figure(1.9 * rows + 0.2 + 0.3 * legend)
    grid = drawn.add_gridspec(rows, COLUMNS)
    for k, curve in enumerate(curves):
        _draw(drawn.add_subplot(grid[divmod(k, COLUMNS)]), scaling, curve, ranks)
    drawn.supxlabel("ranks", size=9.5)
    if legend:
        keys = [
            Line2D([], [], color=RUN, marker="o", linestyle="", label="runs"),
            Line2D([], [], color=DECK, label="deck"),
            Patch(color=BAND, label="expected error"),
            Patch(color=CHECKED, label="sizes that were run"),
            Line2D([], [], color=INK, linewidth=0.8, linestyle=":", label="this report"),
        ]
        drawn.legend(handles=keys, loc="outside upper right", ncols=len(keys))
    return drawn
