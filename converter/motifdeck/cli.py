"""The `motifdeck` command."""

import atexit
import gc
import importlib
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from motifdeck import Error, commands

EXAMPLES = """
motifdeck record -o run.trace -- mpirun -n 4 ./app
motifdeck convert run.trace -o run.deck
mpirun -n 4 motifdeck-replay run.deck
"""


def _epilog(examples: str) -> str:
    # \b keeps the lines that follow as they are.
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in examples.strip().splitlines())


def _show_version(wanted: bool) -> None:
    if wanted:
        from motifdeck import __version__

        print(f"motifdeck {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Record an MPI program, turn it into a short sanitised deck, and replay or simulate it anywhere."""


def main() -> None:
    # Commands build many small objects and few cycles. At the default of 700, collecting them doubles the time to read
    # a deck with long tables, and a last collection at exit adds a tenth to a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Ending by an exception removes unfinished outputs. Under nohup, SIGHUP stays ignored.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        epilog=_epilog(EXAMPLES),
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    # Loading only the command that is asked for makes it start sooner.
    for name in [name for name in sys.argv[1:2] if name in names] or names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        app.command(name, short_help=module.run.__doc__, epilog=_epilog(module.EXAMPLES))(module.run)
    try:
        app()
    except Error as error:
        sys.exit(f"motifdeck: {error}")
    except OSError as error:
        sys.exit(f"motifdeck: {error.filename}: {error.strerror}" if error.filename else f"motifdeck: {error}")
    except MemoryError:
        sys.exit("motifdeck: out of memory")
