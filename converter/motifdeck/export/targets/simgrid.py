"""SimGrid's time-independent traces.

platform.xml has routes only for the pairs that the deck joins.
"""

from pathlib import Path

from motifdeck.export.lowering import INT_BYTES, Abilities, losses, lower_all, rounds_run
from motifdeck.export.request import Outcome, Request, write_simulator_script
from motifdeck.export.traffic import node_traffic, routes_for
from motifdeck.network.routing import Traffic
from motifdeck.network.simgrid import SMPIRUN_OPTIONS, check_platform, write_platform
from motifdeck_native import exporters

CAN = Abilities(factors=True, max_bytes=INT_BYTES)


def write_machine(request: Request, traffic: Traffic, folder: Path) -> list[str]:
    routes, notes = routes_for(request, traffic.flows)
    write_platform(request.layout, routes, traffic, request.seats, folder)
    return notes


def write(request: Request, folder: Path) -> Outcome:
    check_platform(request.layout.platform)
    jobs = lower_all(request, CAN, 35, folder)
    notes = write_machine(request, node_traffic(request, jobs), folder)
    together = exporters.side_by_side(jobs)
    (folder / "ranks").mkdir()
    exporters.write_actions(together, f"{folder}/ranks/", request.progress)
    (folder / "ranks.txt").write_text("".join(f"ranks/{rank}.txt\n" for rank in range(together.ranks)))
    write_simulator_script(
        folder / "run.sh",
        ["smpirun"],
        'ulimit -n "$(ulimit -H -n)" || true # a file stays open for each rank\n'
        f"smpirun -np {together.ranks} {SMPIRUN_OPTIONS} -replay ranks.txt --log=xbt_cfg.thres:warning \\\n"
        "    --log=smpi_process.thres:debug '--log=smpi_process.fmt:%.9r%e%m%n' \\\n"
        '    --log=smpi_process.app:file:ranks.log "$@"',
        "grep -q 'Simulation time' output.log",
    )
    return Outcome(losses(jobs) + rounds_run(request) + notes, simulator="simgrid")
