"""What a fit found, assumed and left out."""

from dataclasses import dataclass, field

from motifdeck_extract.fit.means import Totals


@dataclass(frozen=True)
class FittedValue:
    line: int
    name: str
    key: str
    formula: str
    left_out_error: float | None
    """The worst relative error on a run that was left out of the fit; None if the runs are too few."""


@dataclass(frozen=True)
class LeftOut:
    name: str
    why: str
    share: float
    """Of the traffic, in the run where that is most."""


@dataclass(frozen=True)
class Reproduction:
    name: str
    ranks: int
    recorded: Totals
    fitted: Totals


@dataclass
class Fit:
    text: str = ""
    params: dict[str, str] = field(default_factory=dict)
    values: list[FittedValue] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    further_runs: list[str] = field(default_factory=list)
    """Runs that would settle an assumption."""
    left_out: list[LeftOut] = field(default_factory=list)
    runs: list[Reproduction] = field(default_factory=list)
