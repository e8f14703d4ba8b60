"""`motifdeck report`"""

from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Full, Ranks, Settings, parse_settings
from motifdeck.output import Force, new_file
from motifdeck.progress import progress_bar

EXAMPLES = """
motifdeck report solver.deck --ranks 4096 -o solver.html
motifdeck report run.trace run.deck -o fidelity.html
motifdeck report vendor.tar.gz first.json second.json -o bids.html
motifdeck report sweep.csv -o sweep.html
"""


def run(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Up to two traces, logs, decks or bundles; any results or predictions."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    ranks: Ranks = None,
    settings: Settings = None,
    full: Full = False,
    force: Force = False,
) -> None:
    """Write one HTML file of pictures and tables, which opens offline."""
    from motifdeck.reporting.page import report_page

    if output.resolve() in [path.resolve() for path in paths]:
        raise typer.BadParameter("that file is one of the inputs", param_hint="--output")
    with new_file(output, force) as staged, progress_bar() as progress:
        page, private = report_page(paths, ranks, parse_settings(settings), full, progress)
        staged.write_text(page, "utf-8", errors="replace")
    print(f"Wrote {output}." + " It is private: it may show call sites and file names." * private)
