"""Whatever befalls the recording, the program runs as it would have."""

import json
import re

import pytest

from capture.capturing import LOOPBACK, calls, deck_of, helper, library, preload, record, source
from motifdeck import summarise
from support import MPICH, OPENMPI, SANITIZED, motifdeck, run

BUILDS = pytest.mark.parametrize("mpi", [OPENMPI, SANITIZED], ids=lambda mpi: mpi.name)


def ring_result(ranks, steps):
    sums = list(range(1, ranks + 1))
    for step in range(steps):
        sums = [(sums[rank] + sums[rank - 1]) % 1000003 for rank in range(ranks)]
        sums = [max(sums)] * ranks if step % 10 == 9 else sums
    return f"sum {sums[0]}\n"


def only_message(result):
    (message,) = re.findall("motifdeck: .*", result.stderr)
    return message


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_the_library_is_inert_without_mpi(mpi, tmp_path):
    env = {"LD_PRELOAD": preload(mpi), "MOTIFDECK_OUT": str(tmp_path / "trace")}
    result = run("sh", "-c", "/bin/true && echo text | cat > file && cat file; exit 5", env=env, cwd=tmp_path, status=5)
    assert (result.stdout, result.stderr) == ("text\n", "")
    assert not (tmp_path / "trace").exists()


def test_the_library_exports_no_cpp_symbols():
    assert " _Z" not in run("nm", "-D", "--defined-only", library()).stdout


@BUILDS
def test_a_folder_that_cannot_be_written(mpi, tmp_path):
    (tmp_path / "file").touch()
    result = record(tmp_path / "file/trace", 2, helper("ring.c"), 20, mpi=mpi)
    assert result.stdout == ring_result(2, 20)
    assert "cannot record to" in only_message(result)


@BUILDS
def test_a_disk_that_fills(mpi, tmp_path):
    settings = {"LD_PRELOAD": f"{preload(mpi)}:{helper('full_disk.c', '-shared', '-fPIC')}"}
    result = record(tmp_path / "trace", 1, helper("ring.c"), 100000, mpi=mpi, settings=settings)
    assert result.stdout == ring_result(1, 100000)
    assert "No space left on device" in only_message(result)
    recorded = source(tmp_path / "trace")
    assert not recorded.complete
    assert 1000 < summarise(recorded).messages < 100000


def test_a_limit_on_file_size_raises_no_signal(tmp_path):
    limited = ["sh", "-c", 'ulimit -f 100 && exec "$@"', "sh", helper("ring.c"), 20]
    # Open MPI's own shared files would pass the limit too.
    env = {"OMPI_MCA_btl": "self", "PMIX_MCA_gds": "hash"}
    for _ in range(2):
        result = record(tmp_path / "trace", 1, *limited, env=env)
        assert result.stdout == ring_result(1, 20)
        assert "File too large" in only_message(result)


def test_an_older_trace_is_left_as_it_is(tmp_path):
    record(tmp_path, 2, helper("ring.c"), 20)
    before = contents(tmp_path)
    for ranks in (2, 3):
        result = record(tmp_path, ranks, helper("ring.c"), 30)
        assert result.stdout == ring_result(ranks, 30)
        assert "already holds a trace" in only_message(result)
        assert contents(tmp_path) == before


@pytest.mark.parametrize(("built", "used"), [(OPENMPI, MPICH), (MPICH, OPENMPI)], ids=lambda mpi: mpi.name)
def test_a_library_for_the_wrong_mpi(built, used, tmp_path):
    settings = {"LD_PRELOAD": library(built)}
    result = record(tmp_path / "trace", 2, helper("ring.c", mpi=used), 20, mpi=used, settings=settings)
    assert result.stdout == ring_result(2, 20)
    assert re.search("was built for .* but the program uses .*MPICXX=", only_message(result))
    assert not (tmp_path / "trace").exists()


def test_another_tool_and_allocator_still_work(tmp_path):
    settings = {"LD_PRELOAD": f"{library()}:{helper('other_tool.c', '-shared', '-fPIC')}"}
    result = record(tmp_path, 2, helper("ring.c"), 20, settings=settings)
    assert result.stdout.count("the tool saw 21 sends") == 2
    assert ring_result(2, 20) in result.stdout
    operations = [call["op"] for call in calls(tmp_path, 0)]
    assert (operations.count("send"), set(operations)) == (21, {"send", "recv", "wait", "allreduce"})


def test_a_spawned_job_is_counted_and_named(tmp_path):
    record(tmp_path / "trace", 1, helper("ring.c"), 10, "spawn", env={"OMPI_MCA_btl": "self,tcp"} | LOOPBACK)
    assert source(tmp_path / "trace").omitted == {"MPI_Comm_spawn": 1, "calls_outside_the_job": 1}
    assert "MPI_Comm_spawn" in motifdeck("info", tmp_path / "trace").stdout
    assert "MPI_Comm_spawn" in deck_of(tmp_path / "trace").read_text()


def test_memory_does_not_grow_with_the_run(tmp_path):
    program = helper("irregular.c")
    plain = json.loads(run(*OPENMPI.launcher(1), program, 1000).stdout)
    traced = json.loads(record(tmp_path, 1, program, 2000000).stdout)
    assert traced["peak_kib"] - plain["peak_kib"] < 16 << 10
