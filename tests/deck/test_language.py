"""What a deck's text means."""

import itertools
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from every_command import through_every_command
from motifdeck_deck import Deck, Job, Kind, ParsedDeck, Row, Scale, Statement, format_ranks, parse_ranks
from support import expand

RING = """[DECK] 1
[JOB_NAME] ring
[PARAMS] n=100 steps=3  # cells, and steps
[LOOP] steps
  [OP] irecv from=(rank-1)%ranks bytes=8*n+t1
  [OP] isend to=(rank+1)%ranks
      bytes=8*n+t1 mode=synchronous
  [OP] wait gap=2us
[END]
[TABLE] t1 0>1: 1 2
  *: 5
"""


def column(events, key):
    return [event.get(key, 0) for event in events]


def times(text, ranks=1, **options):
    return [column(events, "gap_ns") for events in expand(text, ranks, **options)]


def test_a_ring():
    assert expand(RING, 3)[1][:3] == [
        {"op": "recv", "from": 0, "recv_bytes": 801, "request": 0},
        {"op": "send", "to": 2, "bytes": 805, "request": 1, "mode": "synchronous"},
        {"op": "wait", "list": [0, 1], "gap_ns": 2000},
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace("=", " = ").replace("+", " + ").replace("2us", "2 us"),
        str.upper,
        str.lower,
        str.strip,
    ],
)
def test_the_way_a_file_is_saved_makes_no_difference(save):
    assert expand(save(RING), 3) == expand(RING, 3)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1+2*3", 7),
        ("(1+2)*3", 9),
        ("2^3^2", 512),
        ("10-2^2", 6),
        ("-2^2+10", 6),
        ("7//2+7%4", 6),
        ("(-1)%4", 3),
        ("10/4", 3),
        ("1.5ms+2KiB", 1_502_048),
        ("1e3", 1000),
        ("(1<2)+(2<=2)+(3>4)+(4>=5)+(1==1)+(1!=1)", 3),
        ("(1&&0)+(1||0)+!0", 2),
        ("min(3,9,4)+max(1,2)+abs(-2)", 7),
        ("floor(1.7)+ceil(1.2)+sqrt(16)+log2(8)+xor(5,1)", 14),
        ("if(0,1/0,5)+pick(4,10,20,30)", 25),
        ("pick(0,grid(24,3))*100+pick(1,grid(24,3))*10+pick(2,grid(24,3))", 432),
    ],
)
def test_arithmetic(value, expected):
    assert times(f"[OP] compute time={value}") == [[expected]]


def test_blocks():
    text = """[LOOP] 2 index=k
      [LOOP] 4
        [EVERY] 2
          [OP] compute time=10*k+i
        [ELSE]
          [ON] 1
            [OP] compute time=99 if=i==0
          [END]
        [END]
      [END]
    [END]"""
    assert times(text, 2) == [[1, 3, 11, 13], [99, 1, 3, 99, 11, 13]]


def test_a_skipped_call_passes_its_gap_on():
    text = """[OP] irecv from=rank-1 request=7 gap=5
    [OP] send to=if(rank==0,1,none) gap=10
    [OP] wait requests=7 gap=100"""
    assert times(text, 2) == [[15, 100], [5, 110]]


@pytest.mark.parametrize("access", ["put", "iget", "accumulate", "get_accumulate"])
def test_an_access_with_no_target_is_skipped(access):
    text = f"""[OP] win_create new=0 bytes=8
    [OP] fence window=0
    [OP] {access} window=0 to=if(rank==0,1,none) bytes=8
    [OP] wait
    [OP] fence window=0"""
    assert [[event["to"] for event in events if "to" in event] for events in expand(text, 2)] == [[1], []]
    through_every_command(text, 2)


def test_both_ends_draw_the_same_sizes_whatever_their_loops():
    text = """[OP] send to=1 bytes=uniform(1,1e6) iterations=6 on=0
    [LOOP] 2
      [OP] recv from=0 bytes=uniform(1,1e6) iterations=3 on=1
    [END]"""
    sender, receiver = expand(text, 2)
    assert column(sender, "bytes") == column(receiver, "recv_bytes")
    assert len(set(column(sender, "bytes"))) == 6
    assert expand("[SEED] 1\n" + text, 2) != [sender, receiver]


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        ("normal(1000,100)", 1000, 100),
        ("lognormal(1000,500)", 1000, 500),
        ("uniform(0,2000)", 1000, 577),
        ("exponential(1000)", 1000, 1000),
        ("empirical(500,1500)", 1000, 500),
    ],
)
def test_distributions(draw, mean, deviation):
    first, second = times(f"[MOTIF] compute time={draw} iterations=10000", 2)
    assert statistics.mean(first) == pytest.approx(mean, rel=0.03)
    assert statistics.stdev(first) == pytest.approx(deviation, rel=0.05)
    assert first != second
    first, second = times(f"[MOTIF] compute time=shared({draw}) iterations=20", 2)
    assert first == second


def test_imbalance():
    assert times("[MOTIF] compute time=1000 imbalance=0.1", 3) == [[900], [1000], [1100]]


@pytest.mark.parametrize("ranks", [1, 2, 7, 20])
def test_permutations(ranks):
    forward = [time for (time,) in times("[OP] compute time=permute(rank,ranks,5)", ranks)]
    back = [time for (time,) in times("[OP] compute time=unpermute(rank,ranks,5)", ranks)]
    assert [back[place] for place in forward] == list(range(ranks))


def test_vector_collectives_along_a_grid():
    events = expand("[MOTIF] alltoallv bytes=10*src+dst grid=2,3 along=1\n[MOTIF] gatherv bytes=src root=3", 6)[3]
    assert events == [
        {"op": "comm_split", "made": 1, "list": [1, 3, 5], "setup": True},
        {"op": "alltoallv", "comm": 1, "list": [31, 33, 35], "recv_list": [13, 33, 53]},
        {"op": "gatherv", "root": 3, "bytes": 3, "recv_list": [0, 1, 2, 3, 4, 5]},
    ]


def test_all_ranks_make_a_grid_communicator_that_only_some_use():
    assert [column(events, "op") for events in expand("[MOTIF] barrier grid=2,2 along=0 on=0-1", 4)] == [
        ["comm_split", "barrier"],
        ["comm_split", "barrier"],
        ["comm_split"],
        ["comm_split"],
    ]


def test_parameters_can_be_set():
    text = "[PARAMS] n=2 a,b=n,2*n\n[JOB_NAME] j\n[OP] compute time=10*a+b"
    assert times(text) == [[24]]
    assert times(text, params={"n": 3}) == [[36]]
    assert times(text, params={"J.B": "n+5"}) == [[27]]


def test_scales():
    text = """[MOTIF] bcast bytes=100 gap=100
    [PHASE] solve
      [LOOP] 2
        [MOTIF] bcast bytes=100 gap=100 iterations=2
      [END]
    [END]"""
    (events,) = expand(text, 1, scales=[Scale("solve", compute=0.1, iterations=2), Scale(bytes=3)])
    assert column(events, "gap_ns") == [100] + [10] * 8
    assert column(events, "bytes") == [300] * 9


def test_a_huge_deck_starts_without_running_through():
    deck = ParsedDeck("[PARAMS] px,py=grid(ranks,2)\n[MOTIF] allreduce grid=px,py along=0 iterations=1e15")
    split, first = itertools.islice(deck.expand(1_000_000).events(123_456), 2)
    assert split["list"] == list(range(123_000, 124_000))
    assert first["op"] == "allreduce"


@pytest.mark.parametrize("before", ["", "[OP] irecv from=0 tag=1 request=9"])
def test_a_steady_loop_gives_the_same_events_as_its_body_written_out(before):
    body = "[OP] irecv from=0 request=1\n[OP] send to=0 gap=3\n[OP] wait requests=1\n[OP] send to=none gap=5\n"
    start, end = f"{before}\n[OP] send to=none gap=100\n", "[OP] send to=0 tag=1\n[OP] wait"
    loops = f"[LOOP] 17\n[LOOP] 20\n{body}[END]\n[MOTIF] barrier\n[END]\n"
    written_out = (body * 20 + "[MOTIF] barrier\n") * 17
    assert expand(start + loops + end, 1, check=False) == expand(start + written_out + end, 1, check=False)


def test_idle_iterations_cost_nothing():
    text = "[LOOP] 1e15\n[EVERY] 4e14\n[OP] compute time=i\n[END]\n[EVERY] 6e14 at=1\n[OP] compute time=i\n[END]\n[END]"
    assert times(text) == [[1, 4 * 10**14 - 1, 6 * 10**14 + 1, 8 * 10**14 - 1]]


@given(st.lists(st.integers(0, 40), unique=True, min_size=1))
def test_rank_sets_keep_their_order(ranks):
    assert parse_ranks(format_ranks(ranks)) == ranks


@settings(max_examples=30)
@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=80), st.integers(0, 30))
def test_printed_decks_fit_the_margin_and_read_back(values, depth):
    items = [str(value) for value in values]
    body = [Statement(Kind.OP, "compute", {"time": f"pick(0,{','.join(items)})+0*({'+'.join(items)})", "gap": "t"})]
    for _ in range(depth):
        body = [Statement(Kind.LOOP, "1", body=body)]
    pairs = [(rank, rank + 1) for rank in range(len(values))]
    table = [Row([(value, 2) for value in values]), Row([(1, 1)], pairs=pairs)]
    text = Deck([Job("j", body, tables={"t": table})]).text()
    assert max(map(len, text.splitlines())) <= 120
    assert times(text) == [[2 * values[0]]]
    assert ParsedDeck(text).model().text() == text
