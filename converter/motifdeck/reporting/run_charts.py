"""Charts of one run, or of two side by side."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from motifdeck.reporting.drawing import COLOURS, COMPUTE, INK, IO, MPI, chart, figure, ticks, whole_ticks
from motifdeck.summary import Summary
from motifdeck.units import format_bytes, format_count, format_decimal_bytes, format_seconds

MOST_BINS = 128
AMOUNTS = LinearSegmentedColormap.from_list("amounts", ["#cfe2f3", "#4d94cf", "#0b2f55"]).with_extremes(bad="white")
CHANGES = LinearSegmentedColormap.from_list("changes", [COLOURS[0], "white", "#c85f00"])

Summaries = Mapping[str, Summary]


def ranks_per_bin(ranks: int) -> int:
    return math.ceil(ranks / MOST_BINS)


def binned_matrix(summary: Summary, ranks: int, column: int) -> NDArray[np.float64]:
    """Messages (column 2) or bytes (3) from each bin of ranks to each. Sampled senders stand for the others."""
    width = ranks_per_bin(ranks)
    bins = math.ceil(ranks / width)
    pairs = np.asarray(summary.packed_pairs).reshape(-1, 4)
    senders = np.searchsorted([rank.rank for rank in summary.by_rank], pairs[:, 0])
    weights = np.array([rank.weight for rank in summary.by_rank])[senders] * pairs[:, column]
    edges = np.arange(bins + 1) * width
    return np.asarray(np.histogram2d(pairs[:, 0], pairs[:, 1], bins=(edges, edges), weights=weights)[0])


def _draw_matrix(axes: Axes, title: str, cells: NDArray[np.float64], ranks: int, scale: Normalize, unit: str) -> None:
    end = len(cells) * ranks_per_bin(ranks) - 0.5
    signed = (scale.vmin or 0) < 0
    shown = cells if signed else np.ma.masked_equal(cells, 0)
    image = axes.imshow(
        shown, CHANGES if signed else AMOUNTS, scale, interpolation="none", extent=(-0.5, end, end, -0.5)
    )
    axes.set(title=title, xlabel="receiver", ylabel="sender")
    axes.grid(False)
    axes.spines[:].set_visible(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(whole_ticks(5))
        axis.set_major_formatter(ticks(format_count))
    show = format_decimal_bytes if unit == "bytes" else format_count
    if ranks <= 4:
        for (sender, receiver), amount in np.ndenumerate(cells):
            colour = "white" if abs(amount) > 0.5 * (scale.vmax or 0) else INK
            axes.text(receiver, sender, show(amount) if amount else "", ha="center", va="center", c=colour, size=8)
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), format=ticks(show))
    bar.ax.yaxis.set_minor_locator(NullLocator())
    if not isinstance(scale, LogNorm):
        bar.ax.yaxis.set_major_locator(whole_ticks(5))


def _amount_scale(*matrices: NDArray[np.float64]) -> Normalize:
    amounts = np.concatenate([cells[cells > 0] for cells in matrices])
    high = amounts.max(initial=1)
    low = amounts.min(initial=high)
    return LogNorm(low, high) if high > 100 * low else Normalize(0, high)


@chart
def message_matrix(runs: Summaries) -> Figure | None:
    if not any(summary.messages for summary in runs.values()):
        return None
    ranks = max(summary.ranks for summary in runs.values())
    if len(runs) == 1:
        (summary,) = runs.values()
        drawn = figure(4.1)
        for axes, (column, unit) in zip(drawn.subplots(1, 2), ((3, "bytes"), (2, "messages")), strict=True):
            cells = binned_matrix(summary, ranks, column)
            _draw_matrix(axes, unit.capitalize(), cells, ranks, _amount_scale(cells), unit)
        return drawn
    a, b = (binned_matrix(summary, ranks, 3) for summary in runs.values())
    # A difference far below 1% of the traffic should look as small as it is.
    limit = max(np.abs(b - a).max(), a.max() / 100, 1)
    drawn = figure(2.7)
    panels = [*((name, cells, _amount_scale(a, b)) for name, cells in zip(runs, (a, b), strict=True))]
    for axes, (title, cells, scale) in zip(
        drawn.subplots(1, 3), [*panels, ("B less A", b - a, Normalize(-limit, limit))], strict=True
    ):
        _draw_matrix(axes, title, cells, ranks, scale, "bytes")
    return drawn


@chart
def size_histograms(runs: Mapping[str, Mapping[int, int]], counted: str) -> Figure | None:
    """Bars for each power-of-two class of size."""
    classes = [least.bit_length() for histogram in runs.values() for least in histogram]
    if not classes:
        return None
    first = max(min(min(classes) - 1, max(classes) - 8), 0)
    shown = np.arange(first, max(max(classes) + 2, first + 12))
    drawn = figure(2.3)
    axes = drawn.subplots()
    width = 0.8 / len(runs)
    for k, (name, histogram) in enumerate(runs.items()):
        counts = [float(histogram.get((1 << int(size)) >> 1, 0)) for size in shown]
        axes.bar(shown + 0.1 + k * width, counts, width, align="edge", label=name, color=COLOURS[k])
    marked = shown[:: math.ceil(len(shown) / 14)]
    axes.set_xticks(marked, [format_bytes((1 << int(size)) >> 1) for size in marked])
    axes.set(ylabel=counted, xlim=(shown[0], shown[-1] + 1))
    axes.yaxis.set_major_locator(whole_ticks(5))
    axes.yaxis.set_major_formatter(ticks(format_count))
    if len(runs) > 1:
        drawn.legend(loc="outside upper right", ncols=len(runs))
    return drawn


@chart
def time_by_rank(runs: Summaries) -> Figure | None:
    if not any(summary.seconds for summary in runs.values()):
        return None
    drawn = figure(2.6)
    panels = drawn.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for axes, (name, summary) in zip(panels, runs.items(), strict=True):
        width = ranks_per_bin(summary.ranks)
        bins = np.array([rank.rank for rank in summary.by_rank]) // width
        members = np.bincount(bins)
        used = np.flatnonzero(members)
        edges = np.append(used * width, summary.ranks) - 0.5
        below = np.zeros(len(used))
        for part, label, colour in (("compute", "compute", COMPUTE), ("mpi", "MPI", MPI), ("io", "I/O", IO)):
            seconds = [getattr(rank, f"{part}_seconds") for rank in summary.by_rank]
            means = np.bincount(bins, seconds)[used] / members[used]
            drawn_somewhere = any(getattr(run.mean_seconds, part) for run in runs.values())
            label = label if axes is panels[0] and drawn_somewhere else ""
            if summary.ranks <= 32:
                axes.bar(used, means, 0.8, bottom=below, color=colour, label=label)
            else:
                axes.stairs(below + means, edges, baseline=below, fill=True, color=colour, label=label, linewidth=0)
            below = below + means
        axes.set(title=name if len(runs) > 1 else "", xlabel="rank", xlim=(edges[0], edges[-1]))
        axes.xaxis.set_major_locator(whole_ticks(9))
        axes.xaxis.set_major_formatter(ticks(format_count))
        axes.yaxis.set_major_formatter(ticks(format_seconds))
    panels[0].set_ylim(0, 1.05 * max(sum(rank[-3:]) for summary in runs.values() for rank in summary.by_rank))
    drawn.legend(loc="outside upper right", ncols=3)
    return drawn


@chart
def io_over_time(runs: Summaries) -> Figure | None:
    if not any(summary.timeline.bytes_read for summary in runs.values()):
        return None
    drawn = figure(2.4)
    panels = drawn.subplots(1, len(runs), sharex=True, sharey=True, squeeze=False)[0]
    longest = max(max(s.seconds, s.timeline.bin_seconds * len(s.timeline.bytes_read)) for s in runs.values())
    # Both sides get bins of one width, so that their heights compare.
    edges = np.linspace(0, longest, 101)
    for axes, (name, summary) in zip(panels, runs.items(), strict=True):
        bin_seconds, read, written = summary.timeline
        below = np.zeros(len(edges) - 1)
        for label, series, colour in (("read", read, COLOURS[2]), ("written", written, IO)):
            so_far = np.cumsum([0.0, *map(float, series)])
            amounts = np.diff(np.interp(edges, np.arange(len(so_far)) * bin_seconds, so_far))
            label = label if axes is panels[0] else ""
            axes.stairs(below + amounts, edges, baseline=below, fill=True, color=colour, label=label, linewidth=0)
            below = below + amounts
        axes.set(title=name if len(runs) > 1 else "", xlim=(0, longest))
        axes.xaxis.set_major_formatter(ticks(format_seconds))
        axes.yaxis.set_major_formatter(ticks(format_decimal_bytes))
    panels[0].set_ylabel(f"in each {format_seconds(edges[1])}")
    drawn.legend(loc="outside upper right", ncols=2)
    return drawn
