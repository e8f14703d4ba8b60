"""The shared pass: its messages are the ones worked out by hand, they match, and they cannot deadlock."""

from collections import Counter, defaultdict, deque

import pytest

from export.export_support import AWKWARD, messages
from motifdeck_deck import ParsedDeck
from motifdeck_native import exporters

EAGER = 1000


def lowered(text, ranks, **rules):
    words = " ".join(f"{key} {value}" for key, value in ({"eager_bytes": EAGER} | rules).items())
    return exporters.lower(ParsedDeck(text).expand(ranks), words, None)


def events_of(source):
    return [list(source.events(rank)) for rank in range(source.ranks)]


def play(source):
    """Run with MPI's matching, where a send of EAGER bytes or more waits for its receive. Returns the bytes moved."""
    unmatched = defaultdict(deque)
    moved = Counter()

    def rank_steps(rank, events):
        requests = {}
        for e in events:
            waits = [requests.pop(slot) for slot in e.get("list", [])]
            if e["op"] in ("send", "recv"):
                sends = e["op"] == "send"
                key = (rank, e["to"], e.get("tag", 0)) if sends else (e["from"], rank, e.get("recv_tag", 0))
                size = e.get("bytes" if sends else "recv_bytes", 0)
                own = {"size": size, "done": sends and size < EAGER}
                if others := unmatched[key, not sends]:
                    other = others.popleft()
                    assert other["size"] == size
                    other["done"] = own["done"] = True
                    moved[key[:2]] += size
                else:
                    unmatched[key, sends].append(own)
                if "request" in e:
                    assert requests.setdefault(e["request"], own) is own
                else:
                    waits = [own]
            else:
                assert e["op"] in ("wait", "compute")
            while not all(each["done"] for each in waits):
                yield False
            yield True
        assert not requests

    running = [rank_steps(*each) for each in enumerate(events_of(source))]
    while running:
        steps = [next(rank, None) for rank in running]
        assert set(steps) != {False}, "deadlock"
        running = [rank for rank, step in zip(running, steps, strict=True) if step is not None]
    assert not any(unmatched.values())
    return moved


def allreduce_bytes(n, size):
    core = 1 << n.bit_length() - 1
    return 2 * (n - core) * size + (core * (core.bit_length() - 1) * size if size < 16384 else 2 * (core - 1) * size)


TOTALS = {
    "barrier": lambda n: 0,
    "bcast bytes=2000 root=ranks-1": lambda n: 2000 * (n - 1),
    "bcast bytes=1000003 root=ranks//2": lambda n: 1000003 * (n - 1),
    "reduce bytes=2000 root=ranks//2": lambda n: 2000 * (n - 1),
    "allreduce bytes=2000": lambda n: allreduce_bytes(n, 2000),
    "allreduce bytes=65536": lambda n: allreduce_bytes(n, 65536),
    "scan bytes=2000": lambda n: 2000 * sum(n - 2**k for k in range(5) if 2**k < n),
    "gather bytes=2000 root=ranks-1": lambda n: 2000 * (n - 1),
    "scatter bytes=2000": lambda n: 2000 * (n - 1),
    "gatherv bytes=1000*src": lambda n: 1000 * sum(range(n)),
    "scatterv bytes=1000*dst": lambda n: 1000 * sum(range(n)),
    "allgather bytes=600": lambda n: 600 * n * (n - 1),
    "allgather bytes=2000": lambda n: 2000 * n * (n - 1),
    "allgatherv bytes=1000*src": lambda n: 1000 * sum(range(n)) * (n - 1),
    "alltoall bytes=2000": lambda n: 2000 * n * (n - 1),
    "alltoall bytes=40000": lambda n: 40000 * n * (n - 1),
    # From 8 ranks, a block takes a hop for each bit of its distance.
    "alltoall bytes=8": lambda n: 8 * n * (n - 1 if n < 8 else sum(distance.bit_count() for distance in range(n))),
    "alltoallv bytes=1000*src*dst": lambda n: 1000 * sum(a * b for a in range(n) for b in range(n) if a != b),
    "reduce_scatter_block bytes=2000": lambda n: 2000 * n * (n - 1),
    "reduce_scatter bytes=1000*src": lambda n: 1000 * sum(range(n)) * (n - 1),
}


@pytest.mark.parametrize("line", TOTALS)
def test_a_collective_moves_the_bytes_of_its_algorithm(line):
    for ranks in (1, 2, 3, 5, 8, 12):
        for text in (f"[OP] {line}", f"[OP] i{line}\n[OP] wait"):
            assert play(lowered(text, ranks)).total() == TOTALS[line](ranks), (ranks, text)


def test_collectives_between_two_groups():
    groups = "[OP] comm_split new=1 members=0-1|2-4\n[OP] comm_inter comm=1 new=2 members=0-1|2-4 remote=2-4|0-1\n"
    across = {(a, b): 2000 for a in range(5) for b in range(5) if (a < 2) != (b < 2)}
    assert play(lowered(groups + "[OP] alltoall bytes=2000 comm=2", 5)) == across
    assert play(lowered(groups + "[OP] bcast bytes=7 root=if(rank==0,none,1) comm=2", 5)) == {
        (1, 2): 7,
        (1, 3): 7,
        (1, 4): 7,
    }
    assert play(lowered(groups + "[OP] gather bytes=7 root=if(rank==2||rank==4,none,3) comm=2", 5)) == {
        (0, 3): 7,
        (1, 3): 7,
    }


def test_communicators_keep_their_messages_apart():
    source = lowered(
        """[OP] comm_dup new=1
           [OP] isend to=1-rank bytes=2000 comm=1
           [OP] isend to=1-rank bytes=3000
           [OP] recv from=1-rank bytes=3000
           [OP] recv from=1-rank bytes=2000 comm=1""",
        2,
    )
    assert play(source) == {(0, 1): 5000, (1, 0): 5000}


def test_a_target_keeps_the_collectives_and_communicators_that_it_has():
    text = "[OP] comm_split new=1 members=0,2|1,3\n[OP] allreduce bytes=8 comm=1\n[OP] barrier"

    def ops(**rules):
        return [event["op"] for event in lowered(text, 4, **rules).events(0)]

    assert ops(collectives=1) == ["comm_split", "allreduce", "barrier"]
    assert ops() == ["recv", "send", "wait"] * 3


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("fence", "fence"),
        ("lock", "unlock"),
        ("win_post window=0 peers=(rank-1)%3,(rank+1)%3\n[OP] win_start peers=(rank+1)%3,(rank-1)%3", "win_complete"),
    ],
)
def test_one_sided_calls_become_messages(before, after):
    wait = "[OP] win_wait window=0" if after == "win_complete" else ""
    source = lowered(
        f"""[OP] win_create new=0 bytes=1MB
            [LOOP] 300
              [OP] {before} window=0
              [OP] put window=0 to=(rank+1)%3 bytes=2000
              [OP] get window=0 to=(rank+1)%3 bytes=3000
              [OP] {after} window=0
              {wait}
            [END]
            [OP] win_free window=0""",
        3,
    )
    ring = [(rank, (rank + 1) % 3) for rank in range(3)]
    assert play(source) == dict.fromkeys(ring, 600000) | {pair[::-1]: 900_000 for pair in ring}
    assert source.omitted == {"one_sided_calls": 1800, "one_sided_bytes": 4_500_000}


def test_a_long_message_goes_in_pieces():
    source = lowered("[OP] sendrecv to=1-rank from=1-rank bytes=5000", 2, max_message_bytes=2048)
    assert messages(source) == {(0, 1, 2048): 2, (0, 1, 904): 1, (1, 0, 2048): 2, (1, 0, 904): 1}
    assert play(source).total() == 10000


def test_no_compute_is_lost_and_losses_count_once():
    source = lowered(AWKWARD.read_text(), 6)
    for _ in range(2):
        assert {sum(e.get("gap_ns", 0) for e in events) for events in events_of(source)} == {3_220_000}
    assert (source.omitted["io_calls"], source.omitted["io_bytes_written"]) == (18, 6 * 2**20)


def test_ranks_that_are_lowered_apart_agree_on_tags():
    """As the processes of a parallel simulator are."""
    text = "[OP] comm_split new=1 members=0,2|1,3\n[OP] allreduce bytes=8 comm=1\n[OP] bcast bytes=8"
    assert [list(lowered(text, 4).events(rank)) for rank in range(4)] == events_of(lowered(text, 4))


def test_the_platforms_costs_become_compute():
    text = """[OP] irecv from=1-rank bytes=500 gap=1000
              [OP] send to=1-rank bytes=500
              [OP] wait
              [OP] allreduce bytes=8"""
    costs = {"send_cost": "2 0 100 1000 300", "recv_cost": "1 0 30", "reduce_cost": "2 0 0 1 1000"}
    events = list(lowered(text, 2, **costs, node_cost="1 0 7", untimed_node_ranks=2).events(0))
    assert [(event["op"], event.get("gap_ns", 0)) for event in events] == [
        *[("recv", 1000), ("send", 200), ("wait", 0)],
        *[("recv", 37 + 8000), ("send", 102), ("wait", 0), ("wait", 37)],
    ]


def test_io_becomes_messages_to_storage_servers():
    text = """[OP] open file=rank new=0 create=yes access=readwrite
              [OP] write handle=0 bytes=30000 on=1
              [OP] write handle=0 bytes=100 iterations=250
              [OP] read handle=0 bytes=700 offset=0
              [OP] close handle=0"""
    source = lowered(text, 2, storage_servers=2, stripe_bytes=10000, ends_with_barrier=1)
    moved = play(source)
    assert [sum(moved[rank, server] for server in (2, 3)) for rank in (0, 1)] == [25000, 55000]
    assert (moved[2, 0] + moved[3, 0], moved[2, 1] + moved[3, 1]) == (700, 700)
    assert sorted(size for (rank, _, size) in messages(source).elements() if rank == 0 and size) == [5000, 10000, 10000]
    assert messages(source)[1, 2, 15000] == messages(source)[1, 3, 15000] == 1
    assert "io_calls" not in source.omitted


def test_receives_can_follow_the_order_of_their_sends():
    def tags(source):
        sent, received = defaultdict(list), defaultdict(list)
        for rank, events in enumerate(events_of(source)):
            for e in events:
                if e["op"] == "send":
                    sent[rank, e["to"]].append(e.get("tag", 0))
                elif e["op"] == "recv":
                    received[e["from"], rank].append(e.get("recv_tag", 0))
        return sent, received

    source = lowered(AWKWARD.read_text(), 6)
    ordered = exporters.with_receives_in_send_order(source, None)
    sent, received = tags(source)
    assert sent != received
    assert tags(ordered) == (sent, sent)
    assert play(ordered) == play(source)
