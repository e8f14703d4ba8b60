"""Whatever befalls the recording, the program runs as it would have."""

import json
import re
import shutil
import stat
from pathlib import Path

import pytest

from capture.capturing import LOOPBACK, calls, deck_of, helper, library, node_file, preload, record, source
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


def on_faulty_store(fault, mpi=OPENMPI):
    return {"LD_PRELOAD": f"{preload(mpi)}:{helper('faulty_store.c', '-shared', '-fPIC')}", "FAULT": fault}


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_the_library_is_inert_without_mpi(mpi, tmp_path):
    env = {"LD_PRELOAD": preload(mpi), "MOTIFDECK_OUT": str(tmp_path / "trace")}
    result = run("sh", "-c", "/bin/true && echo text | cat > file && cat file; exit 5", env=env, cwd=tmp_path, status=5)
    assert (result.stdout, result.stderr) == ("text\n", "")
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_the_library_brings_no_other_and_replaces_nothing_of_theirs(mpi):
    def loaded(**env):
        return set(re.findall(r"/\S+\.so\S*", run("cat", "/proc/self/maps", env=env).stdout))

    assert {Path(path).name for path in loaded(LD_PRELOAD=preload(mpi)) - loaded()} <= {"libmotifdeck.so", "libm.so.6"}
    assert not re.search(r" (_Z|_Unwind|__cxa|__gxx|ZSTD)", run("nm", "-D", "--defined-only", library(mpi)).stdout)


@pytest.mark.parametrize(("mpi", "style"), [(OPENMPI, "gnu"), (MPICH, "sysv")], ids=["gnu", "sysv"])
def test_looking_for_mpi_at_exit_runs_no_constructor_again(mpi, style, tmp_path):
    other = helper("constructor.c", "-shared", "-fPIC", f"-Wl,--hash-style={style}")
    env = {"LD_PRELOAD": f"{preload(mpi)}:{other}", "MOTIFDECK_OUT": str(tmp_path / "trace")}
    assert run("/bin/true", env=env).stdout == "set up\n"


def test_an_mpi_that_only_a_plugin_sees_is_found(tmp_path):
    plugin = helper("ring.c", "-shared", "-fPIC")
    script = f"from ctypes import *; CDLL('{plugin}', RTLD_LOCAL).main(2, (c_char_p * 3)(b'ring', b'20'))"
    assert record(tmp_path / "plugin", 2, "/usr/bin/python3", "-c", script).stdout == ring_result(2, 20)
    record(tmp_path / "plain", 2, helper("ring.c"), 20)
    assert calls(tmp_path / "plugin", 1) == calls(tmp_path / "plain", 1)


@BUILDS
def test_a_folder_that_cannot_be_written(mpi, tmp_path):
    (tmp_path / "file").touch()
    result = record(tmp_path / "file/trace", 2, helper("ring.c"), 20, mpi=mpi)
    assert result.stdout == ring_result(2, 20)
    assert "cannot record to" in only_message(result)


@BUILDS
def test_a_disk_that_fills(mpi, tmp_path):
    result = record(tmp_path / "trace", 1, helper("ring.c"), 200000, mpi=mpi, settings=on_faulty_store("full", mpi))
    assert result.stdout == ring_result(1, 200000)
    assert "No space left on device" in only_message(result)
    recorded = source(tmp_path / "trace")
    assert not recorded.complete
    assert 1000 < summarise(recorded).messages < 200000


def test_a_file_system_that_hangs_does_not_hold_up_the_program(tmp_path):
    result = record(tmp_path, 1, helper("ring.c"), 100000, settings=on_faulty_store("stall"))
    assert (result.stdout, result.stderr) == (ring_result(1, 100000), "")
    assert source(tmp_path).complete
    assert summarise(source(tmp_path)).messages == 100001


def test_memory_does_not_grow_with_the_run_even_then(tmp_path):
    program = helper("irregular.c")
    plain = json.loads(run(*OPENMPI.launcher(1), program, 1000).stdout)
    result = record(tmp_path, 1, program, 2000000, settings=on_faulty_store("stall"))
    assert json.loads(result.stdout)["peak_kib"] - plain["peak_kib"] < 16 << 10
    assert "has not kept up" in only_message(result)
    assert not source(tmp_path).complete


def test_a_limit_on_file_size_raises_no_signal(tmp_path):
    limited = ["sh", "-c", 'ulimit -f 20 && exec "$@"', "sh", helper("irregular.c"), 20000]
    # Open MPI's own shared files would pass the limit too.
    result = record(tmp_path / "trace", 1, *limited, env={"OMPI_MCA_btl": "self", "PMIX_MCA_gds": "hash"})
    assert "digest" in result.stdout
    assert "File too large" in only_message(result)


def test_a_trace_is_private_and_reserves_nothing(tmp_path):
    record(tmp_path / "trace", 3, "sh", "-c", 'umask 0 && exec "$@"', "sh", helper("ring.c"), 20, "thread")
    trace = node_file(tmp_path / "trace")
    assert set(tmp_path.rglob("*")) == {trace, *trace.parents[:2]}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (trace, *trace.parents[:2])] == [0o600, 0o700, 0o700]
    assert trace.stat().st_size < 4096


def test_an_earlier_releases_trace_is_left_as_it_is(tmp_path):
    folder = Path(shutil.copytree(Path(__file__).parent / "fixtures/version-1", tmp_path / "trace"))
    result = record(folder, 2, helper("ring.c"), 30)
    assert result.stdout == ring_result(2, 30)
    assert "already holds a trace" in only_message(result)
    assert sorted(path.name for path in folder.iterdir()) == ["rank-0.trace", "rank-1.trace"]


@pytest.mark.parametrize(("built", "used"), [(OPENMPI, MPICH), (MPICH, OPENMPI)], ids=lambda mpi: mpi.name)
def test_a_library_for_the_wrong_mpi(built, used, tmp_path):
    settings = {"LD_PRELOAD": library(built)}
    result = record(tmp_path / "trace", 2, helper("ring.c", mpi=used), 20, mpi=used, settings=settings)
    assert result.stdout == ring_result(2, 20)
    assert re.search("was built for .* but the program uses .*MPICXX=", only_message(result))
    assert not (tmp_path / "trace").exists()


def test_a_program_of_the_standard_abi(tmp_path):
    mpi, program = tmp_path / "libmpi.so.1", tmp_path / "program"
    code = Path(__file__).parent / "helpers/standard_abi.c"
    run("cc", "-shared", "-fPIC", "-DLIBRARY", code, "-o", mpi)
    run("cc", code, mpi, "-o", program)
    result = run(program, env={"LD_PRELOAD": preload(MPICH), "MOTIFDECK_OUT": str(tmp_path / "trace")})
    assert re.search("built for MPICH, but the program uses the MPI 5 standard ABI .*MPICXX=", only_message(result))


def test_a_newer_mpi_is_recorded_with_advice(tmp_path):
    newer = helper("newer_mpi.c", "-shared", "-fPIC")
    result = record(tmp_path / "t", 2, helper("ring.c"), 20, settings={"LD_PRELOAD": f"{library()}:{newer}"})
    assert re.search("a newer version .*MPICXX=", only_message(result))
    assert (source(tmp_path / "t").complete, source(tmp_path / "t").omitted) == (True, {"calls_of_a_newer_mpi": 2})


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


def test_the_kernels_barrier_is_asked_for_while_the_rank_has_one_thread(tmp_path):
    """Later, the kernel makes the rank wait for about 10 ms."""
    tracer = ["strace", "-o", tmp_path / "calls", "-e", "trace=membarrier,clone,clone3"]
    settings = [f"LD_PRELOAD={library()}", f"MOTIFDECK_OUT={tmp_path / 'trace'}"]
    run(*OPENMPI.launcher(1), *tracer, "env", *settings, helper("ring.c"), 1)
    assert (tmp_path / "calls").read_text().startswith("membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED")
