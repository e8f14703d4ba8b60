"""Long and irregular runs come back whole, and damage never passes for data."""

import json
import shutil
from pathlib import Path

import pytest

from capture.capturing import calls, helper, record, source
from motifdeck import Error
from support import OPENMPI, SANITIZED, refused

FIXTURE = Path(__file__).parent / "fixtures/version-1"


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


@pytest.mark.parametrize(("mpi", "timing"), [(OPENMPI, "each"), (SANITIZED, "summary")], ids=["each", "summary"])
def test_an_irregular_run_over_many_chunks(mpi, timing, tmp_path):
    steps = 50000
    result = record(tmp_path, 1, helper("irregular.c"), steps, mpi=mpi, settings={"MOTIFDECK_TIMING": timing})
    expected = json.loads(result.stdout)
    lifelong, *events, _ = source(tmp_path).events(0)
    assert (lifelong["from"], lifelong["recv_bytes"]) == (0, 7)

    digest = 0
    for receive, send, wait in zip(*(events[part : 3 * steps : 3] for part in range(3)), strict=True):
        size, tag = send.get("bytes", 0), send.get("tag", 0)
        assert (receive.get("recv_bytes", 0), receive.get("recv_tag", 0), wait["list"]) == (size, tag, [1])
        digest = (digest * 31 + size * 30000 + tag) % 1000000007
    assert digest == expected["digest"]
    many = events[3 * steps :]
    assert [event.get("recv_bytes", 0) for event in many[:9000]] == [0, 1] * 4500
    assert many[18000]["list"] == list(range(1, 9001))

    # Both clocks see the same interruptions, so this holds on a busy machine too.
    seconds = sum(event.get("gap_ns", 0) + event.get("duration_ns", 0) for event in events) / 1e9
    assert 0.5 * expected["seconds"] < seconds < 1.2 * expected["seconds"]


def test_a_summary_hardly_grows_with_a_regular_run(tmp_path):
    for steps in (5000, 500000):
        record(tmp_path / str(steps), 1, helper("ring.c"), steps, settings={"MOTIFDECK_TIMING": "summary"})
    assert size_of(tmp_path / "500000") <= 2 * size_of(tmp_path / "5000")


def test_a_version_1_trace_opens():
    run = source(FIXTURE)
    assert (run.ranks, run.complete, run.ranks_per_node) == (2, True, 2)
    assert calls(FIXTURE, 1)[27:31] == [
        {"op": "recv", "from": 0, "recv_bytes": 8, "request": 0},
        {"op": "send", "to": 0, "bytes": 8},
        {"op": "wait", "list": [0]},
        {"op": "allreduce", "bytes": 8, "type": "int64", "reduce": "max", "in_place": True},
    ]
    sites = [[event["site"] for event in run.events(rank)] for rank in range(2)]
    assert sites[0] == sites[1]
    assert len(set(sites[0])) == 8
    assert run.site_name(sites[0][0]).startswith("ring+0x")


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(FIXTURE, tmp_path / "trace"))


def test_every_cut_and_every_changed_byte_is_an_error(copy):
    path = copy / "rank-1.trace"
    whole = path.read_bytes()
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :], whole + whole[at:]):
            path.write_bytes(content)
            with pytest.raises(Error, match=r"rank-1\.trace (is damaged|has trace version)"):
                source(copy)


def test_a_newer_version(copy):
    with (copy / "rank-0.trace").open("r+b") as file:
        file.seek(8)
        file.write(b"\2")
    assert "install a newer motifdeck" in refused("convert", copy, "-o", copy / "deck")
    assert not (copy / "deck").exists()


def test_missing_and_misplaced_files(copy):
    with pytest.raises(Error, match="name its folder"):
        source(copy / "rank-0.trace")
    (copy / "rank-0.trace").unlink()
    with pytest.raises(Error, match=r"rank-0\.trace is missing"):
        source(copy)
    shutil.copy(copy / "rank-1.trace", copy / "rank-0.trace")
    with pytest.raises(Error, match="belongs to rank 1"):
        source(copy)


def test_damage_to_a_killed_ranks_files(tmp_path):
    record(tmp_path, 1, helper("ring.c"), 30000, "kill", status=None, env={"OMPI_MCA_odls_base_sigkill_timeout": "0"})
    assert len(calls(tmp_path, 0)) == 93001
    sealed, journal = tmp_path / "rank-0.trace", tmp_path / "rank-0.open"
    whole = sealed.read_bytes()
    sealed.write_bytes(whole[:-1])
    with pytest.raises(Error, match="cut short"):
        source(tmp_path)

    sealed.write_bytes(whole)
    content = bytearray(journal.read_bytes())
    # This is early in the column of times, which has a byte for each call of the open chunk.
    content[104 + ((64 + 128 + 512 + 512) << 10)] ^= 1
    journal.write_bytes(content)
    with pytest.raises(Error, match="fails its checksum"):
        source(tmp_path)
