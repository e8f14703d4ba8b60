"""Buffers on a GPU, against the stand-in drivers, whose device memory faults if the host touches it."""

import tarfile

import pytest

from motifdeck.results import read_results
from replay.replaying import HERE, complaint, launch, results
from replay.test_operations import MESSAGE_BYTES, MESSAGES, MOVES, REDUCTIONS, RESTARTED, RING, collectives
from stand_in_gpu import aware_mpi, driver, gpu_calls
from support import MPICH, OPENMPI, SANITIZED, motifdeck

HALO = "[MEMORY] device\n[MOTIF] halo2d bytes=1000 periodic=yes gap=1ms\n"


def on_gpus(folder, name="cuda", gpus=2, aware=True):
    settings = {"LD_LIBRARY_PATH": driver(name).parent, "STAND_IN_GPUS": gpus, "AWARE_LOG": folder / "calls"}
    preload = {"LD_PRELOAD": aware_mpi(), "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}
    return settings | (preload if aware else {})


@pytest.mark.parametrize(
    ("mpi", "name"), [(OPENMPI, "cuda"), (MPICH, "hip"), (SANITIZED, "hip5")], ids=["openmpi", "mpich", "sanitized"]
)
def test_every_kind_of_call_from_device_memory(tmp_path, mpi, name):
    text = f"""[MEMORY] device\n[NOTE] ranks_per_gpu=1\n{RING}{MESSAGES}{RESTARTED}
        {collectives([*MOVES, *REDUCTIONS, "scan"], "gap=100us")}
        {collectives(["allreduce", "scatter"], "in_place=yes gap=100us")}
        [OP] allreduce bytes=64 op=user
        [OP] win_create new=1 bytes=1000
        [OP] fence window=1
        [OP] put window=1 to=next bytes=100 gap=100us
        [OP] get window=1 to=next bytes=100 offset=200
        [OP] accumulate window=1 to=next bytes=80 offset=400 gap=100us
        [OP] fence window=1
    """
    found = results(tmp_path, text, 3, "--verify", mpi=mpi, settings=on_gpus(tmp_path, name))
    assert found["verified"]["payload_bytes"] > 3 * MESSAGE_BYTES
    assert found["jobs"][0]["gpu"] == {"driver": name.upper().rstrip("5"), "name": "Stand-in GPU", "ranks_per_gpu": 2}
    assert "The deck was recorded with 1 rank per GPU, and ran with 2." in found["notes"]
    calls = gpu_calls(tmp_path / "calls", 0)
    for call in ("Ssend", "Irecv", "Mrecv", "Send_init", "Sendrecv_replace", "Win_create", "Put", "Get", "Accumulate"):
        assert calls[f"{call} 0:device"] > 0, call
    assert calls["Alltoallv 0:device 4:device"] == calls["Iscan 0:device 1:device"] == 2


def test_each_buffer_has_its_own_kind(tmp_path):
    text = f"""{RING}
        [LOOP] 20
          [OP] sendrecv to=next from=prev bytes=8 memory=pinned recv_memory=managed gap=10us
          [OP] irecv from=prev bytes=8 memory=device
          [OP] send to=next bytes=8
          [OP] wait
          [OP] allreduce bytes=8 memory=device recv_memory=plain
          [MOTIF] allgather bytes=8 memory=managed
        [END]
    """
    launch(tmp_path, text, 2, settings=on_gpus(tmp_path))
    assert gpu_calls(tmp_path / "calls", 1) == {
        "Sendrecv 0:pinned 5:managed": 20,
        "Irecv 0:device": 20,
        "Allreduce 0:device": 20,
        "Allgather 0:managed 3:managed": 20,
        # The trial of whether MPI takes device memory.
        "Sendrecv 0:device 5:device": 1,
    }


def test_verify_reads_what_arrived_on_the_gpu(tmp_path):
    text = "[OP] allgather bytes=8 memory=managed"
    message = complaint(tmp_path, text, 1, "--verify", spy={"SPY_CORRUPT": 1}, settings=on_gpus(tmp_path, aware=False))
    assert "verification failed" in message


def test_with_no_gpu_it_stops_or_runs_from_host_memory(tmp_path):
    settings = on_gpus(tmp_path, gpus=0)
    message = complaint(tmp_path, HALO, 2, settings=settings)
    assert all(words in message for words in ("device memory", "no GPU", "no device is detected", "--host-memory"))

    launch(tmp_path, HALO, 2, "--host-memory", "--verify", "--json", "out.json", settings=settings)
    found = read_results(tmp_path / "out.json")
    assert found.overrides == ["host memory"] and found.verified and not found.jobs[0].gpu
    assert not gpu_calls(tmp_path / "calls", 0)

    unused = "[PARAMS] gpu=0\n[MOTIF] allreduce bytes=8 memory=device if=gpu\n[MOTIF] barrier"
    assert results(tmp_path, unused, 1, settings=settings)["jobs"][0]["gpu"] is None


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_an_mpi_that_cannot_take_device_memory(tmp_path, mpi):
    message = complaint(tmp_path, HALO, 2, mpi=mpi, settings=on_gpus(tmp_path, aware=False))
    assert "this MPI cannot take" in message and "--host-memory" in message


def test_from_a_program_to_a_vendors_run(tmp_path):
    """The stand-in MPI sees the same calls on the same kinds of memory from the program and from its bundle."""
    program = OPENMPI.compile(HERE / "gpu/program.c", str(driver("cuda")))
    env = {name: str(value) for name, value in on_gpus(tmp_path).items()}
    motifdeck("record", "-o", "trace", "--", *OPENMPI.launcher(4), program, cwd=tmp_path, env=env)
    recorded = [gpu_calls(tmp_path / "calls", rank) for rank in range(4)]
    assert recorded[0]["Isend 0:device"] == 60

    motifdeck("convert", "trace", "-o", "run.deck", cwd=tmp_path)
    motifdeck("bundle", "run.deck", "-o", "bundle.tar.gz", cwd=tmp_path)
    with tarfile.open(tmp_path / "bundle.tar.gz") as bundle:
        (text,) = (bundle.extractfile(name).read().decode() for name in bundle.getnames() if name.endswith(".deck"))

    found = results(tmp_path, text, 4, settings=on_gpus(tmp_path))
    for rank, calls in enumerate(recorded):
        assert gpu_calls(tmp_path / "calls", rank) == calls + type(calls)(["Sendrecv 0:device 5:device"])
    assert found["jobs"][0]["gpu"]["ranks_per_gpu"] == 2 and "ranks_per_gpu=2" in text
    # The vendor has the other maker's GPUs.
    assert results(tmp_path, text, 4, "--verify", settings=on_gpus(tmp_path, "hip"))["verified"]["payload_bytes"] > 0
