"""Totals by place: a deck's line, or a trace's call site."""

from collections import defaultdict
from typing import NamedTuple

from motifdeck.runs import Run
from motifdeck.summary import SiteTotals
from motifdeck_deck import Kind


class Place(NamedTuple):
    site: int
    what: str
    """The motif or operation."""
    name: str
    """A deck line's label, or a call site's private name."""
    calls: int
    bytes: int
    compute_seconds: float
    """Like the other times, the mean for one rank."""
    mpi_seconds: float
    io_seconds: float

    @property
    def seconds(self) -> float:
        return self.compute_seconds + self.mpi_seconds + self.io_seconds


def places(run: Run) -> list[Place]:
    """Those that take the most time come first."""
    source = run.input.source
    lines = {s.line: s for job in run.jobs for s in job.model.walk() if s.kind in (Kind.OP, Kind.MOTIF)}
    groups: dict[tuple[int, str, str], list[SiteTotals]] = defaultdict(list)
    for totals in run.summary.sites:
        if line := lines.get(totals.site):
            groups[totals.site, line.head, line.args.get("name", "")].append(totals)
        else:
            groups[totals.site, totals.op, source.site_name(totals.site) if source else ""].append(totals)
    found = [
        Place(
            *key,
            sum(t.calls for t in group),
            sum(t.bytes for t in group),
            sum(t.compute_seconds for t in group) / run.ranks,
            sum(t.mpi_seconds for t in group) / run.ranks,
            sum(t.io_seconds for t in group) / run.ranks,
        )
        for key, group in groups.items()
    ]
    return sorted(found, key=lambda place: (-place.seconds, -place.bytes, place.site))
