"""The read and write motifs, against accesses worked out by hand."""

import pytest

from motifdeck import Error
from support import expand


def accesses(line, ranks):
    """For each rank, the file and each access's offset and bytes."""
    found = []
    for events in expand(line, ranks):
        pieces, end = [], 0
        for event in (event for event in events if event["op"] in ("read", "write")):
            pieces.append((event.get("offset", end), event.get("bytes", 0)))
            end = sum(pieces[-1])
        found.append((next(event["file"] for event in events if event["op"] == "open"), pieces))
    return found


@pytest.mark.parametrize("ranks", [1, 5, 6])
def test_layouts(ranks):
    assert accesses("[MOTIF] write bytes=250 transfer=100 file=7", ranks) == [
        (7 + rank, [(0, 100), (100, 100), (200, 50)]) for rank in range(ranks)
    ]
    assert accesses("[MOTIF] read layout=shared bytes=40 transfer=10 segments=2 offset=3", ranks) == [
        (0, [(3 + 20 * (segment * ranks + rank) + at, 10) for segment in (0, 1) for at in (0, 10)])
        for rank in range(ranks)
    ]


def test_m_files_have_a_communicator_each():
    line = "[MOTIF] write api=hdf5 files=2 collective=yes bytes=8 sync=yes"
    assert accesses(line, 5) == [(0, [(0, 8)]), (0, [(8, 8)]), (0, [(16, 8)]), (1, [(0, 8)]), (1, [(8, 8)])]
    events = expand(line, 5)[4]
    assert [event["op"] for event in events] == ["comm_group", "open", "write", "sync", "close", "comm_free"]
    assert (events[0]["list"], events[1]["comm"], events[2]["collective"]) == ([3, 4], 1, True)


def test_strides_uneven_segments_and_random_order():
    assert accesses("[MOTIF] write bytes=10 segments=3 stride=100", 1) == [(0, [(0, 4), (100, 4), (200, 2)])]
    ((_, pieces),) = accesses("[MOTIF] read bytes=205 transfer=10 order=random", 1)
    assert pieces != sorted(pieces) == [(at, min(10, 205 - at)) for at in range(0, 205, 10)]


def test_a_table_gives_one_size_for_each_run_of_the_line():
    deck = "[TABLE] t *: 30 5\n[MOTIF] write layout=shared bytes=t transfer=20 iterations=2"
    assert accesses(deck, 2)[1] == (0, [(30, 20), (50, 10), (5, 5)])


def test_stressbench_line():
    line = "[MOTIF] MPIIO -s 1000000 -i 1 -m 256 -f out.dat -n MPI_File_write_all"
    (first, _), (second, pieces) = accesses(line, 2)
    assert first == second == accesses("[MOTIF] read path=./a/../out.dat", 1)[0][0]
    assert pieces == [(1000000 + k * 262144, 262144 if k < 3 else 213568) for k in range(4)]
    assert all(event["collective"] for event in expand(line, 2)[0] if event["op"] == "write")
    ops = [event["op"] for event in expand("[MOTIF] MPIIO -s 8 -n MPI_File_iread_at", 1)[0]]
    assert ops == ["open", "read", "wait", "close"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("path=a/../../out.dat", "under --io-dir"),
        ("collective=yes", "collective"),
        ("files=0", "files"),
        ("files=2 layout=shared", "not both"),
        ("bytes=-1", "bytes"),
        ("bytes=-1 transfer=8", "bytes"),
        ("transfer=-8", "transfer"),
        ("transfer=0", "transfer"),
        ("api=mpiio layout=shared collective=yes bytes=8*rank+8 transfer=8", ""),
    ],
)
def test_bad_lines_are_refused(keys, message):
    with pytest.raises(Error, match=f"deck:2: .*{message}"):
        expand(f"\n[MOTIF] write {keys}", 2)
