"""Each motif's traffic, worked out by hand for 1, 5 and 6 ranks."""

from collections import Counter

import pytest

from support import counted, expand, replay


def sends(pairs, size, messages=1):
    """`0>1` is one way and `0-1` both; each way has `messages` that total `size` bytes."""
    ways = []
    for pair in pairs.split():
        a, b = map(int, pair.replace("-", ">").split(">"))
        ways += [(a, b), (b, a)] if "-" in pair else [(a, b)]
    return [(way, messages, size) for way in ways]


def totals(parts):
    messages, sizes = Counter(), Counter()
    for pair, count, size in parts:
        messages[pair] += count
        sizes[pair] += size
    return {pair: (messages[pair], sizes[pair]) for pair in messages}


def expanded(line, ranks):
    events = expand(f"[MOTIF] {line}", ranks)
    return [((r, e["to"]), 1, e.get("bytes", 0)) for r in range(ranks) for e in events[r] if "to" in e]


# Five ranks form a line. Six form 3x2(x1): 0 1 2 below 3 4 5.
LINE = "0-1 1-2 2-3 3-4"
ROWS, COLUMNS, DIAGONALS = "0-1 1-2 3-4 4-5", "0-3 1-4 2-5", "0-4 1-3 1-5 2-4"
SELVES = [f"{rank}>{rank}" for rank in range(6)]
ALL_5 = f"{LINE} 0-2 0-3 0-4 1-3 1-4 2-4"
ALL_6 = f"{ALL_5} 0-5 1-5 2-5 3-5 4-5"

# A line, and its messages on 1, 5 and 6 ranks.
CASES = {
    # The rows hold 13 and 12 of the 25 cells.
    "halo2d -x 30 -y 25 -i 2": (
        [],
        sends(LINE, 400, 2),
        sends("0-1 1-2", 208, 2) + sends("3-4 4-5", 192, 2) + sends(COLUMNS, 160, 2),
    ),
    "halo2d cells=30 periodic=yes self=yes depth=2 fields=3 by_axis=yes calls=sendrecv": (
        sends("0>0", 4 * 1440, 4),
        sends(f"{LINE} 4-0", 1440) + sends(" ".join(SELVES[:5]), 2 * 288, 2),
        sends(f"{ROWS} 0-2 3-5", 720) + sends(COLUMNS, 2 * 480, 2),
    ),
    "halo3d bytes=100,200,300 fastest=last calls=evenodd": (
        [],
        sends(LINE, 100),
        sends("0-2 2-4 1-3 3-5", 100) + sends("0-1 2-3 4-5", 200),
    ),
    # The periodic z axis has one rank, so each neighbour comes three times.
    "halo3d neighbors=26 periodic=no,no,yes x=30 y=20 z=7": (
        [],
        sends(LINE, 8 * (140 + 2 * 20), 3),
        sends(f"{ROWS} {COLUMNS}", 8 * (70 + 2 * 10), 3) + sends(DIAGONALS, 8 * (7 + 2), 3),
    ),
    "halo2d periodic=yes twins=once by_axis=yes calls=counts,irecv+send+wait bytes=50,60 back_bytes=70,80": (
        [],
        sends("0>1 1>2 2>3 3>4 4>0", 54, 2) + sends("1>0 2>1 3>2 4>3 0>4", 74, 2),
        sends("0>1 1>2 2>0 3>4 4>5 5>3", 54, 2) + sends("1>0 2>1 0>2 4>3 5>4 3>5", 74, 2) + sends(COLUMNS, 84, 2),
    ),
    "stencil grid=grid(ranks,4) neighbors=+x,+y,+z,+t bytes=11,12,13,14": (
        [],
        sends("0>1 1>2 2>3 3>4", 11),
        sends("0>1 1>2 3>4 4>5", 11) + sends("0>3 1>4 2>5", 12),
    ),
    "unstructured neighbors=3 shuffle=no bytes=21": (
        [],
        sends(f"{LINE} 4-0", 21),
        sends(f"{LINE} 4-5 5-0 {COLUMNS}", 21),
    ),
    # Two quadrants each way, in blocks of 4, 4 and 2 rows.
    "sweep2d x=60 y=10 k_block=4": ([], sends(LINE, 2 * 80, 6), sends(f"{LINE} 4-5", 2 * 80, 6)),
    # Four octants each way, of 2 x 2 blocks; a face has 6 planes of 3 angles.
    "sweep3d x=30 y=8 z=6 k_block=3 angles=3 angle_block=2 time=1us": (
        [],
        sends(LINE, 4 * 8 * 8 * 18, 16),
        sends(ROWS, 4 * 8 * 4 * 18, 16) + sends(COLUMNS, 4 * 8 * 10 * 18, 16),
    ),
    "sweep3d directions=-x+y blocks=3 bytes=5,6 calls=irecv,wait,isend,wait": (
        [],
        sends("1>0 2>1 3>2 4>3", 15, 3),
        sends("1>0 2>1 4>3 5>4", 15, 3) + sends("0>3 1>4 2>5", 18, 3),
    ),
    "transpose calls=sendrecv pairing=xor bytes=31": ([], sends(ALL_5, 31), sends(ALL_6, 31)),
    "transpose grid=grid(ranks,2) along=1 calls=irecv,isend,wait self=yes bytes=32": (
        sends("0>0", 32),
        sends(" ".join(SELVES[:5]), 32),
        sends(" ".join([COLUMNS, *SELVES]), 32),
    ),
    "fft3d x=30 y=60 z=2 calls=sendrecv direction=both": (
        [],
        sends(ALL_5, 2 * 16 * 6 * 12 * 2, 2),
        sends(f"{ROWS} 0-2 3-5", 2 * 16 * 10 * 20, 2) + sends(COLUMNS, 2 * 16 * 10 * 30, 2),
    ),
    "ring shift=2 bytes=41": ([], sends("0>2 1>3 2>4 3>0 4>1", 41), sends("0>2 1>3 2>4 3>5 4>0 5>1", 41)),
    "ring token=yes calls=recv+send bytes=42": (
        [],
        sends("0>1 1>2 2>3 3>4 4>0", 42),
        sends("0>1 1>2 2>3 3>4 4>5 5>0", 42),
    ),
    "small_messages partners=5 messages=3": ([], sends(ALL_5, 24, 3), sends(ALL_6, 24, 3)),
    "incast bytes=51": ([], sends("1>0 2>0 3>0 4>0", 51), sends("1>0 2>0 3>0 4>0 5>0", 51)),
    "incast group=3 handshake=yes receive=irecv mode=ready bytes=4,52": (
        [],
        sends("1>0 2>0 4>3", 56, 2) + sends("0>1 0>2 3>4", 0),
        sends("1>0 2>0 4>3 5>3", 56, 2) + sends("0>1 0>2 3>4 3>5", 0),
    ),
    "pingpong": ([], sends("0-1", 2**23 - 1, 24), sends("0-1", 2**23 - 1, 24)),
    "pingpong bytes=61 repeats=2 pairs=all": ([], sends("0-2 1-3", 122, 2), sends(COLUMNS, 122, 2)),
    "bandwidth bytes=5000 window=7": ([], *[sends("0>1", 35000, 7) + sends("1>0", 0)] * 2),
}
# Partners are drawn, so the hand gives only how many each rank has on 1, 5 and 6 ranks.
DRAWN = {"permutation bytes=71": (0, 1, 1), "unstructured neighbors=3 bytes=71": (0, 2, 3)}
COUNTS = list(enumerate([1, 5, 6]))


@pytest.mark.parametrize(("index", "ranks"), COUNTS)
@pytest.mark.parametrize("line", CASES)
def test_expansion(line, index, ranks):
    assert totals(expanded(line, ranks)) == totals(CASES[line][index])


@pytest.mark.parametrize(("index", "ranks"), COUNTS)
@pytest.mark.parametrize("line", DRAWN)
def test_drawn_partners(line, index, ranks):
    pairs = totals(expanded(line, ranks))
    assert all(a != b and traffic == (1, 71) for (a, b), traffic in pairs.items())
    for ends in ([a for a, _ in pairs], [b for _, b in pairs]):
        assert sorted(ends) == sorted(list(range(ranks)) * DRAWN[line][index])


@pytest.mark.parametrize(("index", "ranks"), COUNTS)
def test_open_mpi_counts_the_same(index, ranks, tmp_path):
    deck = tmp_path / "all.deck"
    deck.write_text("".join(f"[MOTIF] {line}\n" for line in [*CASES, *DRAWN]))
    replay(deck, ranks, count=tmp_path / "count")
    by_hand = [part for traffic in CASES.values() for part in traffic[index]]
    drawn = [part for line in DRAWN for part in expanded(line, ranks)]
    assert counted(tmp_path / "count") == totals(by_hand + drawn)
