"""SimGrid's time-independent traces."""

from pathlib import Path

from motifdeck.export.lowering import INT_BYTES, Abilities, losses, lower_all
from motifdeck.export.request import Outcome, Request, write_simulator_script
from motifdeck.network.simgrid import ALGORITHMS, MOST_COLLECTIVE_BYTES, SMPIRUN_OPTIONS, write_platform
from motifdeck_native import exporters


def write(request: Request, folder: Path) -> Outcome:
    write_platform(request.layout, folder)
    # A replay has one world, so jobs that share it cannot use its collectives.
    collectives = tuple(ALGORITHMS) if len(request.jobs) == 1 else ()
    can = Abilities(collectives, max_bytes=INT_BYTES, max_collective_bytes=MOST_COLLECTIVE_BYTES)
    jobs = lower_all(request, can, 35, folder)
    together = exporters.side_by_side(jobs, 0)
    (folder / "ranks").mkdir()
    exporters.write_actions(together, f"{folder}/ranks/", request.progress)
    (folder / "ranks.txt").write_text("".join(f"ranks/{rank}.txt\n" for rank in range(together.ranks)))
    write_simulator_script(
        folder / "run.sh",
        ["smpirun"],
        'ulimit -n "$(ulimit -H -n)" || true # a file stays open for each rank\n'
        f"smpirun -np {together.ranks} {' '.join(SMPIRUN_OPTIONS)} -replay ranks.txt \\\n"
        '    --log=xbt_cfg.thres:warning --log=smpi_coll.thres:warning "$@"',
        "grep -q 'Simulation time' output.log",
    )
    return Outcome(losses(request, jobs))
