import os
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from motifdeck import Error
from motifdeck.formats.trace import recorded_ranks
from motifdeck.recording import environment, launch, library

EXAMPLES = """
motifdeck record -o run.trace -- mpirun -n 4 ./app input.txt
motifdeck record -o week.trace --timing summary -- srun ./app
"""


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
    """Run an unmodified MPI program, record its communication and I/O, and pass on its exit status."""
    env = environment(os.environ, library(), output, timing.value, io=not no_io)
    try:
        if recorded_ranks(output):
            raise Error(f"{output} already holds a trace; choose another folder, or remove that one first")
        is_new = not output.exists()
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        print(f"motifdeck: cannot record to {output} ({error.strerror}); the program runs on", file=sys.stderr)
        raise typer.Exit(launch(command, os.environ)) from None

    try:
        status = launch(command, env)
    finally:
        untouched = is_new and output.is_dir() and not any(output.iterdir())
        if untouched:
            output.rmdir()
    if untouched:
        print(
            f"motifdeck: no rank wrote to {output}; the program must call MPI_Init in a shared library of the MPI that"
            " motifdeck was built for, and its nodes must see that folder",
            file=sys.stderr,
        )
    raise typer.Exit(status)
