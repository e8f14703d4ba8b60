"""`motifdeck convert`"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from motifdeck import output
from motifdeck.formats import Input, open_input
from motifdeck.launch import launched_team
from motifdeck.progress import progress_bar
from motifdeck.units import format_bytes
from motifdeck_deck import Error, Source
from motifdeck_native.extract import Team

if TYPE_CHECKING:
    from motifdeck_extract import Conversion

EXAMPLES = """
motifdeck convert run.trace -o run.deck
motifdeck convert run.trace -o exact.deck --exact
motifdeck convert run.trace -o solver.deck --no-io --from 30 --to 90
mpirun -n 32 motifdeck convert large.trace -o large.deck
motifdeck convert run.darshan -o io.deck --ranks 16 --volume 0.01
motifdeck convert run.darshan mpi.trace -o both.deck
"""
LONGEST_RUN_SECONDS = 1e9


class Part(NamedTuple):
    """What of the run to keep."""

    io: bool = True
    from_seconds: float = 0
    to_seconds: float | None = None


def _warn(message: str) -> None:
    print(f"motifdeck: {message}", file=sys.stderr)


def _share(part: int, whole: int) -> str:
    # Rounded down, so that 100% means all.
    return f"{1000 * part // whole / 10:g}%" if whole else "100%"


def _report(done: "Conversion", complete: bool) -> str:
    from motifdeck.notes import explained

    if not complete:
        _warn("the run is incomplete; the deck has only the calls whose partners were recorded too")
    if done.omitted:
        _warn("left out or assumed: " + ", ".join(f"{name} ({count:,})" for name, count in done.omitted.items()))
    for sentence in [*explained(done.omitted), *done.fallbacks]:
        _warn(sentence)
    report = f" from {done.events:,} calls on {done.ranks:,} rank{'s' * (done.ranks != 1)}"
    if done.messages:
        report += (
            f"\nMotifs explain {_share(done.motif_bytes, done.bytes)} of {format_bytes(done.bytes)} and "
            f"{_share(done.motif_messages, done.messages)} of {done.messages:,} messages sent point to point"
        )
    return report


def _from_events(
    path: Path,
    source: Source,
    exact: bool,
    part: Part,
    team: Team,
    notes: Mapping[str, object] | None = None,
    comment: str = "",
) -> tuple[str, str]:
    from motifdeck_extract import convert

    try:
        with progress_bar() as progress:
            done = convert(source, exact, progress, **part._asdict(), notes=notes, comment=comment, team=team)
    except Error as error:
        raise error if str(path) in str(error) else Error(f"{path}: {error}") from None
    return done.text, _report(done, source.complete)


def _from_darshan(
    inputs: list[Input], exact: bool, part: Part, team: Team, ranks: int | None, volume: float
) -> tuple[str, str]:
    from motifdeck.formats.darshan import prepare

    prepared = prepare(inputs, ranks, volume)
    for warning in prepared.warnings:
        _warn(warning)
    if prepared.source is not None:
        return _from_events(inputs[0].path, prepared.source, exact, part, team, prepared.notes, prepared.comment)
    if part != Part():
        raise Error("--no-io, --from and --to need a run's calls, and this log has only counters")
    assert prepared.deck is not None
    return prepared.deck.text(), " from the log's counters"


def _deck_of(
    paths: list[Path], exact: bool, part: Part, team: Team, ranks: int | None, volume: float
) -> tuple[str, str]:
    """The deck, and what to say of it."""
    inputs = [open_input(path) for path in paths]
    first = inputs[0]
    if any(given.kind == "darshan" for given in inputs):
        return _from_darshan(inputs, exact, part, team, ranks, volume)
    if len(inputs) > 1:
        raise Error("give one run, or a Darshan log and a trace of the same run; `motifdeck fit` takes several runs")
    if first.source is None:
        raise Error(f"{first.path} is not a recorded run; give a trace, or an OTF2, DUMPI or Darshan log")
    if ranks is not None or volume != 1:
        raise Error("--ranks and --volume shrink only a Darshan log; `motifdeck fit` scales traces")
    return _from_events(first.path, first.source, exact, part, team)


def run(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="A trace or log; or a Darshan log and an MPI-only trace of one run."),
    ],
    out: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The deck to write.")],
    exact: Annotated[bool, typer.Option("--exact", help="Keep every size and every compute time.")] = False,
    no_io: Annotated[bool, typer.Option("--no-io", help="Leave out file I/O, and the time that it took.")] = False,
    start: Annotated[float, typer.Option("--from", metavar="SECONDS", help="Keep the run from this time on.")] = 0,
    end: Annotated[float | None, typer.Option("--to", metavar="SECONDS", help="Keep the run up to this time.")] = None,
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
    if not 0 <= start < (LONGEST_RUN_SECONDS if end is None else end) <= LONGEST_RUN_SECONDS:
        raise typer.BadParameter("give seconds from the run's start, with --from before --to", param_hint="--from")
    part = Part(not no_io, start, end)
    output.refuse_input(out, paths)
    with launched_team() as team:
        if not team.leads:
            _deck_of(paths, exact, part, team, ranks, volume)
            return
        with output.new_file(out, force) as staged:
            text, report = _deck_of(paths, exact, part, team, ranks, volume)
            staged.write_text(text)
        lines = text.count("\n")
        print(f"Wrote {out}: {lines:,} lines{report}")
