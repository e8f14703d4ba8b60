"""`motifdeck compare`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Full, Ranks, Settings, parse_settings, percentage
from motifdeck.progress import progress_bar
from motifdeck.units import aligned, printable

EXAMPLES = """
motifdeck compare run.trace run.deck
motifdeck compare run.trace replay.trace --tolerance 2% --time-tolerance 15%
motifdeck compare vendor.tar.gz results.json
"""


def run(
    a: Annotated[Path, typer.Argument(metavar="A", help="A trace, log, deck, bundle or replay's results.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    tolerance: Annotated[
        float | None, typer.Option(parser=percentage, metavar="PERCENT", help="For counts and bytes.  [default: 1%]")
    ] = None,
    time_tolerance: Annotated[
        float | None,
        typer.Option(
            parser=percentage,
            metavar="PERCENT",
            help="For times, as a share of the run.  [default: 10% for a deck's compute and 3% for its critical path; "
            "measured times are only shown]",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    ranks: Ranks = None,
    settings: Settings = None,
    full: Full = False,
) -> None:
    """Show how far two inputs differ, and exit 1 if that is beyond the tolerance."""
    from motifdeck.comparison import DEFAULT_TOLERANCE, compare, open_sides

    with progress_bar() as progress:
        first, second = open_sides([a, b], ranks, parse_settings(settings), full, progress)
        found = compare(first, second, DEFAULT_TOLERANCE if tolerance is None else tolerance, time_tolerance)
    if as_json:
        differences = [asdict(difference) | {"beyond": difference.beyond} for difference in found.differences]
        print(json.dumps(asdict(found) | {"differences": differences, "agrees": found.agrees}, indent=2))
    else:
        rows = [[*d.cells(), f"beyond {(d.tolerance or 0) * 100:g}%" if d.beyond else ""] for d in found.differences]
        print(f"A: {a}\nB: {b}\n\n{aligned([['', 'A', 'B', 'difference', ''], *rows])}\n")
        verdict = "A and B agree within the tolerance." if found.agrees else "A and B differ."
        print("\n".join(map(printable, [*found.notes, *found.faults, verdict])))
    if not found.agrees:
        raise typer.Exit(1)
