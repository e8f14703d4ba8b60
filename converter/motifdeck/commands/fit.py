"""`motifdeck fit`"""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motifdeck import output
from motifdeck.formats import open_input
from motifdeck.progress import progress_bar
from motifdeck.units import aligned, format_bytes, format_count, format_seconds
from motifdeck_deck import Error, Source

if TYPE_CHECKING:
    from motifdeck_extract.fit import Fit, Totals

EXAMPLES = """
motifdeck fit run8.trace run12.trace run18.trace run27.trace -o any.deck
motifdeck fit small.trace medium.trace large.trace --size n=64,96,128 -o any.deck
mpirun -n 4096 motifdeck-replay any.deck --set n=1024
"""


def count_lines(source: Source) -> dict[int, "Totals"]:
    from motifdeck.summary import summarise
    from motifdeck_extract.fit import Totals

    lines: dict[int, Totals] = {}
    for site in summarise(source).sites:
        more = (site.calls, site.messages, site.bytes, site.compute_seconds * 1e9)
        lines[site.site] = Totals(*(a + b for a, b in zip(lines.get(site.site, Totals()), more, strict=True)))
    return lines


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


def _report(done: "Fit") -> str:
    parts = ["Parameters, which --set overrides:", *(f"  {name}={value}" for name, value in done.params.items())]
    parts += ["", "Formulas, each with its worst error on a run left out of its fit:"]
    for value in done.values:
        error = "untested" if value.left_out_error is None else f"{value.left_out_error:.1%}"
        parts.append(f"  {error:>8}  line {value.line} {value.name} {value.key}={value.formula}")
    rows = [["Run", "ranks", "messages", "deck", "bytes", "deck", "compute", "deck"]]
    for run in done.runs:
        recorded, fitted = run.recorded, run.fitted
        rows.append([run.name, str(run.ranks)])
        rows[-1] += [format_count(recorded.messages), _change(recorded.messages, fitted.messages)]
        rows[-1] += [format_bytes(recorded.bytes), _change(recorded.bytes, fitted.bytes)]
        rows[-1] += [
            format_seconds(recorded.compute_ns / 1e9 / run.ranks),
            _change(recorded.compute_ns, fitted.compute_ns),
        ]
    parts += ["", aligned(rows)]
    for title, lines in [
        ("Cannot be scaled", [f"{part.name}, {part.share:.2%} of the traffic: {part.why}" for part in done.left_out]),
        ("Assumed, and marked in the deck", list(dict.fromkeys(done.assumptions))),
        ("To settle that, add", done.further_runs),
    ]:
        parts += ["", f"{title}:", *(f"  {line}" for line in lines)] if lines else []
    return "\n".join(parts)


def run(
    paths: Annotated[list[Path], typer.Argument(metavar="TRACE...", help="Runs of one code on different rank counts.")],
    out: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The deck to write.")],
    size: Annotated[
        str | None,
        typer.Option(metavar="NAME=A,B,...", help="Each run's problem size, best as the cells along one side."),
    ] = None,
    force: output.Force = False,
) -> None:
    """Turn runs at several scales into one deck that runs on any number of ranks."""
    from motifdeck_extract.fit import Recording, fit

    name, sizes = _sizes(size, len(paths))
    output.refuse_input(out, paths)
    with output.new_file(out, force) as staged:
        recordings = []
        for path, own_size in zip(paths, sizes, strict=True):
            source = open_input(path).source
            if source is None:
                raise Error(f"{path} is not a recorded run; give traces, or OTF2 or DUMPI logs")
            if source.omitted.keys() & {"unfinished_ranks", "missing_ranks"}:
                raise Error(f"{path} did not run to its end, so its counts cannot be compared with the others'")
            recordings.append(Recording(str(path), source, own_size))
        with progress_bar() as progress:
            done = fit(recordings, count_lines, name, progress)
        staged.write_text(done.text)
    print(f"Wrote {out}: {len(done.text.splitlines()):,} lines from {len(paths)} runs\n\n{_report(done)}")
