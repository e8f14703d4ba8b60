"""A GOAL schedule for LogGOPSim."""

from pathlib import Path

from motifdeck.export.lowering import Abilities, losses, lower_all
from motifdeck.export.request import Outcome, Request, write_simulator_script
from motifdeck_deck import Error
from motifdeck_native import exporters


def write(request: Request, folder: Path) -> Outcome:
    platform, network = request.layout.platform, request.layout.network
    picoseconds = {
        "L": round(1000 * platform.latency * network.longest_route_links),
        "o": round(1000 * platform.overhead_ns),
        "g": 0,
        "G": max(1, round(1e12 / platform.bandwidth)),
    }
    if max(picoseconds.values()) >= 2**31:
        raise Error(
            "LogGOPSim cannot take a latency, overhead or time per byte of over 2 ms; describe a faster network"
        )
    jobs = lower_all(request, Abilities(), 60, folder)
    exporters.write_goal(exporters.side_by_side(jobs, 0), str(folder / "schedule.goal"), request.progress)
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
    return Outcome([*losses(request, jobs), flat])
