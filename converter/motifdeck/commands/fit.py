"""`motifdeck fit`"""

import math
import re
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motifdeck import output
from motifdeck.formats import open_input
from motifdeck.launch import launched_team
from motifdeck.progress import progress_bar
from motifdeck.units import aligned, format_bytes, format_count, format_seconds
from motifdeck_deck import Error, ParsedDeck, Source

if TYPE_CHECKING:
    from motifdeck_extract.fit import Fit, Recording, Totals

EXAMPLES = """
motifdeck fit run8.trace run12.trace run18.trace run27.trace -o any.deck
motifdeck fit small.trace medium.trace large.trace --size n=64,96,128 -o any.deck
motifdeck fit production.trace --scaling weak --grid 8x4x4 -o any.deck
mpirun -n 4096 motifdeck-replay any.deck --set n=1024
"""
# The report fits on a screen.
WIDTH, MOST_LISTED = 120, 5


def count(source: Source) -> "Totals":
    from motifdeck.summary import summarise
    from motifdeck_extract.fit import Totals

    summary = summarise(source)
    calls, size = (sum(traffic[field] for traffic in summary.collectives.values()) for field in range(2))
    return Totals(summary.messages, summary.bytes + size, calls, summary.mean_seconds.compute * 1e9)


def _grids(texts: list[str], runs: int) -> list[tuple[int, ...] | None]:
    if not texts:
        return [None] * runs
    if len(texts) != runs or not all(re.fullmatch(r"[1-9]\d*([x,][1-9]\d*){0,6}", text, re.A | re.I) for text in texts):
        raise typer.BadParameter(f"give it once for each of the {runs} runs, as in --grid 4x2x2", param_hint="--grid")
    return [tuple(map(int, re.split("[xX,]", text))) for text in texts]


def _sizes(text: str | None, runs: int) -> tuple[str | None, list[float | None]]:
    if text is None:
        return None, [None] * runs
    name, _, values = (part.strip() for part in text.lower().partition("="))
    try:
        sizes = [float(value) for value in values.split(",")]
    except ValueError:
        sizes = []
    if len(sizes) not in (1, runs) or not all(0 < size < math.inf for size in sizes):
        raise typer.BadParameter(f"give one size, or one for each of the {runs} runs: n=64,96,128", param_hint="--size")
    if not re.fullmatch(r"[a-z]\w*", name, re.ASCII) or re.fullmatch(r"i|ranks?|src|dst|yes|no|none|[p-s][t-z]", name):
        raise typer.BadParameter(f"a deck cannot call a size {name!r}; try n or cells", param_hint="--size")
    return name, [*(sizes * runs)[:runs]]


def _change(recorded: float, fitted: float) -> str:
    return f"{fitted / recorded - 1:+.1%}" if recorded else ""


def _clipped(line: str) -> str:
    return line if len(line) <= WIDTH else line[: WIDTH - 3] + "..."


def _report(done: "Fit") -> str:
    trust = ParsedDeck(done.text).trust(done.probe)
    assert trust is not None
    parts = [f"On {done.probe:,} ranks, bytes or messages may be off by {trust.expected_error:.0%}.", *done.notes]
    parts += [f"  {doubt.error:6.1%}  {doubt.what} = {doubt.formula}" for doubt in done.doubts[:MOST_LISTED]]
    parts += [f"A run on {done.further_run:,} ranks would settle more."] if done.further_run else []
    parts += ["", "Assumed, and marked in the deck:"] if trust.assumed else []
    parts += [f"  {sentence}" for sentence in trust.assumed.values()]
    rows = [["Run", "ranks", "messages", "deck", "bytes", "deck", "collectives", "deck", "compute", "deck"]]
    forms: list[Callable[[float], str]] = [
        format_count,
        format_bytes,
        format_count,
        lambda ns: format_seconds(ns / 1e9),
    ]
    for run in done.runs:
        rows.append([Path(run.name).name, str(run.ranks)])
        for form, recorded, fitted in zip(forms, run.recorded, run.fitted, strict=True):
            rows[-1] += [form(recorded), _change(recorded, fitted)]
    settable = [names for names in done.params if names in ("steps", done.size) or re.fullmatch(r"(p[t-z],?)+", names)]
    parts += ["", *aligned(rows).splitlines()]
    parts += ["", "--set overrides " + " ".join(f"{names}={done.params[names]}" for names in settable)] * bool(settable)
    return "\n".join(map(_clipped, parts))


def _recording(path: Path, size: float | None, grid: tuple[int, ...] | None) -> "Recording":
    from motifdeck_extract.fit import Recording

    source = open_input(path).source
    if source is None:
        raise Error(f"{path} is not a recorded run; give traces, or OTF2 or DUMPI logs")
    if not source.complete:
        raise Error(
            f"{path} did not run to its end, so its counts cannot be compared with other runs'; "
            "record it again, or use `motifdeck convert` for a deck of what it has"
        )
    return Recording(str(path), source, size, grid)


class Scaling(str, Enum):
    WEAK = "weak"
    STRONG = "strong"


def run(
    paths: Annotated[list[Path], typer.Argument(metavar="TRACE...", help="Runs of one code on different rank counts.")],
    out: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The deck to write.")],
    size: Annotated[
        str | None,
        typer.Option(metavar="NAME=A,B,...", help="Each run's problem size, best as the cells along one side."),
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="AxBxC", help="A run's ranks along each axis, fastest first. Give it once for each run."),
    ] = None,
    scaling: Annotated[
        Scaling | None,
        typer.Option(case_sensitive=False, help="What to assume where all the runs have one rank count."),
    ] = None,
    force: output.Force = False,
) -> None:
    """Turn runs at several scales into one deck that runs on any number of ranks."""
    from motifdeck_extract.fit import fit

    name, sizes = _sizes(size, len(paths))
    grids = _grids(grid or [], len(paths))
    output.refuse_input(out, paths)
    with launched_team() as team:

        def fitted() -> "Fit":
            recordings = list(map(_recording, paths, sizes, grids))
            with progress_bar() as progress:
                return fit(recordings, count, name, scaling.value if scaling else None, progress, team)

        if not team.leads:
            fitted()
            return
        with output.new_file(out, force) as staged:
            done = fitted()
            staged.write_text(done.text)
        runs = f"{len(paths)} run{'s' * (len(paths) != 1)}"
        print(f"Wrote {out}: {len(done.text.splitlines()):,} lines from {runs}\n\n{_report(done)}")
