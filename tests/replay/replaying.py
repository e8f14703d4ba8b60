"""Replaying a deck's text, optionally with spy.c watching."""

import json
from collections import Counter
from pathlib import Path

from support import OPENMPI, counting, run

HERE = Path(__file__).parent
# Without a launcher, Open MPI then starts no daemon.
ALONE = {"OMPI_MCA_ess_singleton_isolated": "1"}


def launch(folder, text, ranks, *args, mpi=OPENMPI, count=None, spy=None, settings=None, **options):
    """Run in `folder`. `spy` holds settings for spy.c, and `settings` others for the ranks."""
    (folder / "test.deck").write_text(text)
    # A single rank needs no launcher, and starts sooner.
    command = [*mpi.launcher(ranks), *(counting(count) if count else [])] if ranks > 1 else []
    if spy is not None:
        settings = (
            {"LD_PRELOAD": OPENMPI.compile(HERE / "spy.c", "-shared", "-fPIC", "-Wl,--as-needed")}
            | spy
            | (settings or {})
        )
    if settings:
        command += ["env", *(f"{name}={value}" for name, value in settings.items())]
    return run(*command, mpi.replay, "test.deck", *args, cwd=folder, env=ALONE, **options)


def results(folder, text, ranks, *args, **options):
    return json.loads(launch(folder, text, ranks, "--json", "-", *args, **options).stdout)


def complaint(folder, text, ranks, *args, status=1, **options):
    """The one message with which the replay fails."""
    return only_complaint(launch(folder, text, ranks, *args, status=status, **options))


def only_complaint(done):
    assert not done.stdout
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("motifdeck-replay: ")]
    return message.removeprefix("motifdeck-replay: ")


def spied(prefix, rank):
    return Counter(Path(f"{prefix}.{rank}").read_text().splitlines())
