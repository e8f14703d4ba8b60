"""Programs under strace against the replays of their decks: the same calls, flags and bytes on each file."""

import json
from collections import Counter
from pathlib import Path

import pytest

from capture.capturing import calls, preload, record, source
from file_calls import calls_by_path, straced_fully
from support import MPICH, OPENMPI, SANITIZED, motifdeck, run

HERE = Path(__file__).parent
MARKER = "zq7secretx"
ROMIO = {"OMPI_MCA_io": "^ompio"}


def folder(path):
    path.mkdir()
    return path


def program_calls(tmp_path, ranks, *command, env=None):
    place = folder(tmp_path / "plain")
    run(*OPENMPI.launcher(ranks), *straced_fully(tmp_path / "program"), *command, cwd=place, env=env)
    return calls_by_path(tmp_path / "program", place)


def converted(tmp_path, ranks, *command, mpi=OPENMPI):
    """Records and converts. Returns what `convert` said."""
    record(tmp_path / "trace", ranks, *command, mpi=mpi, cwd=folder(tmp_path / "recorded"))
    done = motifdeck("convert", tmp_path / "trace", "-o", tmp_path / "run.deck")
    return done.stdout + done.stderr


def replayed(tmp_path, ranks, *options, before=(), env=None):
    options += ("--io-dir", tmp_path / "io", "--json", tmp_path / "results.json", "--scale-compute", 0)
    (tmp_path / "io").mkdir(exist_ok=True)
    (tmp_path / "results.json").unlink(missing_ok=True)
    run(*OPENMPI.launcher(ranks), *before, OPENMPI.replay, tmp_path / "run.deck", *options, env=env)
    return json.loads((tmp_path / "results.json").read_text())


def replay_calls(tmp_path, ranks, env=None):
    before = straced_fully(tmp_path / "replay")
    replayed(tmp_path, ranks, "--warmup", 0, "--repeats", 1, "--keep-files", before=before, env=env)
    return calls_by_path(tmp_path / "replay", next((tmp_path / "io").iterdir()))


def nameless(found):
    """What was done to each path, with how deep it lies."""
    top = min(len(path.parts) for path in found)
    return Counter((len(path.parts) - top, *sorted(done.items())) for path, done in found.items())


def test_every_kind_of_call_is_made_again(tmp_path):
    command = (OPENMPI.compile(HERE / "every_kind.c"), MARKER)
    said = converted(tmp_path, 2, *command)
    real = program_calls(tmp_path, 2, *command)
    replay = {path: done for path, done in replay_calls(tmp_path, 2).items() if "job1-" in path.name}
    assert nameless(replay) == nameless(real)
    assert replayed(tmp_path, 2, "--verify")["verified"]["file_bytes"] > 0

    deck = (tmp_path / "run.deck").read_text()
    assert source(tmp_path / "trace").omitted == {"mapped_files": 2, "mapped_bytes": 2 << 18}
    assert "mapped" in said and "mapped_bytes" in deck and MARKER not in deck


@pytest.mark.parametrize("mpi", [MPICH, SANITIZED], ids=lambda mpi: mpi.name)
def test_other_builds_record_workers_and_what_lies_outside_mpi(tmp_path, mpi):
    record(tmp_path / "trace", 1, mpi.compile(HERE / "every_kind.c"), MARKER, mpi=mpi, cwd=tmp_path)
    events = calls(tmp_path / "trace", 0)
    ops = " ".join(event["op"] for event in events)
    assert ops.startswith("open write close open") and "barrier open write write write write close" in ops
    assert sum(event["bytes"] for event in events if event["op"] == "read" and "worker" in event) == 6 << 16
    assert Counter(event["op"] for event in events if event["op"] in ("exit", "join")) == {"exit": 2, "join": 2}


def test_known_hints_are_replayed_and_no_other_text_is_kept(tmp_path):
    command = (OPENMPI.compile(HERE / "hinted.c"), MARKER)
    converted(tmp_path, 2, *command)
    hints = [
        (event.get("key"), event.get("word", event.get("offset")))
        for event in calls(tmp_path / "trace", 1)
        if event["op"] == "hint"
    ]
    assert hints == [(None, 64), ("cb_config_list", 1), ("romio_cb_write", "enable"), ("cb_buffer_size", 16384)]
    assert source(tmp_path / "trace").omitted == {"unknown_hints": 2 * 3}
    assert MARKER not in (tmp_path / "run.deck").read_text()

    def writes(found):
        return [(done["write"], done["write bytes"]) for done in found.values() if done["write"]]

    real = writes(program_calls(tmp_path, 2, *command, env=ROMIO))
    assert writes(replay_calls(tmp_path, 2, env=ROMIO)) == real == [(32, 1 << 19)]


def test_the_same_path_on_private_disks_is_a_file_each(tmp_path):
    if run("unshare", "-m", "mount", "-t", "tmpfs", "own", tmp_path, status=None).returncode != 0:
        pytest.skip("private mounts need root")
    disk, trace = folder(tmp_path / "disk"), tmp_path / "trace"
    private = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs own "$0" && exec "$@"', disk)
    recorded = ("env", f"LD_PRELOAD={preload()}", f"MOTIFDECK_OUT={trace}")
    run(*OPENMPI.launcher(3), *private, *recorded, OPENMPI.compile(HERE / "same_path.c"), disk / "data")
    assert len({event["file"] for rank in range(3) for event in calls(trace, rank) if "file" in event}) == 3
    motifdeck("convert", trace, "-o", tmp_path / "run.deck")
    assert replayed(tmp_path, 3, "--verify")["verified"]["file_bytes"] == 3 * 3 * 2 << 16


def test_python_with_a_helper_program_and_a_pool_of_workers(tmp_path):
    converted(tmp_path, 1, "/usr/bin/python3", HERE / "with_helpers.py")
    run_ = source(tmp_path / "trace")
    assert run_.omitted["helper_programs"] == 1
    opened = {
        Path(run_.file_name(event["file"])).name for event in calls(tmp_path / "trace", 0) if event["op"] == "open"
    }
    assert opened == {"helper.log", *(f"checkpoint{step}.dat" for step in range(5))}
    moved = replayed(tmp_path, 1, "--verify")["jobs"][0]["io"]
    assert (moved["bytes_written"], moved["bytes_read"]) == (5 << 20, 20 << 20)
