"""Exports and predictions in the real simulators. Only SimGrid is packaged, so the others must be on PATH."""

import re
import shutil
import subprocess

import pytest

from export.export_support import AWKWARD, JOBS, deck_file, exported, flow_rows, machines, needs_program, rows
from motifdeck import Error
from motifdeck.predict.outputs import read_folder
from motifdeck.predict.simulate import built_motif
from motifdeck.predict.sweep import predict
from motifdeck_deck import ParsedDeck
from support import OPENMPI, motifdeck, run, workload


def has_ppt():
    return (
        shutil.which("python2") and subprocess.run(["python2", "-c", "import ppt"], capture_output=True).returncode == 0
    )


NEEDS = {
    "simgrid": needs_program("smpirun"),
    "ember": needs_program("sst"),
    "tracer": needs_program("traceR"),
    "codes": needs_program("model-net-mpi-replay"),
    "goal": needs_program("LogGOPSim"),
    "ppt": pytest.mark.skipif(not has_ppt(), reason="python2 is not on PATH, or PPT is not on PYTHONPATH"),
}
# How those that motifdeck does not read give times, and their unit in seconds.
TIMES = {"goal": (r"(?m)^Host \d+: (\d+)", 1e-12), "ppt": (r"finished at ([\d.]+) s", 1)}
each_target = pytest.mark.parametrize("target", [pytest.param(name, marks=mark) for name, mark in NEEDS.items()])


def each_simulator(*names):
    marked = (pytest.param(name, marks=NEEDS["ember" if name == "sst" else name]) for name in names)
    return pytest.mark.parametrize("simulator", list(marked))


def started(out, **options):
    shared = {"BUILD": str(built_motif(out / "motif", print))} if (out / "motif").exists() else {}
    return run(out / "run.sh", timeout=900, env=shared, **options)


def simulated(folder, deck, target, **more):
    """The end of the last job in seconds, and the simulator's output."""
    out = exported(folder, deck, target, **more)[0]
    output = started(out).stdout
    if target not in TIMES:
        return read_folder(out).timed_seconds, output
    pattern, unit = TIMES[target]
    return unit * max(map(float, re.findall(pattern, output))), output


@each_target
@pytest.mark.parametrize("topology", ["fattree", "dragonfly", "torus", "hyperx"])
@pytest.mark.parametrize(("deck", "compute_seconds"), [(AWKWARD, 3.22e-3), (JOBS, 500e-6)])
def test_a_deck_runs_to_its_end(tmp_path, target, topology, deck, compute_seconds):
    if (target, topology) == ("ppt", "hyperx"):
        pytest.skip("PPT has no HyperX")
    platform = {"topology": topology} | ({"storage_nodes": "last 2"} if deck == AWKWARD else {})
    seconds, output = simulated(tmp_path, deck, target, platform=platform)
    assert compute_seconds < seconds < 5 * compute_seconds
    if target == "codes" and deck == AWKWARD:
        sent = sum(int(row["bytes"]) for row in flow_rows(tmp_path, deck, platform=platform))
        assert sent <= int(re.search(r"Total bytes sent (\d+)", output)[1]) <= 1.01 * sent


@each_target
def test_the_platforms_bandwidth_sets_the_time(tmp_path, target):
    deck = "[RANKS] 2\n[OP] send to=1 bytes=1MB on=0\n[OP] recv from=0 bytes=1MB on=1"
    seconds, _ = simulated(tmp_path, deck, target, platform={"bandwidth": "4Gbit/s"})
    assert seconds == pytest.approx(2e-3, rel=0.1)


@each_target
@pytest.mark.parametrize("step", [1, 2])
def test_many_early_messages_and_a_part_filled_node(tmp_path, target, step):
    deck = f"""[RANKS] 5
               [OP] send to=(rank+{step})%5 bytes=16383+i%2 detached=yes iterations=40
               [OP] barrier gap=1ms
               [OP] recv from=(rank-{step})%5 bytes=16383+i%2 iterations=40"""
    platform = {"ranks_per_node": 2, "shape": "2,2:2,1:3", "taper": 2}
    assert simulated(tmp_path, deck, target, platform=platform, placement="random")[0] > 1e-3


@each_target
def test_the_script_fails_on_deadlock(tmp_path, target, without_deck_check):
    out = exported(tmp_path, "[RANKS] 2\n[OP] recv from=1-rank bytes=8\n[OP] send to=1-rank bytes=8", target)[0]
    assert "deadlocked" in started(out, status=1).stderr
    if target not in TIMES:
        with pytest.raises(Error, match=r"deadlock in .*job0"):
            read_folder(out)


@each_simulator("simgrid", "sst", "tracer", "codes")
@pytest.mark.parametrize(("size", "iterations"), [(8, 100), (2**20, 2)])
@pytest.mark.parametrize("overhead_ns", [0, 700])
def test_a_pingpong_takes_its_arithmetic(tmp_path, simulator, size, iterations, overhead_ns):
    deck = f"[RANKS] 2\n[MOTIF] pingpong bytes={size} iterations={iterations}"
    [row] = rows(tmp_path, deck, simulator=simulator, shape="8,8:8", overheads=f"0:{overhead_ns}ns")
    expected_ns = 1000 + size / 12.5 + (2 * overhead_ns if size == 8 else 0)
    if simulator == "codes":
        expected_ns += 3000 if size == 8 else 3 * 3000 + 2 * 1000
    assert 1e9 * row.seconds / (2 * iterations) == pytest.approx(expected_ns, rel=0.05)


@each_simulator("sst", "tracer")
@pytest.mark.parametrize(
    ("line", "platform"),
    [
        ("alltoall bytes=256KiB", {"shape": "4,4:4", "taper": "1,4"}),
        ("permutation bytes=1MiB", {"shape": "4,4:4", "routing": "static,optimal"}),
        ("permutation bytes=1MiB", {"shape": "2,2:2,2:4", "routing": "static,optimal"}),
        ("permutation bytes=1MiB", {"shape": "4,4:4", "injection_bandwidth": "3GB/s"}),
        ("permutation bytes=1MiB", {"shape": "4x2:2"}),
    ],
)
def test_one_platform_is_one_machine(tmp_path, simulator, line, platform):
    # Firefly's handshake has three more crossings than the others'.
    platform = platform | ({"latency": "100ns"} if simulator == "sst" else {})
    ours, theirs = (
        rows(tmp_path, f"[MOTIF] {line}", ranks=16, simulator=s, **platform) for s in ("simgrid", simulator)
    )
    assert [row.seconds for row in theirs] == pytest.approx([row.seconds for row in ours], rel=0.15)


@each_simulator("sst", "tracer", "codes")
def test_a_parallel_run_gives_the_serial_times(tmp_path, simulator):
    machine = machines(storage_nodes="last 1", routing="greedy", shape="4,4:8")
    serial, parallel = (predict(JOBS, machine, simulator=simulator, processes=n).rows for n in (1, 2))
    assert [row.seconds for row in parallel] == pytest.approx([row.seconds for row in serial], rel=0.02)


@NEEDS["ember"]
def test_an_incast_stalls_ports_in_sst(tmp_path):
    deck = deck_file(tmp_path, "[RANKS] 16\n[MOTIF] incast bytes=1MiB")
    shares = {each.name: each for each in predict(deck, machines(shape="4,2:4"), simulator="sst").shares}
    assert shares["leaves up"].most_stalled > 0.5 and shares["leaves down"].most_load > 0.9


@NEEDS["ember"]
def test_storage_bandwidth_and_endless_congestors_in_sst(tmp_path):
    deck = """[JOB_NAME] a
              [RANKS] 2
              [MOTIF] write bytes=1MB transfer=1MB
              [JOB_NAME] b
              [RANKS] 1
              [CONGESTOR]
              [MOTIF] write bytes=100kB"""
    [row, _] = rows(tmp_path, deck, simulator="sst", storage_nodes="last 1", storage_bandwidth="2GB/s")
    assert row.seconds_alone == pytest.approx(1e-3, rel=0.05)
    # Three writers in equal shares would give 1.5, but the congestor pauses for each write's answer.
    assert 1.25 < row.congestion_impact <= 1.5


def test_a_missing_simulator_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Error, match="TraceR needs `traceR`, which is not on PATH"):
        rows(tmp_path, JOBS, simulator="tracer")


def test_a_simulator_that_fails_has_its_words_passed_on(tmp_path, monkeypatch):
    (tmp_path / "traceR").write_text(
        "#!/bin/sh\necho starting\necho 'node: 0: error: No free event buffers.'\necho bye"
    )
    (tmp_path / "traceR").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(Error, match="TraceR stopped before the end: node: 0: error: No free event buffers"):
        rows(tmp_path, AWKWARD, simulator="tracer")


@pytest.fixture(scope="module")
def lammps_deck(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lammps")
    command = workload("lammps_melt", folder, 4)
    motifdeck("record", "-o", "trace", "--", *OPENMPI.launcher(4), *command, cwd=folder, timeout=900)
    motifdeck("convert", "trace", "-o", "lammps.deck", cwd=folder)
    return folder / "lammps.deck"


@pytest.mark.slow
@each_target
def test_lammps_runs_to_its_end(tmp_path, target, lammps_deck):
    source = ParsedDeck.read(lammps_deck).expand(4)
    compute = [sum(event.get("gap_ns", 0) for event in source.events(rank)) / 1e9 for rank in range(4)]
    seconds, _ = simulated(tmp_path, lammps_deck, target)
    assert max(compute) < seconds < sum(compute)
