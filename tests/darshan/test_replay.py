"""The decks of Darshan logs replay, with the accesses that strace should see."""

import shutil
from pathlib import Path

import pytest

from capture.capturing import record
from darshan_logs import LogWriter, in_turn
from file_calls import file_calls, straced, timed
from support import OPENMPI, ROOT, SHARED, motifdeck, needs_shared, run

KIB, MIB = 1 << 10, 1 << 20
SAMPLES = SHARED / "samples/darshan"


def replayed(tmp_path, ranks, *arguments):
    motifdeck("convert", *arguments, "-o", tmp_path / "log.deck")
    (tmp_path / "io").mkdir()
    # Without aggregators, each rank's own system calls show its accesses.
    launcher = (*OPENMPI.launcher(ranks), "--mca", "fcoll", "individual", *straced(tmp_path / "strace"))
    run(*launcher, OPENMPI.replay, tmp_path / "log.deck", "--io-dir", tmp_path / "io", "--scale-compute", "0")
    return timed(file_calls(tmp_path / "strace", tmp_path / "io"))


def by_rank(calls, name):
    """Each process's offsets, in order. A call without one goes on from the last."""
    offsets, ends = {}, {}
    for call in (call for call in calls if call.name == name):
        offset = ends.get(call.process, 0) if call.offset is None else call.offset
        offsets.setdefault(call.process, []).append(offset)
        ends[call.process] = offset + call.bytes
    return sorted(offsets.values())


@needs_shared
@pytest.mark.parametrize(
    ("name", "files", "transfer", "block", "segments", "syncs"),
    [
        ("ior-posix-fpp", 4, 256 * KIB, MIB, 4, 4),
        ("ior-mpiio-coll-dxt", 1, 256 * KIB, MIB, 2, 0),
        ("ior-posix-strided-dxt", 1, 64 * KIB, 64 * KIB, 16, 0),
    ],
)
def test_ior_logs_replay_as_their_command_lines(tmp_path, name, files, transfer, block, segments, syncs):
    calls = replayed(tmp_path, 4, SAMPLES / f"{name}.darshan")
    sharers = 4 // files
    expected = [
        [(s * sharers + rank % sharers) * block + at for s in range(segments) for at in range(0, block, transfer)]
        for rank in range(4)
    ]
    assert by_rank(calls, "write") == by_rank(calls, "read") == expected
    assert {call.bytes for call in calls if call.name != "sync"} == {transfer}
    assert len({call.path for call in calls}) == files
    assert sum(call.name == "sync" for call in calls) >= syncs


@needs_shared
def test_two_tebibytes_from_2048_ranks_shrink_to_fit(tmp_path):
    calls = replayed(tmp_path, 2, SAMPLES / "vpic-2048.darshan", "--ranks", 2, "--volume", 0.001)
    assert sum(call.bytes for call in calls) == pytest.approx(2 * 1024 * MIB * 0.001, rel=0.001)


def test_a_log_and_a_trace_replay_as_one(tmp_path):
    program = OPENMPI.compile(ROOT / "tests/io/stdio_calls.c")
    record(tmp_path / "trace", 2, program, settings={"MOTIFDECK_IO": "no"}, cwd=tmp_path)
    log = LogWriter(2)
    for rank in range(2):
        log.accesses("all", rank, in_turn(3, KIB, rank * 3 * KIB, at_s=0.001), module="MPI-IO", collective=True)
    calls = replayed(tmp_path, 2, log.write(tmp_path / "run.darshan"), tmp_path / "trace")
    assert by_rank(calls, "write") == [[0, KIB, 2 * KIB], [3 * KIB, 4 * KIB, 5 * KIB]]
    assert "barrier" in (tmp_path / "log.deck").read_text()


def no_read_is_empty(calls):
    moved = {name: [call.bytes for call in calls if call.name == name] for name in ("read", "write")}
    assert moved == {"read": [256 * KIB] * 128, "write": [256 * KIB] * 128}


def test_no_read_of_a_neighbours_file_is_empty(tmp_path):
    log = LogWriter(4)
    for rank in range(4):
        log.accesses(f"part{rank}", rank, in_turn(32, 256 * KIB))
        log.accesses(f"part{(rank + 1) % 4}", rank, reads=in_turn(32, 256 * KIB, at_s=0.5))
    no_read_is_empty(replayed(tmp_path, 4, log.write(tmp_path / "run.darshan")))


def logged(folder, ranks, name, dxt):
    """A program's log from the real Darshan."""
    if not (config := shutil.which("darshan-config")):
        pytest.skip("Darshan's runtime is not installed")
    settings = [f"LD_PRELOAD={Path(config).parents[1]}/lib/libdarshan.so", f"DARSHAN_LOGFILE={folder}/run.darshan"]
    program = OPENMPI.compile(ROOT / f"tests/darshan/programs/{name}.c")
    run(*OPENMPI.launcher(ranks), "env", *settings, *["DXT_ENABLE_IO_TRACE=1"] * dxt, program, cwd=folder)
    return folder / "run.darshan"


@pytest.mark.parametrize("dxt", [False, True])
def test_a_real_log_of_neighbours_files(tmp_path, dxt):
    no_read_is_empty(replayed(tmp_path, 4, logged(tmp_path, 4, "neighbours_file", dxt)))


@pytest.mark.parametrize("dxt", [False, True])
def test_a_real_log_of_mixed_layers(tmp_path, dxt):
    calls = replayed(tmp_path, 2, logged(tmp_path, 2, "mixed_layers", dxt))
    assert [sum(call.bytes for call in calls if call.name == name) for name in ("write", "read")] == [16 * MIB, 8 * KIB]
