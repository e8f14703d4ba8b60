"""`motifdeck info`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Full, Ranks, Settings, parse_settings
from motifdeck.progress import progress_bar

EXAMPLES = """
motifdeck info run.trace
motifdeck info run.darshan --json
motifdeck info solver.deck --ranks 4096 --set steps=100
"""

MOST_PAIRS_LISTED = 1_000_000
STEP_KEYS = ("path", "ranks", "program", "launch", "started")


def run(
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A trace, a log, a deck or a bundle.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every pair, rank and site.")] = False,
    ranks: Ranks = None,
    settings: Settings = None,
    full: Full = False,
) -> None:
    """Summarise a trace, log or deck: messages, collectives, I/O and time."""
    from motifdeck.formats.trace import SeveralSteps
    from motifdeck.info_text import info_text
    from motifdeck.places import places
    from motifdeck.runs import open_run

    try:
        opened = open_run(path, ranks, parse_settings(settings))
    except SeveralSteps as several:
        steps = [{key: getattr(step, key) for key in STEP_KEYS} for step in several.steps]
        print(json.dumps({"steps": steps}, indent=2, default=str) if as_json else several)
        return
    if full:
        opened.work = None
    with progress_bar() as opened.progress:
        summary = opened.summary
    if not as_json:
        print(info_text(opened))
        return
    listed = len(summary.packed_pairs) // 4 <= MOST_PAIRS_LISTED
    lists = {
        "pairs": [[*pair, *traffic] for pair, traffic in summary.pairs.items()] if listed else None,
        "by_rank": [rank._asdict() for rank in summary.by_rank],
        "by_site": [place._asdict() for place in places(opened)],
        "io_timeline": summary.timeline._asdict(),
    }
    # One key to a line keeps the long lists from burying the totals.
    print("{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in (opened.facts | lists).items()) + "\n}")
