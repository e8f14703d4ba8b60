"""Long and irregular runs come back whole, and damage never passes for data."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from capture.capturing import calls, helper, node_file, record, source
from motifdeck import Error, summarise
from support import OPENMPI, SANITIZED, refused

FIXTURES = Path(__file__).parent / "fixtures"
VERSIONS = pytest.mark.parametrize("version", ["version-1", "version-2"])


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
    assert node_file(tmp_path / "500000").stat().st_size <= 2 * node_file(tmp_path / "5000").stat().st_size


@VERSIONS
def test_a_trace_of_each_version_opens(version):
    run = source(FIXTURES / version)
    assert (run.ranks, run.complete, run.ranks_per_node) == (2, True, 2)
    assert calls(FIXTURES / version, 1)[27:31] == [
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
def older(tmp_path):
    """More traces of version 1, all of one build of ring.c but for `files`."""
    with tarfile.open(FIXTURES / "version-1-more.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


def test_a_killed_job_of_version_1_opens_to_its_last_call(older):
    assert sum(1 for _ in source(older / "killed").events(0)) == 93001
    assert summarise(source(older / "killed")).pairs == {(0, 0): (30000, 240000)}
    summary = source(older / "killed-summary")
    assert (summary.complete, summary.omitted) == (False, {"unfinished_ranks": 2})
    assert summarise(summary).pairs[1, 0] == (50, 400)
    # Both versions give a place in the program the same label.
    assert next(iter(summary.events(0)))["site"] == next(iter(source(FIXTURES / "version-2").events(0)))["site"]

    for path in (older / "killed-summary").glob("rank-0.*"):
        path.unlink()
    run = source(older / "killed-summary")
    assert (run.ranks, run.omitted["missing_ranks"], list(run.events(0))) == (2, 1, [])


def test_the_files_of_version_1(older):
    assert calls(older / "files", 0) == [
        {"op": "open", "file": 0, "made": 0, "access": "write", "create": True},
        {"op": "write", "handle": 0, "bytes": 5, "offset": 7},
        {"op": "close", "handle": 0},
        {"op": "rename", "file": 0, "made": 1},
        {"op": "unlink", "file": 1},
    ]


def test_damage_to_a_killed_job_of_version_1(older):
    sealed, journal = older / "killed/rank-0.trace", older / "killed/rank-0.open"
    whole = sealed.read_bytes()
    sealed.write_bytes(whole[:-1])
    with pytest.raises(Error, match="cut short"):
        source(older / "killed")

    sealed.write_bytes(whole)
    content = bytearray(journal.read_bytes())
    # This is early in the column of times, which has a byte for each call of the open chunk.
    content[104 + ((64 + 128 + 512 + 512) << 10)] ^= 1
    journal.write_bytes(content)
    with pytest.raises(Error, match="fails its checksum"):
        source(older / "killed")


def test_a_killed_job_of_version_2_opens():
    run = source(FIXTURES / "version-2-killed")
    assert (run.complete, run.omitted) == (False, {"unfinished_ranks": 2})
    assert summarise(run).pairs == {(0, 1): (50, 400), (1, 0): (50, 400)}


def copy_of(version, folder):
    """A copy of the fixture, and the last of its files."""
    copy = Path(shutil.copytree(FIXTURES / version, folder / "trace"))
    return copy, max(copy.rglob("*.trace"))


@VERSIONS
def test_every_cut_and_every_changed_byte_is_an_error(version, tmp_path):
    copy, path = copy_of(version, tmp_path)
    whole = path.read_bytes()
    for at in [*range(200), *range(200, len(whole), 5)]:
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :], whole + whole[at:]):
            path.write_bytes(content)
            with pytest.raises(Error, match=r"\.trace (is damaged|has trace version|has a second rank)|lacks 1 of 2"):
                source(copy)


@VERSIONS
def test_a_newer_version(version, tmp_path):
    copy, path = copy_of(version, tmp_path)
    with path.open("r+b") as file:
        file.seek(8)
        file.write(b"\3")
    assert "install a newer motifdeck" in refused("convert", copy, "-o", copy / "deck")
    assert not (copy / "deck").exists()


def test_missing_and_misplaced_files(tmp_path):
    copy, last = copy_of("version-1", tmp_path)
    with pytest.raises(Error, match="name its folder"):
        source(last)
    (copy / "rank-0.trace").unlink()
    with pytest.raises(Error, match=r"lacks 1 of 2 ranks \(0\)"):
        source(copy)
    shutil.copy(last, copy / "rank-0.trace")
    with pytest.raises(Error, match="belongs to rank 1"):
        source(copy)
