"""What the benchmarks share: alternated runs, medians, and a row of results."""

import os
from dataclasses import dataclass
from statistics import median, quantiles

RUNS = int(os.environ.get("RUNS", "7"))
# Timed launches take one rank to a core and never yield, unlike the tests'.
TIMED = {"OMPI_MCA_mpi_yield_when_idle": "0", "OMPI_MCA_hwloc_base_binding_policy": "core", "OMPI_MCA_pml": "ob1"}
TCP = TIMED | {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo"}


@dataclass
class Row:
    measure: str
    value: str
    target: str | None = None
    holds: bool = True


@dataclass
class Sample:
    values: list

    @property
    def median(self):
        return median(self.values)

    def over(self, other):
        """Each round's ratio. A shared machine's speed drifts, and two runs in one round see nearly the same."""
        return Sample([ours / theirs for ours, theirs in zip(self.values, other.values, strict=True)])

    def excess_over(self, other):
        return Sample([ratio - 1 for ratio in self.over(other).values])

    def __format__(self, spec):
        """The median, and half the range between the quartiles."""
        low, _, high = quantiles(self.values * 2, n=4, method="inclusive")
        return f"{self.median:{spec}} ± {(high - low) / 2:{spec.lstrip('+')}}"


def alternate(*sides, runs=RUNS):
    """Call each side in turn, `runs` times, and return a Sample of each one's results."""
    results = [[side() for side in sides] for _ in range(runs)]
    return [Sample(list(values)) for values in zip(*results, strict=True)]
