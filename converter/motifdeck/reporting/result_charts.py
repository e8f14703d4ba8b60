"""Charts of replays' results."""

import math

from matplotlib.figure import Figure

from motifdeck.reporting.drawing import COLOURS, INK, chart, figure, short, ticks
from motifdeck.results import Results
from motifdeck.units import format_seconds

MOST_JOBS = 24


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
