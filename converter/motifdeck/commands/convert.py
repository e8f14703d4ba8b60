"""`motifdeck convert`"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motifdeck import output
from motifdeck.formats import Input, open_input
from motifdeck.progress import progress_bar
from motifdeck.units import format_bytes
from motifdeck_deck import Error, Source

if TYPE_CHECKING:
    from motifdeck_extract import Conversion

EXAMPLES = """
motifdeck convert run.trace -o run.deck
motifdeck convert run.trace -o exact.deck --exact
motifdeck convert run.darshan -o io.deck --ranks 16 --volume 0.01
motifdeck convert run.darshan mpi.trace -o both.deck
"""


def _warn(message: str) -> None:
    print(f"motifdeck: {message}", file=sys.stderr)


def _share(part: int, whole: int) -> str:
    # Rounded down, so that 100% means all.
    return f"{1000 * part // whole / 10:g}%" if whole else "100%"


def _report(done: "Conversion", complete: bool) -> str:
    if not complete:
        _warn("the run is incomplete; the deck has only the calls whose partners were recorded too")
    if done.omitted:
        _warn("left out or assumed: " + ", ".join(f"{name} ({count:,})" for name, count in done.omitted.items()))
    for fallback in done.fallbacks:
        _warn(fallback)
    report = f" from {done.events:,} calls on {done.ranks:,} rank{'s' * (done.ranks != 1)}"
    if done.messages:
        report += (
            f"\nMotifs explain {_share(done.motif_bytes, done.bytes)} of {format_bytes(done.bytes)} and "
            f"{_share(done.motif_messages, done.messages)} of {done.messages:,} messages sent point to point"
        )
    return report


def _from_events(
    path: Path, source: Source, exact: bool, notes: Mapping[str, object] | None = None, comment: str = ""
) -> tuple[str, str]:
    from motifdeck_extract import convert

    try:
        with progress_bar() as progress:
            done = convert(source, exact, progress, notes=notes, comment=comment)
    except Error as error:
        raise error if str(path) in str(error) else Error(f"{path}: {error}") from None
    return done.text, _report(done, source.complete)


def _from_darshan(inputs: list[Input], exact: bool, ranks: int | None, volume: float) -> tuple[str, str]:
    from motifdeck.formats.darshan import prepare

    prepared = prepare(inputs, ranks, volume)
    for warning in prepared.warnings:
        _warn(warning)
    if prepared.source is not None:
        return _from_events(inputs[0].path, prepared.source, exact, prepared.notes, prepared.comment)
    assert prepared.deck is not None
    return prepared.deck.text(), " from the log's counters"


def run(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="A trace or log; or a Darshan log and an MPI-only trace of one run."),
    ],
    out: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The deck to write.")],
    exact: Annotated[bool, typer.Option("--exact", help="Keep every size and every compute time.")] = False,
    ranks: Annotated[
        int | None, typer.Option("--ranks", metavar="N", min=1, help="Shrink a Darshan log to this many ranks.")
    ] = None,
    volume: Annotated[
        float, typer.Option("--volume", metavar="F", help="Keep this fraction of each rank's bytes in a Darshan log.")
    ] = 1,
    force: output.Force = False,
) -> None:
    """Turn one run's trace or logs into a short deck, with no text from the program in it."""
    if not 0 < volume <= 1:
        raise typer.BadParameter("give a fraction above 0 and at most 1", param_hint="--volume")
    output.refuse_input(out, paths)
    with output.new_file(out, force) as staged:
        inputs = [open_input(path) for path in paths]
        first = inputs[0]
        if any(given.kind == "darshan" for given in inputs):
            text, report = _from_darshan(inputs, exact, ranks, volume)
        elif len(inputs) > 1:
            raise Error(
                "give one run, or a Darshan log and a trace of the same run; `motifdeck fit` takes several runs"
            )
        elif first.source is None:
            raise Error(f"{first.path} is not a recorded run; give a trace, or an OTF2, DUMPI or Darshan log")
        elif ranks is not None or volume != 1:
            raise Error("--ranks and --volume shrink only a Darshan log; `motifdeck fit` scales traces")
        else:
            text, report = _from_events(first.path, first.source, exact)
        staged.write_text(text)
    print(f"Wrote {out}: {len(text.splitlines()):,} lines{report}")
