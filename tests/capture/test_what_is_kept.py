"""What a trace keeps beyond single calls: large groups, time that is no compute, and where buffers lie."""

import re
from pathlib import Path

import pytest

from capture.capturing import calls, helper, library, node_file, record, source
from stand_in_gpu import DRIVERS, aware_mpi, driver
from support import MPICH, OPENMPI, run

BOTH = pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)


def listed_functions():
    text = re.sub("#.*", "", (Path(__file__).parent / "mpi_functions.txt").read_text())
    return {kind: set(names.split()) for kind, names in re.findall(r"\[(\w+)\]([^[]*)", text)}


def check_functions(compiler, built):
    header = run("sh", "-c", 'echo "#include <mpi.h>" | "$@" -E -x c -', "sh", *compiler).stdout
    declared = set(re.findall(r"\bPMPI_(\w+)\s*\(", header))
    exported = set(run("nm", "-D", "--defined-only", "--format=just-symbols", built).stdout.split())
    listed = listed_functions()
    assert len(declared) > 400
    for name in declared:
        kinds = [kind for kind, names in listed.items() if name.removesuffix("_c") in names]
        assert len(kinds) == 1, f"say in mpi_functions.txt what MPI_{name} is"
        assert kinds == ["local"] or {f"MPI_{name}", f"PMPI_{name}"} <= exported, f"MPI_{name} has no wrapper"


@BOTH
def test_every_function_is_recorded_counted_or_local(mpi):
    check_functions([f"mpicc{mpi.suffix}"], library(mpi))


def check_waiting(folder):
    events = list(source(folder).events(0))
    assert [event["op"] for event in events if event["op"] not in ("compute", "poll")][:2] == ["recv", "wait"]
    assert (events[0]["from"], events[0]["recv_bytes"]) == (1, 3)
    assert all(event.get("polled") for event in events if event["op"] == "wait")
    assert not any(event.get("aside") for event in events)
    # Each wait lasts 0.3 s. The time around polls that end in success is waiting too.
    compute_ns = sum(event.get("gap_ns", 0) for event in events if event["op"] != "poll")
    waiting_ns = sum(event.get("duration_ns", 0) for event in events[-4:])
    assert compute_ns < waiting_ns / 2


@BOTH
def test_waiting_is_no_compute(mpi, tmp_path):
    record(tmp_path, 2, helper("waiting.c", mpi=mpi), mpi=mpi)
    check_waiting(tmp_path)


def test_polls_that_are_not_all_timed_are_all_counted_and_hide_no_compute(tmp_path):
    record(tmp_path, 1, helper("polling.c"), env={"OMPI_MCA_mpi_yield_when_idle": "0"})
    events = list(source(tmp_path).events(0))
    assert [event["count"] for event in events if event["op"] == "poll"] == [10000, 10001, 10002]
    assert [event["recv_bytes"] for event in events if event["op"] == "recv"] == [1, 2, 3]
    assert all(event["gap_ns"] > 45e6 for event in events if event["op"] == "send")


def test_large_groups_are_found_without_searching_and_stored_once(tmp_path):
    ranks = 18
    tool = helper("large_groups.c", "-shared", "-fPIC", "-DTOOL")
    record(tmp_path, ranks, helper("large_groups.c"), settings={"LD_PRELOAD": f"{library()}:{tool}"})
    for rank in range(ranks):
        events = calls(tmp_path, rank)
        for first, stride in ((0, 5), (3, 7)):
            members = sorted(range(ranks), key=lambda member, stride=stride: member * stride % ranks)
            assert events[first] == {"op": "comm_split", "made": 1, "list": members}
            assert events[first + 1]["to"] == members[(members.index(rank) + 1) % ranks]
        assert events[7]["recv_list"] == list(range(1 - rank % 2, ranks, 2))
        assert events[8]["to"] == rank ^ 1

    # Only a group's first and last members store it. Without them, the others' calls cannot be told.
    blocks = [b"MOTIFTRC" + block for block in node_file(tmp_path).read_bytes().split(b"MOTIFTRC")[1:]]
    node_file(tmp_path).with_suffix(".open").touch()
    for lost, kept_calls in (({0}, 9), ({0, 7}, 0)):
        # A block has its rank at byte 12, and its sequence number at byte 16.
        node_file(tmp_path).write_bytes(b"".join(block for block in blocks if block[12] not in lost or not block[16]))
        assert len(calls(tmp_path, 1)) == kept_calls


@pytest.mark.parametrize("name", DRIVERS)
def test_buffers_of_a_driver_that_is_loaded_late(name, tmp_path):
    nccl = tmp_path / ("libnccl.so.2" if name == "cuda" else "librccl.so.1")
    run("cc", "-shared", "-x", "c", "/dev/null", "-o", nccl)
    settings = {"LD_PRELOAD": f"{library()}:{aware_mpi()}"}
    record(tmp_path / "trace", 3, helper("gpu_buffers.c"), driver(name), nccl, settings=settings)
    assert [(call.get("memory"), call.get("recv_memory")) for call in calls(tmp_path / "trace", 2)] == [
        (None, None),
        (None, None),
        ("pinned", "device"),
        ("managed", None),
        ("device", "device"),
    ]
    traced = source(tmp_path / "trace")
    assert (traced.ranks_per_gpu, traced.omitted, traced.complete) == (2, {"nccl_traffic": 3}, True)
