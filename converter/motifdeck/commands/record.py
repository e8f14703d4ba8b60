import os
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from motifdeck import Error
from motifdeck.formats.trace import recognises
from motifdeck.recording import environment, launch, library
from motifdeck.recording_outcome import Outcome

EXAMPLES = """
motifdeck record -o run.trace -- mpirun -n 4 ./app input.txt
motifdeck record -o week.trace --timing summary -- srun ./app
"""
# The job runs after these have returned.
QUEUING_COMMANDS = ("sbatch", "qsub", "bsub")


class Timing(str, Enum):
    each = "each"
    summary = "summary"


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The launcher and the program.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="A folder for the trace.")],
    timing: Annotated[
        Timing, typer.Option(case_sensitive=False, help="Keep each call's time, or only means, for very long runs.")
    ] = Timing.each,
    no_io: Annotated[bool, typer.Option("--no-io", help="Leave out file I/O, as when Darshan logs it.")] = False,
) -> None:
    """Run an unmodified MPI program, and record its communication and I/O.

    The exit status is the command's, or 1 if that succeeded and the trace lacks ranks or was cut short.
    """
    env = environment(os.environ, library(), output, timing.value, io=not no_io)
    try:
        if recognises(output):
            raise Error(f"{output} already holds a trace; choose another folder, or remove that one first")
        outcome = Outcome(output)
    except OSError as error:
        print(f"motifdeck: cannot record to {output} ({error.strerror}); the program runs on", file=sys.stderr)
        raise typer.Exit(launch(command, os.environ) or 1) from None

    with outcome:
        status = launch(command, env)
        if Path(command[0]).name in QUEUING_COMMANDS:
            raise typer.Exit(status)
        found = outcome.number_steps()
        faults = outcome.faults(found, succeeded=status == 0)
    if len(found) > 1:
        print(f"motifdeck: recorded {len(found)} steps:", *found, sep="\n  ", file=sys.stderr)
    for fault in faults:
        print(f"motifdeck: {fault}", file=sys.stderr)
    raise typer.Exit(status or int(bool(faults)))
