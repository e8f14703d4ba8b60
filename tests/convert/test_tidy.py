"""What tidying does to a run so that it replays anywhere."""

from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from convert.scripted_runs import Script
from motifdeck_deck import Error, ParsedDeck, source_from_events
from motifdeck_extract import convert, tidy


def send(to, tag=0, size=8, **more):
    return {"op": "send", "to": to, "tag": tag, "bytes": size, **more}


def recv(sender, tag=0, size=8, **more):
    return {"op": "recv", "from": sender, "recv_tag": tag, "recv_bytes": size, **more}


def wait(*requests, **more):
    return {"op": "wait", "list": list(requests), **more}


def tidied(*ranks, **options):
    run = tidy(source_from_events(ranks, **options))
    return [list(run.events(rank)) for rank in range(len(ranks))]


def column(events, key):
    return [event.get(key, 0) for event in events]


def test_only_sends_that_needed_buffering_are_detached():
    ranks = [[send(1 - r, site=1), recv(1 - r), send(1, site=2) if r == 0 else recv(0)] for r in range(2)]
    assert [column(events, "detached") for events in tidied(*ranks)] == [[True, 0, 0], [True, 0, 0]]


@pytest.mark.parametrize(("then", "kept"), [(wait(0, polled=True, site=3), False), (recv(1, 1, site=3), True)])
def test_an_iprobe_goes_if_it_only_leads_to_a_test(then, kept):
    probe = {"op": "probe", "from": 1, "recv_tag": 1, "polled": True, "site": 2}
    rest = wait(0, site=4) if kept else recv(1, 1, site=4)
    ranks = tidied([recv(1, request=0, site=1), probe, then, rest], [send(0, site=5), send(0, 1, site=6)])
    assert ("probe" in column(ranks[0], "op")) == kept


def test_tags_go_unless_a_match_needs_them():
    sender = [send(1, tag, size=tag, request=slot) for slot, tag in enumerate((901, 902, 903))] + [wait(0, 1, 2)]
    sent, received = tidied(sender, [recv(0, tag, size=tag) for tag in (901, 903, 902)])
    assert column(sent[:3], "tag") == [0, 0, 1]
    assert list(zip(column(received, "recv_tag"), column(received, "recv_bytes"), strict=True)) == [
        (0, 901),
        (1, 903),
        (0, 902),
    ]


@settings(max_examples=300)
@given(st.randoms(use_true_random=False))
def test_the_shortcut_for_runs_in_lockstep_hides_nothing(random):
    """A run marked as incomplete always gets the dry run."""
    ranks = [[] for _ in range(3)]
    for _ in range(random.randint(1, 3)):
        shift, blocking = random.randrange(3), random.sample(range(4), random.choice([0, 0, 1, 2]))
        for rank, events in enumerate(ranks):
            calls = [recv((rank - shift) % 3, tag) for tag in (1, 2)] + [
                send((rank + shift) % 3, tag) for tag in (1, 2)
            ]
            posted = [call for at, call in enumerate(calls) if at not in blocking]
            events += [call | {"request": slot} for slot, call in enumerate(posted)] + [calls[at] for at in blocking]
            events += [wait(*range(len(posted))), {"op": "barrier"}]
    events = random.choice(ranks)
    at = random.randrange(len(events) - 1)
    fault = random.choice(["none", "swap", "tag", "size", "loss"])
    if fault == "swap" and "wait" not in (events[at]["op"], events[at + 1]["op"]):
        events[at], events[at + 1] = events[at + 1], events[at]
    elif fault in ("tag", "size") and events[at]["op"] == "send":
        events[at] |= {"tag": 3} if fault == "tag" else {"bytes": 4}
    elif fault == "loss" and events[at]["op"] != "wait":
        del events[at]
    if "unmatched_calls" not in tidy(source_from_events(ranks, complete=False)).omitted:
        assert tidied(*ranks) == tidied(*ranks, complete=False)
        return
    # A whole run loses no call: it is refused, or its stray messages get receives.
    with suppress(Error):
        assert all(len(kept) >= len(own) for kept, own in zip(tidied(*ranks), ranks, strict=True))


@settings(max_examples=300)
@given(st.randoms(use_true_random=False))
def test_a_run_is_spared_its_dry_run_only_if_it_needs_no_buffers(random):
    """Messages and collectives in one order, but for two that come late. An incomplete run gets the dry run."""
    run = Script(4)
    for site in range(1, 9):
        src, dst = random.sample(run.ranks, 2)
        mode = random.choice(["standard", "standard", "buffered"])
        if random.random() < 0.2:
            run.everyone(site, "allreduce", bytes=8)
        elif random.random() < 0.3:
            run.wait(src, site, [run.start(src, site, "send", to=dst, bytes=8, mode=mode)])
            run.call(dst, site, "recv", source=src, recv_bytes=8)
        else:
            run.call(src, site, "send", to=dst, bytes=8, mode=mode)
            run.call(dst, site, "recv", source=src, recv_bytes=8)
    for events in random.sample(run.events, 2):
        at = random.randrange(max(len(events) - 1, 1))
        if len(events) > 1 and events[at]["op"] != "send" and events[at]["op"] != "wait":
            events.append(events.pop(at))
    cut_short = source_from_events(run.events, complete=False)
    assume(not tidy(cut_short).omitted)
    assert convert(run.source(), exact=True).text == convert(cut_short, exact=True).text


def test_a_ring_of_blocking_sends_is_detached_although_its_ranks_are_not_in_lockstep():
    ranks = [[send((r + 1) % 3, site=1), recv((r - 1) % 3, site=2)] for r in range(3)]
    ranks[0][:0] = [send(1, site=3), send(2, site=3)]
    ranks[1].insert(0, recv(0, site=4))
    ranks[2].insert(0, recv(0, site=4))
    deck = ParsedDeck(convert(source_from_events(ranks)).text).expand(3)
    assert [column(deck.events(rank), "detached")[-2] for rank in range(3)] == [True] * 3


def test_spinning_is_not_compute_but_work_between_polls_is():
    def receiver(between_polls_ns, **more):
        polls = {"op": "poll", "count": 1000, "gap_ns": 1000 * between_polls_ns, **more}
        return [recv(0, request=0), {"op": "compute", "gap_ns": 7}, polls, wait(0, polled=True)]

    assert column(tidied([send(1)], receiver(40))[1], "gap_ns") == [0, 7]
    assert column(tidied([send(1)], receiver(5000))[1], "gap_ns") == [0, 5_000_007]
    assert column(tidied([send(1)], receiver(40, aside=True))[1], "gap_ns") == [0, 40_007, 0]


def test_polls_that_slow_the_work_stay_in_the_deck():
    def converted(**polls):
        polls = {"op": "poll", "count": 1000, "gap_ns": 20_000, "duration_ns": 30_000, "aside": True} | polls
        deck = convert(source_from_events([[polls, {"op": "barrier"}]]), exact=True).text
        return [(e["op"], e.get("count", 0), e.get("gap_ns", 0)) for e in ParsedDeck(deck).expand(1).events(0)]

    assert converted() == converted(duration_ns=1000) == [("poll", 1024, 20_000), ("barrier", 0, 0)]
    assert converted(gap_ns=900_000, duration_ns=600_000) == [("poll", 1024, 0), ("barrier", 0, 900_000)]
    assert converted(gap_ns=900_000) == [("barrier", 0, 900_000)]
    for harmless in ({"count": 10}, {"aside": False}):
        assert converted(**harmless) == [("barrier", 0, 20_000)]


def test_waits_whose_order_varies_make_one_loop():
    receiver = []
    for order in ([wait(0, site=3), wait(1, site=3)], [wait(1, site=3), wait(0, site=3)], [wait(0, 1, site=3)]):
        receiver += [recv(1, request=0), recv(2, request=1), *order]
    text = convert(source_from_events([receiver, [send(0)] * 3, [send(0)] * 3])).text
    assert text.endswith("[RANKS] 3\n[MOTIF] incast bytes=8 iterations=3\n")


@pytest.mark.parametrize("blocked_ns", [1000, 1], ids=["good clocks", "bad clocks"])
def test_a_thread_that_blocks_does_not_hold_up_another(blocked_ns):
    threaded = [recv(1, duration_ns=blocked_ns), send(1, thread=1, gap_ns=50)]
    events = tidied(threaded, [recv(0), send(0)], threads=2)[0]
    assert [event["op"] for event in events if event["op"] != "wait"] == ["recv", "send"]
    assert "request" in events[0]
    assert events[-1] == wait(0)


def test_a_wait_for_a_copy_does_not_hold_up_another_threads_copy():
    def copy(parent, made, **more):
        return {"op": "comm_dup", "comm": parent, "made": made, **more}

    first = [copy(0, 1), copy(0, 2)]
    # By its rounded clock, rank 0's wait is over just before its other thread calls.
    late = [copy(2, 3, request=0, thread=1, gap_ns=10), wait(0, thread=1, duration_ns=980)]
    late += [copy(1, 4, request=0, gap_ns=1000), wait(0), {"op": "barrier", "comm": 3, "thread": 1, "gap_ns": 50}]
    early = [copy(1, 3, request=0), copy(2, 4, request=1), wait(0, 1), {"op": "barrier", "comm": 4}]
    calls = [event["op"] for event in tidied(first + late, first + early, threads=2)[0] if event["op"] != "compute"]
    assert calls[:4] == ["comm_dup"] * 4


def test_a_communicator_that_was_not_finished_goes_with_all_on_it():
    split = {"op": "comm_split", "made": 1, "list": [0, 1]}
    started = [{"op": "barrier"}, split, {"op": "barrier", "comm": 1}]
    assert tidied(started, started, started[:1], complete=False) == [[{"op": "barrier"}]] * 3


def test_an_open_epoch_is_closed_or_dropped():
    create, fence = {"op": "win_create", "made": 0, "bytes": 8}, {"op": "fence", "handle": 0}
    put = {"op": "put", "handle": 0, "to": 0, "bytes": 8, "offset": 0}
    assert column(tidied([create, fence, put, fence, put], complete=False)[0], "op")[-2:] == ["put", "fence"]
    lock = {"op": "lock", "handle": 0}
    assert column(tidied([create, lock, put], complete=False)[0], "op")[-2:] == ["put", "unlock"]


WHOLE_RUN = """[OP] comm_split new=1 members=0-1|2
[OP] win_create new=0 bytes=64
[LOOP] 3
  [MOTIF] ring bytes=100+i calls=irecv,isend,wait
  [MOTIF] ring bytes=7
  [MOTIF] alltoallv bytes=src+dst+i
  [OP] iallreduce comm=1 bytes=8*i
  [OP] win_post window=0 peers=(rank-1)%3
  [OP] win_start window=0 peers=(rank+1)%3
  [OP] put window=0 to=(rank+1)%3 bytes=8 offset=0
  [OP] win_complete window=0
  [OP] win_wait window=0
  [OP] wait
  [MOTIF] bcast root=i bytes=4
[END]
"""


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(2, 20), st.integers(0, 12), st.integers(15, 45)), min_size=3, max_size=3))
def test_any_windows_on_a_run_give_a_deck_that_runs(windows):
    whole = ParsedDeck(WHOLE_RUN).expand(3)
    ranks = []
    for rank, (pause, length, end) in enumerate(windows):
        events = list(whole.events(rank))[:end]
        ranks.append(events[:pause] + events[pause + length :])
    deck = convert(source_from_events(ranks, complete=False))
    assert ParsedDeck(deck.text).expand(3, check=True).ranks == 3
    assert deck.messages <= 18
