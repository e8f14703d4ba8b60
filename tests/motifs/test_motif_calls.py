"""The order of a motif's calls, its compute, its cost at scale, and the lines that it refuses."""

from itertools import islice

import pytest

from motifdeck_deck import Error, ParsedDeck
from support import expand


def calls(line, ranks, rank):
    words = []
    for event in expand(f"[MOTIF] {line}", ranks)[rank]:
        word = ("i" if "request" in event else "") + event["op"]
        word += "".join(f"{sign}{event[key]}" for key, sign in (("to", ">"), ("from", "<")) if key in event)
        word += f"*{len(event['list'])}" if event["op"] == "wait" else ""
        words.append((f"{event['gap_ns']}ns " if "gap_ns" in event else "") + word)
    return " ".join(words)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("halo2d overlap=9", "irecv<5 irecv<3 irecv<7 irecv<1 isend>3 isend>5 isend>1 isend>7 9ns wait*8"),
        (
            "halo2d by_axis=yes order=yx first=plus receive=same calls=irecv,send,wait",
            "irecv<7 irecv<1 send>7 send>1 wait*2 irecv<5 irecv<3 send>5 send>3 wait*2",
        ),
        (
            "halo2d neighbors=+x+y,-y calls=counts+isend+recv+wait",
            "sendrecv>8<0 isend>8 recv<0 wait*1 sendrecv>1<7 isend>1 recv<7 wait*1",
        ),
        ("stencil calls=irecv+isend,wait_recv,wait_sends", "irecv<5 isend>3 irecv<3 isend>5 wait*1 wait*1 wait*2"),
        ("stencil grid=3 members=8,4,0 calls=evenodd", "recv<0 send>8 recv<8 send>0"),
        (
            "sweep3d octants=1 blocks=2 time=9",
            "recv<3 recv<1 9ns compute send>5 send>7 recv<3 recv<1 9ns compute send>5 send>7",
        ),
        ("transpose grid=3,3 along=0 calls=sendrecv", "sendrecv>5<3 sendrecv>3<5"),
        (
            "transpose grid=3,3 along=1 calls=irecv,send,wait recv_pairing=ascending",
            "irecv<1 irecv<7 send>7 send>1 wait*2",
        ),
        ("incast group=3 root=1 receive=irecv handshake=yes", "irecv<3 send>3 wait*1 irecv<5 send>5 wait*1"),
        ("unstructured links=4:0,1:2,7:4", "irecv<0 irecv<7 isend>0 isend>7 wait*4"),
    ],
)
def test_calls_of_the_middle_rank(line, expected):
    assert calls(line, 9, 4) == expected


def test_a_tournament_has_the_order_of_fftws_transposes():
    """As recorded from FFTW 3.3 on eight ranks."""
    for rank, peers in ((2, (5, 0, 7, 4, 6, 1, 3)), (7, range(7))):
        expected = " ".join(f"sendrecv>{peer}<{peer}" for peer in peers)
        assert calls("transpose calls=sendrecv pairing=tournament", 8, rank) == expected


def test_tags_tell_the_two_sides_of_a_short_axis_apart():
    line = "[MOTIF] stencil periodic=yes receive=same bytes=10 back_bytes=20"
    for events in expand(line, 2):
        assert [(e.get("recv_tag", 0), e["recv_bytes"]) for e in events if "from" in e] == [(1, 10), (0, 20)]
        assert [(e.get("tag", 0), e["bytes"]) for e in events if "to" in e] == [(0, 20), (1, 10)]


def test_fft3d_shares_out_uneven_pencils():
    # On 3x2, rank 5 holds 2 of 7 along x, 2 of 8 along y (then 4 of 8), and 2 of 5 along z.
    first, second = (e for e in expand("[MOTIF] fft3d x=7 y=8 z=5 cell_bytes=1", 6)[5] if e["op"] == "alltoallv")
    assert (first["list"], first["recv_list"]) == ([12, 8, 8], [12, 12, 8])
    assert (second["list"], second["recv_list"]) == ([16, 16], [24, 16])


@pytest.mark.parametrize(
    "line",
    [
        "halo3d neighbors=26",
        "sweep3d blocks=1e9",
        "transpose calls=sendrecv",
        "fft3d calls=sendrecv",
        "ring",
        "permutation",
        "unstructured",
        "small_messages",
        "incast receive=recv",
        "pingpong",
        "bandwidth",
    ],
)
def test_a_million_ranks_start_at_once(line):
    events = ParsedDeck(f"[MOTIF] {line}").expand(10**6, check=False).events(0)
    assert any("to" in event or "from" in event for event in islice(events, 3))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("halo2d grid=4,2", "a grid of 4x2 does not fit 6 ranks"),
        ("halo2d grid=-3,-2", "does not fit"),
        ("halo3d grid=3,2", "needs a grid of 3 axes"),
        ("halo2d -x 2 -y 100", "2 cells along x do not fit"),
        ("halo2d -x 100", "cells along y are missing"),
        ("halo2d cells=100 bytes=8", "either bytes or cells"),
        ("halo2d neighbors=8 bytes=8,8", "needs item 3"),
        ("halo2d neighbors=26", "faces, edges, all, 4, 8"),
        ("halo2d neighbors=-x,+z", "is no direction"),
        ("halo2d neighbors=-x,-x,+x receive=same", "twice"),
        ("halo2d calls=irecv+isend:0-1,wait", "names 2 partners"),
        ("halo2d calls=irecv,isend:0-2,isend:2-3,wait", "once for each partner"),
        ("halo2d calls=irecv,isend,wait_recvs,wait_sends:1-3", "leaves requests open"),
        ("halo2d calls=irecv,isend:0-4:2,wait", "one partner or a range"),
        ("halo2d calls=irecv,isend:0-99999,wait", "one partner or a range"),
        ("halo2d neighbors=-x receive=same", r"needs \+x"),
        ("halo2d receive=-x,+x,-y", r"also list \+y"),
        ("halo2d order=xx", "each axis once"),
        ("halo2d calls=irecv,isend", "leaves requests open"),
        ("halo2d calls=irecv,wait", "send once and receive once"),
        ("halo2d calls=irecv,isnd,wait", "'isnd' cannot stand in calls"),
        ("stencil grid=2 members=5-6", "members has rank 6"),
        ("sweep3d calls=irecv,isend,wait", "completes its receives"),
        ("sweep3d octants=9", "at most 8"),
        ("sweep3d cells=12 k_block=0", "at least 1"),
        ("transpose grid=3,2 along=2", "axes of the grid"),
        ("unstructured links=0:6", "two ranks below 6"),
        ("incast root=6", "at most 5"),
        ("pingpong peer=0", "at least 1"),
    ],
)
def test_refused_with_file_and_line(line, message):
    with pytest.raises(Error, match=rf"^deck:2: .*{message}"):
        expand(f"[JOB_NAME] job\n[MOTIF] {line}", 6)


@pytest.mark.parametrize("ranks", [2, 5])
def test_receives_posted_out_of_turn_still_get_their_own_messages(ranks):
    line = "[MOTIF] stencil periodic=yes neighbors=-x,+x calls=irecv:1,irecv:0,isend,wait bytes=10 back_bytes=20"
    events = list(ParsedDeck(line).expand(ranks, check=True).events(0))
    assert [event["recv_bytes"] for event in events if event["op"] == "recv"] == [10, 20]
