"""What every target is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from motifdeck.network.layout import Layout, Seat
from motifdeck_deck import Job, ParsedDeck, Progress, Source


@dataclass(frozen=True)
class Options:
    """Those that only some targets use."""

    scheduler: str = "fcfs"
    by: str = "ranks"
    congestor_rounds: int = 0
    """0 for enough to cover the other jobs."""
    congestor_margin: float = 3
    """How many times slower than on an idle network the other jobs may be, and still be covered."""


@dataclass
class PlacedJob:
    index: int
    """In the deck."""
    model: Job
    source: Source
    """The job's events, once through; `source.ranks` is its size."""
    survey: Source
    """The same, with loops cut short."""
    seats: list[Seat]
    """Its ranks', and then its storage servers'."""
    ranks_per_node: int
    congests: bool
    """Whether it is a congestor that has another job to wait for."""
    rounds: int = 1

    @property
    def label(self) -> str:
        """For files and scripts, which never hold the job's own name."""
        return f"job{self.index}"

    @property
    def repeats(self) -> bool:
        """One rank alone congests nothing."""
        return self.congests and len(self.seats) > 1


@dataclass
class Request:
    deck: ParsedDeck
    jobs: list[PlacedJob]
    """In the deck's order."""
    params: Mapping[str, str]
    progress: Progress | None
    layout: Layout
    options: Options
    announce: Callable[[str], None]
    """Tells the user something before long work."""

    @property
    def seats(self) -> list[Seat]:
        return [seat for job in self.jobs for seat in job.seats]


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    """A sentence for each thing that the target cannot express, with its amount. The command prints them."""
    files: dict[str, int] = field(default_factory=dict)
    """The size of each file, which `export` fills in."""
    simulator: str = ""
    """The one that runs the folder, if it is one."""


def write_script(path: Path, body: str) -> None:
    """Write a shell script that runs `body` in the script's own folder, and stops at the first failure."""
    path.write_text(f'#!/bin/sh\nset -eu\ncd "$(dirname "$0")"\n{body.strip()}\n')
    path.chmod(0o755)


# For the start of a parallel simulator's command line.
LAUNCH = '$([ "${PROCESSES:-1}" -gt 1 ] && echo "${MPIEXEC:-mpiexec} -n $PROCESSES")'


def write_simulator_script(path: Path, programs: list[str], body: str, finished: str) -> None:
    """Simulators exit 0 on deadlock, so the script keeps what `body` prints and then tries the test `finished`."""
    needs = "".join(
        f"command -v {program} > /dev/null || {{ echo '{program} is not on PATH' >&2; exit 1; }}\n"
        for program in programs
    )
    commands = "".join(f"    {line}\n" for line in body.strip().splitlines())
    verdict = "the simulation failed or deadlocked; see output.log"
    write_script(
        path,
        f"{needs}{{\n{commands}}} 2>&1 | tee output.log\n"
        f"if ! {{ {finished}; }}; then\n    echo '{verdict}' >&2\n    exit 1\nfi",
    )
