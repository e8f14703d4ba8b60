"""`make demo`: record a small solver, show its deck, replay the deck, and print the two side by side."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().with_name("heat.c")
FOLDER = SOURCE.parent.parent / "build" / "demo"
# One rank to a core, so that the times mean something.
RANKS = 4 if len(os.sched_getaffinity(0)) >= 8 else 2
# Open MPI's own consent to run in a container, or on a machine with one core.
ALLOW = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def step(title: str, *commands: str) -> None:
    print(f"\n== {title}")
    for command in commands:
        print(f"$ {command}", flush=True)
        subprocess.run(shlex.split(command), cwd=FOLDER, env=os.environ | ALLOW, check=True, timeout=300)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    shutil.copy(SOURCE, FOLDER)
    mpicxx = os.environ.get("MPICXX", "mpicxx")
    mpicc, mpirun = mpicxx.replace("mpicxx", "mpicc"), mpicxx.replace("mpicxx", "mpirun")
    step(
        "Record an unmodified program",
        f"{mpicc} -O2 heat.c -o heat",
        f"motifdeck record -o heat.trace -- {mpirun} -n {RANKS} ./heat",
    )
    step("Turn the trace into a deck", "motifdeck convert heat.trace -o heat.deck", "cat heat.deck")
    step("Replay the deck", f"{mpirun} -n {RANKS} motifdeck-replay heat.deck --json replay.json")
    step("The program (A) beside its replay (B)", "motifdeck compare heat.trace replay.json")
    print(f"\nThe files are in {os.path.relpath(FOLDER)}.")


if __name__ == "__main__":
    main()
