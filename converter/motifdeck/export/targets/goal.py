"""A GOAL schedule for LogGOPSim.

L is the latency of the longest route, and jobs' ranks follow each other.
"""

from pathlib import Path

from motifdeck.export.costs import unset_costs
from motifdeck.export.lowering import Abilities, losses, lower_all, rounds_run
from motifdeck.export.request import Outcome, Request, write_simulator_script
from motifdeck.export.traffic import require_static
from motifdeck_deck import Error
from motifdeck_native import exporters


def write(request: Request, folder: Path) -> Outcome:
    require_static(request, "LogGOPSim")
    platform, network = request.layout.platform, request.layout.network
    picoseconds = {
        "L": round(1000 * platform.latency * network.longest_route_links),
        "o": 0,
        "g": 0,
        "G": max(1, round(1e12 / min(platform.bandwidth, platform.node_link_bandwidth))),
    }
    if max(picoseconds.values()) >= 2**31:
        raise Error("LogGOPSim cannot take a latency or time per byte of over 2 ms; describe a faster network")
    jobs = lower_all(request, Abilities(), 60, folder)
    exporters.write_goal(exporters.side_by_side(jobs), str(folder / "schedule.goal"), request.progress)
    model = " ".join(f"-{letter} {value}" for letter, value in picoseconds.items())
    write_simulator_script(
        folder / "run.sh",
        ["txt2bin", "LogGOPSim"],
        "txt2bin -i schedule.goal -o schedule.bin\n"
        "echo 'All times are in picoseconds.'\n"
        f'LogGOPSim -f schedule.bin {model} -S {platform.eager_limit - 1} "$@"',
        "grep -Eq '^Host|^Maximum finishing' output.log && ! grep -q 'queue on host' output.log",
    )
    flat = f"LogGOPSim has no topology or placement: every route counts as {network.longest_route_links} links."
    slow = ["LogGOPSim has one bandwidth, which the storage nodes share with the rest."] * bool(
        platform.storage_bandwidth
    )
    return Outcome(
        [*losses(jobs), *rounds_run(request), flat, *slow, *unset_costs(platform, "LogGOPSim")], simulator="goal"
    )
