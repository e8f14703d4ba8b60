"""What came of a recording, and if it lacks something, why."""

from dataclasses import replace
from pathlib import Path

from motifdeck.formats.trace import Step, read, steps
from motifdeck_deck import Error, format_ranks


class Outcome:
    """Prepares the trace's folder, and clears up afterwards.

    In between, the library leaves lines in a file there: `launcher NAME` from each launcher that it was loaded into,
    `rank` from a first rank that never called MPI_Init, and `reason TEXT` from a job that knows why it is not recorded.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._is_new = not folder.exists()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lines = folder / ".record"
        self._lines.unlink(missing_ok=True)
        self._lines.touch(mode=0o600)

    def __enter__(self) -> "Outcome":
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.unlink(missing_ok=True)
        if self._is_new and self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def number_steps(self) -> list[Step]:
        """Rename the steps, which ranks can only name by a hash, to step-1, step-2 and so on."""
        return [
            replace(step, path=step.path.rename(self.folder / f"step-{number}"))
            for number, step in enumerate(steps(self.folder), 1)
        ]

    def faults(self, found: list[Step], succeeded: bool) -> list[str]:
        reasons = list(dict.fromkeys(self._said("reason")))
        if not found:
            return [f"nothing was recorded: {'; and '.join(reasons) or self._why_nothing(succeeded)}"]
        faults = [fault for step in found if (fault := self._fault(step, succeeded))]
        return faults + [f"the trace is not whole: {reason}" for reason in reasons]

    def _said(self, kind: str) -> list[str]:
        lines = self._lines.read_text(errors="replace").splitlines() if self._lines.exists() else []
        return [rest for word, _, rest in (line.partition(" ") for line in lines) if word == kind]

    def _why_nothing(self, succeeded: bool) -> str:
        if not succeeded:
            return "the command failed before any rank that sees this folder had called MPI_Init"
        if self._said("rank"):
            return (
                "the ranks never called MPI_Init in a shared library; is this an MPI program, and linked dynamically?"
            )
        if launchers := self._said("launcher"):
            return f"{launchers[0]} ran, but {self._unreached('its ranks')}"
        return "the command started no program that called MPI_Init in a shared library"

    def _unreached(self, ranks: str) -> str:
        return (
            f"either the hosts of {ranks} do not see {self.folder.absolute()}, or the library was not loaded there:"
            " a static program, a container or a cleared environment keeps it out"
        )

    def _fault(self, step: Step, succeeded: bool) -> str | None:
        if (step.path / "stopped").exists():
            return f"{step.path} was cut short, as a rank could not write to it"
        if step.missing_ranks:
            why = self._unreached("those ranks") if succeeded else "the job failed"
            return f"{step.path} lacks ranks {format_ranks(step.missing_ranks)} of {step.ranks}: {why}"
        if succeeded and any(step.path.glob("*.open")):
            try:
                unfinished = read(step.path).details.get("unfinished_ranks")
            except Error as error:
                return str(error)
            if unfinished:
                return f"{step.path} is incomplete: ranks {unfinished} were not recorded to the end of MPI_Finalize"
        return None
