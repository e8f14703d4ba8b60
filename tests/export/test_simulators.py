"""Exports run to their end in the real simulators. Only SimGrid is packaged, so the others must be on PATH."""

import re
import shutil
import subprocess

import pytest

from export.export_support import AWKWARD, JOBS, exported, flow_rows, needs_program
from motifdeck_deck import ParsedDeck
from support import OPENMPI, motifdeck, needs_shared, run, workload


def has_ppt():
    return (
        shutil.which("python2") and subprocess.run(["python2", "-c", "import ppt"], capture_output=True).returncode == 0
    )


# The marks, how the output gives times, and their unit in seconds.
SIMULATORS = {
    "simgrid": (needs_program("smpirun"), r"Simulation time ([\d.]+)", 1),
    "goal": (needs_program("LogGOPSim"), r"(?m)^Host \d+: (\d+)", 1e-12),
    "tracer": (needs_program("traceR"), r"Job \d+ Time ([\d.]+)", 1),
    "codes": (needs_program("model-net-mpi-replay"), r"max runtime ([\d.]+)", 1e-9),
    "ember": (needs_program("sst"), r"simulated time: ([\d.]+ [mu]?s)", 1),
    "ppt": (
        pytest.mark.skipif(not has_ppt(), reason="python2 is not on PATH, or PPT is not on PYTHONPATH"),
        r"finished at ([\d.]+) s",
        1,
    ),
}
each_simulator = pytest.mark.parametrize("target", [pytest.param(k, marks=v[0]) for k, v in SIMULATORS.items()])


def simulated(folder, deck, target, **more):
    """The end of the last rank in seconds, and the simulator's output."""
    output = run(exported(folder, deck, target, **more)[0] / "run.sh", timeout=900).stdout
    _, pattern, unit = SIMULATORS[target]
    times = [[*found.split(), "s"] for found in re.findall(pattern, output)]
    return max(float(time[0]) * {"s": 1, "ms": 1e-3, "us": 1e-6}[time[1]] for time in times) * unit, output


@each_simulator
@pytest.mark.parametrize("topology", ["fattree", "dragonfly", "torus"])
@pytest.mark.parametrize(("deck", "compute_seconds"), [(AWKWARD, 3.22e-3), (JOBS, 500e-6)])
def test_a_deck_runs_to_its_end(tmp_path, target, topology, deck, compute_seconds):
    seconds, output = simulated(tmp_path, deck, target, platform={"topology": topology})
    assert compute_seconds < seconds < 4 * compute_seconds
    if target == "codes":
        sent = sum(int(row["bytes"]) for row in flow_rows(tmp_path, deck))
        assert sent <= int(re.search(r"Total bytes sent (\d+)", output)[1]) <= 1.01 * sent


@each_simulator
def test_the_platforms_bandwidth_sets_the_time(tmp_path, target):
    deck = "[RANKS] 2\n[OP] send to=1 bytes=1MB on=0\n[OP] recv from=0 bytes=1MB on=1"
    seconds, _ = simulated(tmp_path, deck, target, platform={"bandwidth": "4Gbit/s"})
    assert seconds == pytest.approx(2e-3, rel=0.1)


@each_simulator
def test_many_early_messages_and_a_part_filled_node(tmp_path, target):
    deck = """[RANKS] 5
              [OP] send to=(rank+2)%5 bytes=16383+i%2 detached=yes iterations=40
              [OP] barrier gap=1ms
              [OP] recv from=(rank-2)%5 bytes=16383+i%2 iterations=40"""
    platform = {"ranks_per_node": 2, "shape": "2,2:2,1:3", "taper": 2}
    assert simulated(tmp_path, deck, target, platform=platform, placement="random")[0] > 1e-3


@each_simulator
def test_the_script_fails_on_deadlock(tmp_path, target, without_deck_check):
    deck = "[RANKS] 2\n[OP] recv from=1-rank bytes=8\n[OP] send to=1-rank bytes=8"
    assert "deadlocked" in run(exported(tmp_path, deck, target)[0] / "run.sh", status=1).stderr


@pytest.fixture(scope="module")
def lammps_deck(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lammps")
    command = workload("lammps_melt", folder, 4)
    motifdeck("record", "-o", "trace", "--", *OPENMPI.launcher(4), *command, cwd=folder, timeout=900)
    motifdeck("convert", "trace", "-o", "lammps.deck", cwd=folder)
    return folder / "lammps.deck"


@pytest.mark.slow
@needs_shared
@each_simulator
def test_lammps_runs_to_its_end(tmp_path, target, lammps_deck):
    source = ParsedDeck.read(lammps_deck).expand(4)
    compute = [sum(event.get("gap_ns", 0) for event in source.events(rank)) / 1e9 for rank in range(4)]
    seconds, _ = simulated(tmp_path, lammps_deck, target)
    assert max(compute) < seconds < sum(compute)
