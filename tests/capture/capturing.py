"""Recording under each build of the library."""

from functools import cache
from pathlib import Path

from motifdeck import recording
from motifdeck.formats import open_input
from motifdeck_extract import convert
from support import OPENMPI, SANITIZED, counting, run

QUICK_KILL = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
LOOPBACK = {"OMPI_MCA_btl_tcp_if_include": "lo", "OMPI_MCA_oob_tcp_if_include": "lo"}


def library(mpi=OPENMPI):
    return mpi.build / "lib/libmotifdeck.so" if mpi.build else recording.library()


@cache
def preload(mpi=OPENMPI):
    """The value of LD_PRELOAD. AddressSanitizer's own library must come first."""
    first = [run("gcc", "-print-file-name=libasan.so").stdout.strip()] if mpi is SANITIZED else []
    return ":".join([*first, str(library(mpi))])


def recorded_command(folder, ranks, *command, mpi=OPENMPI, count=None, settings=None):
    """The launch that records into `folder`. With `count`, a path prefix, Open MPI counts the traffic there."""
    settings = {"LD_PRELOAD": preload(mpi), "MOTIFDECK_OUT": folder} | (settings or {})
    words = [f"{name}={value}" for name, value in settings.items()]
    return [*mpi.launcher(ranks), *(counting(count) if count else []), "env", *words, *map(str, command)]


def record(folder, ranks, *command, mpi=OPENMPI, count=None, settings=None, **options):
    """Record a command. `settings` go to the ranks' environment, and other options to `run`."""
    return run(*recorded_command(folder, ranks, *command, mpi=mpi, count=count, settings=settings), **options)


def node_file(folder, suffix=".trace"):
    """The file of a trace with one step on one node."""
    (path,) = folder.glob(f"step-*/node-*{suffix}")
    return path


def source(folder):
    return open_input(folder).source


def calls(folder, rank):
    """A rank's events without times and sites, and without the polls and compute that depend on timing."""
    return [
        {key: value for key, value in event.items() if key not in ("gap_ns", "duration_ns", "site")}
        for event in source(folder).events(rank)
        if event["op"] not in ("compute", "poll")
    ]


def deck_of(folder):
    """Convert a trace, and return the deck's path."""
    deck = folder.with_suffix(".deck")
    deck.write_text(convert(source(folder), False, lambda *_: None).text)
    return deck


def helper(name, *flags, mpi=OPENMPI):
    """Build a program from helpers/."""
    return mpi.compile(Path(__file__).parent / "helpers" / name, *flags)
