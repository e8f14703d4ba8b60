"""Who sends to whom in the motifs that lie on no grid of neighbours."""

import pytest

from motifdeck_deck import ParsedDeck
from support import expand


def receivers(line, ranks):
    ParsedDeck(f"[MOTIF] {line}").expand(ranks, check=True)
    return [[event["to"] for event in own if "to" in event] for own in expand(f"[MOTIF] {line}", ranks)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("butterfly", [[1, 2], [0, 3], [3, 0], [2, 1]]),
        ("butterfly first=far", [[2, 1], [3, 0], [0, 3], [1, 2]]),
        ("butterfly width=2 stride=2", [[2], [3], [0], [1]]),
        ("mirror", [[], [2], [1], []]),
        ("tree", [[], [0], [0], [2], [0]]),
        ("tree shape=binary direction=down", [[1, 2], [3, 4], [], [], []]),
        ("tree shape=flat", [[], [0], [0]]),
        ("exchange to=t\n[TABLE] t 0: 1 2 1-2: 0", [[1, 2], [0], [0], []]),
    ],
)
def test_receivers(line, expected):
    assert receivers(line, len(expected)) == expected


def test_random_neighbours_are_mutual_near_and_as_many_as_asked():
    peers = receivers("unstructured neighbors=3.5 reach=10", 100)
    assert sum(map(len, peers)) == 350
    assert all(rank in peers[peer] for rank, own in enumerate(peers) for peer in own)
    assert all(min((rank - peer) % 100, (peer - rank) % 100) <= 10 for rank, own in enumerate(peers) for peer in own)


@pytest.mark.parametrize("keys", ["together=yes", "late=next", "late=end"])
def test_sweeps_that_overlap_send_what_plain_ones_do(keys):
    line = "sweep3d grid=3,2 directions=+x+y,-x-y blocks=3"
    assert list(map(sorted, receivers(f"{line} {keys}", 6))) == list(map(sorted, receivers(line, 6)))
