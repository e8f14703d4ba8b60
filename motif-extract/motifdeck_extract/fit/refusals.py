"""Runs that cannot be fitted together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean

from motifdeck_deck import Error
from motifdeck_extract.fit.join import Joined
from motifdeck_extract.fit.runs import JUDGED, Run, Totals

# A set-up that differs, or a solver that one run lacks, leaves more than this in common.
LEAST_IN_COMMON = 0.2
# How many times more or less a rank may do than in a run of the same size, or in those on both sides.
MOST_FROM_TWIN, MOST_FROM_SIDES = 1.25, 3


def refuse_other_program(joined: Joined, run: Run) -> None:
    def share_known(own: Run, other: Run) -> float:
        sites = {site for activity in other.activities for site in activity.sites}
        return fmean([bool(one.activity.sites & sites) for one in own.occurrences] or [False])

    reference = joined.reference
    if all(any(site for activity in one.activities for site in activity.sites) for one in (run, reference)):
        common, what = max(share_known(run, reference), share_known(reference, run)), "call sites"
    else:
        common, what = 1 - len(joined.strays[run]) / max(len(run.occurrences), 1), "steps"
    # Another build has other sites, and the same steps.
    has_same_steps = not joined.strays[run] and all(line.uses[run] for line in joined.root.lines())
    if common < LEAST_IN_COMMON and not has_same_steps:
        raise Error(
            f"{run.name} and {reference.name} are runs of different programs: only {common:.0%} of their {what} are "
            "the same; give runs of one build of one program"
        )


def refuse_other_inputs(runs: Sequence[Run], recorded: Mapping[Run, Totals]) -> None:
    """Scaling is smooth. A run that is far from those on both sides of it, or from one like it, did other work."""
    for at, run in enumerate(runs):
        twins = [other for other in runs[:at] if (other.ranks, other.size) == (run.ranks, run.size)]
        sides = [runs[at - 1], runs[at + 1]] if 0 < at < len(runs) - 1 and run.size is None else []
        for what in JUDGED:
            own = getattr(recorded[run], what) / run.ranks
            for others, limit in ((twins, MOST_FROM_TWIN), (sides, MOST_FROM_SIDES)):
                values = [getattr(recorded[other], what) / other.ranks for other in others]
                if values and min(values) > 0 and (own > limit * max(values) or own < min(values) / limit):
                    names, theirs = " and ".join(o.name for o in others), " and ".join(f"{v:,.0f}" for v in values)
                    raise Error(
                        f"{run.name} seems to have another input than {names}: a rank has {own:,.0f} {what} there, "
                        f"against {theirs}; record all with the same input and number of steps, or give each "
                        "problem's size with --size"
                    )
