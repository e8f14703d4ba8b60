"""A program's file bytes under strace, against its trace and against the replay of its deck."""

import json
from collections import Counter
from pathlib import Path

import pytest

from capture.capturing import preload, record, source
from file_calls import bytes_by_file, file_calls, straced, timed
from motifdeck import summarise
from support import OPENMPI, motifdeck, run, workload

HERE = Path(__file__).parent


def traced_bytes(trace, name):
    totals, run_ = Counter(), source(trace)
    for rank in range(run_.ranks):
        files = {}
        for event in run_.events(rank):
            if event["op"] == "open":
                files[event["made"]] = event["file"]
            elif event["op"] == name and event.get("bytes"):
                totals[Path(run_.file_name(files[event["handle"]]))] += event["bytes"]
    return dict(totals)


def replayed_calls(tmp_path, trace, ranks):
    motifdeck("convert", trace, "-o", tmp_path / "run.deck")
    (tmp_path / "io").mkdir()
    options = ("--io-dir", tmp_path / "io", "--scale-compute", "0")
    run(*OPENMPI.launcher(ranks), *straced(tmp_path / "replayed"), OPENMPI.replay, tmp_path / "run.deck", *options)
    return timed(file_calls(tmp_path / "replayed", tmp_path / "io"))


def agrees_with_strace(tmp_path, ranks, *command):
    folder, trace = tmp_path / "run", tmp_path / "trace"
    settings = ("env", f"LD_PRELOAD={preload()}", f"MOTIFDECK_OUT={trace}")
    # Fortran's scratch units count too.
    settings += (f"TMPDIR={folder}",)
    run(*OPENMPI.launcher(ranks), *straced(tmp_path / "recorded"), *settings, *command, cwd=folder)
    real, replayed = file_calls(tmp_path / "recorded", folder), replayed_calls(tmp_path, trace, ranks)

    written = bytes_by_file(real, "write")
    assert written and traced_bytes(trace, "write") == written
    assert sum(bytes_by_file(replayed, "write").values()) == sum(written.values())

    read, traced = bytes_by_file(real, "read"), traced_bytes(trace, "read")
    assert traced.keys() == read.keys()
    # stdio reads ahead of the program, by up to a buffer each time that it opens or seeks.
    assert traced == pytest.approx(read, abs=3 * 4096)
    assert sum(bytes_by_file(replayed, "read").values()) == pytest.approx(sum(read.values()), abs=3 * 4096)
    return traced, read


@pytest.mark.parametrize("program", ["streams.cpp", "units.f90"])
def test_streams(tmp_path, program):
    (tmp_path / "run").mkdir()
    traced, read = agrees_with_strace(tmp_path, 2, OPENMPI.compile(HERE / program, "-pthread"))
    assert traced == read


@pytest.mark.parametrize("name", ["lammps_melt", "gromacs_water", "qe_silicon"])
def test_production_codes(tmp_path, name):
    agrees_with_strace(tmp_path, 2, *workload(name, tmp_path / "run", 2))


def test_five_million_one_byte_reads(tmp_path):
    count = 5_000_000
    (tmp_path / "input").write_bytes(bytes(count))
    record(tmp_path / "trace", 1, OPENMPI.compile(HERE / "tiny_reads.c"), count, cwd=tmp_path)
    # Each system call is an event; the stdio calls fold into one for each MiB.
    assert summarise(source(tmp_path / "trace")).io["read"] == (count + 5, 2 * count)
    assert sum(file.stat().st_size for file in (tmp_path / "trace").iterdir()) < count
    motifdeck("convert", tmp_path / "trace", "-o", tmp_path / "run.deck")
    assert len((tmp_path / "run.deck").read_text().splitlines()) < 30
    results = tmp_path / "results.json"
    run(*OPENMPI.launcher(1), OPENMPI.replay, tmp_path / "run.deck", "--io-dir", tmp_path, "--json", results)
    assert json.loads(results.read_text())["jobs"][0]["io"]["bytes_read"] == 2 * count
