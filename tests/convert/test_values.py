"""Sizes, times and other numbers."""

import re
from random import Random
from statistics import fmean

import pytest

from convert.scripted_runs import Script, checked_deck, lines, motifs, retimed
from motifdeck_deck import ParsedDeck, source_from_events
from motifdeck_extract import convert, critical_path
from support import expand


def shifts(sizes, **fields):
    script = Script(3)
    for size in sizes:
        script.shift(1, 1, lambda rank, size=size: size * (1 + rank % 2))
    for event in (event for events in script.events for event in events if event["op"] in ("send", "recv")):
        event.update(fields)
    return script.source()


def sent_sizes(text):
    return [event.get("bytes", 0) for events in expand(text, 3) for event in events if event["op"] == "send"]


def test_a_send_and_its_receive_name_one_table():
    text = checked_deck(shifts([n * n for n in range(40)]), exact=True)
    assert text.count("[TABLE]") == 1
    assert all("bytes=bytes1" in line for line in lines(text) if "isend" in line or "irecv" in line)


def test_random_sizes_take_a_few_runs_however_many_they_are():
    random = Random(1)
    text = checked_deck(shifts([random.choice([0, 3, random.randint(1, 10**5)]) for _ in range(3000)]))
    assert len(text.splitlines()) <= 20


def test_summarised_sizes_stay_whole_blocks():
    random = Random(2)
    text = checked_deck(shifts([24 * random.randint(1, 400) for _ in range(200)], layout="strided", block=24))
    assert all(size % 24 == 0 for size in sent_sizes(text))


@pytest.mark.parametrize("exact", [True, False])
def test_sizes_match_when_the_two_ends_take_them_in_different_orders(exact):
    script, random = Script(2), Random(3)
    for _ in range(30):
        sizes = [random.randint(1, 5000) for _ in range(4)]
        sends = [script.start(0, 1, "send", to=1, tag=tag, bytes=size) for tag, size in enumerate(sizes)]
        script.everyone(2, "barrier")
        script.wait(0, 3, sends)
        for tag in reversed(range(4)):
            script.call(1, 4, "recv", source=0, recv_tag=tag, recv_bytes=sizes[tag])
    checked_deck(script.source(), exact)


def test_offsets_that_advance_evenly_are_an_expression():
    script = Script(5)
    script.everyone(1, "open", file=0, made=0, access="write", create=True)
    for step in range(7):
        for block in range(12):
            for rank in script.ranks:
                script.call(rank, 3, "write", handle=0, bytes=100, offset=64 + 10**6 * step + 100 * (5 * block + rank))
        script.everyone(2, "barrier")
    script.everyone(4, "close", handle=0)
    text = checked_deck(script.source())
    assert "[TABLE]" not in text
    assert "offset=100*rank+64+1000000*k1+500*i " in text


def test_rows_and_columns_are_lines_of_a_grid():
    script = Script(12)
    for rank in script.ranks:
        script.call(rank, 1, "comm_split", made=1, list=[rank // 4 * 4 + x for x in range(4)])
        script.call(rank, 2, "comm_split", made=2, list=[rank % 4 + 4 * y for y in range(3)])
        script.call(rank, 3, "bcast", comm=1, root=rank // 4 * 4, bytes=32)
    rows, columns, bcast = lines(checked_deck(script.source()))
    assert "grid=4,3 along=0" in rows
    assert "grid=4,3 along=1" in columns
    assert bcast == "[MOTIF] bcast comm=1 bytes=32"


def timed(ranks, gap, steps=600):
    script = Script(ranks)
    for step in range(steps):
        script.gap = lambda rank, site, step=step: int(gap(rank, step))
        script.everyone(1, "allreduce", bytes=8)
    return script.source()


def waiting(source):
    """The mean time that a rank waits for the slowest, as a share of its compute."""
    steps = list(zip(*([event["gap_ns"] for event in source.events(r)] for r in range(source.ranks)), strict=True))
    return fmean(map(max, steps)) / fmean(map(fmean, steps)) - 1


@pytest.mark.parametrize(("own", "shared"), [(0.2, 0), (0, 0.3), (0.1, 0.3)])
def test_times_keep_the_variation_that_makes_ranks_wait_and_invent_none(own, shared):
    random = Random(4)
    moments = [random.lognormvariate(0, shared) for _ in range(600)]
    run = timed(4, lambda rank, step: 1e6 * moments[step] * random.lognormvariate(0, own))
    text = checked_deck(run)
    assert ("shared(" in text) == (shared > 0)
    assert waiting(ParsedDeck(text).expand(4)) == pytest.approx(waiting(run), rel=0.15, abs=0.002)


def test_a_file_call_that_cuts_one_ranks_gap_short_is_not_noise():
    script = Script(2)
    script.call(0, 2, "open", file=0, made=0, access="write")
    for step in range(600):
        writes = step % 20 == 19
        script.gap = lambda rank, site, writes=writes: 0 if writes and (rank, site) == (0, 1) else 1_000_000
        if writes:
            script.call(0, 3, "write", handle=0, bytes=8)
        script.everyone(1, "allreduce", bytes=8)
    assert "lognormal" not in checked_deck(script.source())


def test_many_ranks_keep_their_own_totals_in_a_few_lines():
    random = Random(5)
    speeds = [random.uniform(0.95, 1.05) for _ in range(48)]
    assert len(checked_deck(timed(48, lambda rank, step: 2e6 * speeds[rank], steps=20)).splitlines()) <= 8


def test_a_few_long_pauses_are_listed_and_the_other_times_summarised():
    random = Random(3)
    script = Script(12)
    for step in range(1500):
        pauses = {step % 11: 40_000_000} if step % 301 == 7 else {}
        script.gap = lambda rank, site, pauses=pauses: random.randint(9000, 11_000) + pauses.get(rank, 0)
        script.everyone(1, "allreduce", bytes=8)
    text = checked_deck(script.source())
    assert len(text.splitlines()) <= 14
    assert critical_path(ParsedDeck(text).expand(12)) == pytest.approx(critical_path(script.source()), rel=0.03)


@pytest.mark.parametrize("place", [5, 60, 120, 150])
def test_a_pause_among_calls_that_the_machine_ordered_counts_as_before_them(place):
    line = "[MOTIF] sweep3d grid=4,3 directions=+x+y,-x+y,+x-y,-x-y together=yes blocks=8 bytes=512"
    run = ParsedDeck(f"[LOOP] 3\n{line}\n[MOTIF] allreduce bytes=8\n[END]").expand(12)

    def paused(before):
        return retimed(run, lambda rank, at: 1_000_000 if (rank, at) == (5, before) else 50)

    assert critical_path(paused(place)) == critical_path(paused(0))
    assert [name for name, _ in motifs(convert(paused(place)).text)] == ["sweep3d"]


def test_a_pause_that_makes_the_order_of_waits_count_keeps_its_path():
    script = Script(9)
    for rank in script.ranks:
        peers = [other for other in script.ranks if abs(other % 3 - rank % 3) + abs(other // 3 - rank // 3) == 1]
        receives = [script.start(rank, 1, "recv", source=peer, recv_bytes=8) for peer in peers]
        for peer in peers:
            script.call(rank, 2, "send", to=peer, bytes=8)
        for receive in receives:
            script.wait(rank, 3, [receive])
    # Rank 1 is late, and rank 4 pauses once it has heard from rank 1.
    run = retimed(script.source(), lambda rank, at: 1_000_000 if (rank, at) in ((1, 0), (4, 9)) else 0)
    deck = ParsedDeck(checked_deck(run)).expand(9)
    assert critical_path(run).ideal_ns == 2_000_000
    assert critical_path(deck) == pytest.approx(critical_path(run), rel=0.03)


@pytest.mark.parametrize(
    ("line", "ranks", "gaps_us"),
    [
        ("sweep3d grid=4,3 directions=+x+y blocks=6", 12, {"recv": 1, "send": 1}),
        ("sweep3d grid=5,5 directions=+x-y order=yx blocks=5", 25, {"recv": 30, "send": 4}),
        ("halo3d grid=3,4,3 periodic=yes calls=counts+irecv+send+wait bytes=633,633,4487", 36, {"recv": 28}),
        (
            "halo2d grid=5,3 neighbors=+x,+y,-x,-y calls=irecv+isend,wait bytes=1174,1099 iterations=2",
            15,
            {"recv": 3.2, "send": 3.2, "wait": 3.2},
        ),
    ],
    ids=["before every call", "mostly before receives", "before one call in four", "among sends of two sizes"],
)
def test_packing_between_a_motifs_calls_keeps_the_motif_and_a_short_deck(line, ranks, gaps_us):
    random = Random(1)
    calls = expand(f"[LOOP] 12\n[MOTIF] {line}\n[MOTIF] barrier\n[END]", ranks)
    for event in (event for events in calls for event in events):
        event["gap_ns"] = int(gaps_us.get(event["op"], 0) * random.uniform(900, 1100))
    run = source_from_events(calls)
    text = checked_deck(run)
    assert [name for name, _ in motifs(text)] == line.split()[:1]
    assert len(text.splitlines()) <= 20
    assert critical_path(ParsedDeck(text).expand(run.ranks)) == pytest.approx(critical_path(run), rel=0.03)


def test_a_grids_edges_do_not_decide_the_noise_of_a_sweep():
    random = Random(1)
    line = "[MOTIF] sweep3d grid=32,64 directions=+x+y,-x-y blocks=3"
    calls = expand(f"[LOOP] 4\n{line}\n[MOTIF] barrier\n[END]", 2048)
    for rank, events in enumerate(calls):
        for event in events:
            is_block = abs(event.get("to", rank) - rank) == 1
            event["gap_ns"] = int(random.gauss(1, 0.05) * (50_000 if is_block else 500))
    text = convert(source_from_events(calls)).text
    deviations_us = [float(found) for found in re.findall(r"time=\S*lognormal\([\d.]+us,([\d.]+)us\)", text)]
    assert deviations_us == pytest.approx([2.5, 2.5], rel=0.2)


def test_compute_between_the_turns_of_a_halo_stays_there():
    calls = "irecv+isend:0,wait_recv:0,irecv+isend:1,wait"
    line = f"[MOTIF] stencil periodic=yes neighbors=-x,+x calls={calls} bytes=40000 gaps=t iterations=50"
    text = checked_deck(ParsedDeck(f"{line}\n[TABLE] t *: 0 0 500us 0 0").expand(5))
    assert "neighbors=-x,+x" in text
    longest = max(expand(text, 5)[2], key=lambda event: event.get("gap_ns", 0))
    assert (longest["op"], longest["from"], longest["gap_ns"]) == ("recv", 1, pytest.approx(500_000, rel=0.02))


def test_compute_between_the_axes_of_a_halo_does_not_hide_behind_its_messages():
    line = "[MOTIF] halo2d periodic=yes by_axis=yes bytes=40000 gaps=t iterations=50"
    run = ParsedDeck(f"{line}\n[TABLE] t *: 0*4 2ms 0*4").expand(9)
    text = checked_deck(run)
    assert len(text.splitlines()) <= 8
    assert critical_path(ParsedDeck(text).expand(9)) == pytest.approx(critical_path(run), rel=0.005)


def test_opposite_edges_of_a_grid_keep_their_own_places_for_compute():
    """Each computes before its receives, and lacks a different one."""
    run, side, random = Script(256), 16, Random(1)
    run.gap = lambda rank, site: round({1: 50_000, 4: 90_000}.get(site, 300) * random.uniform(1, 1.2))
    for _ in range(30):
        for rank in run.ranks:
            for stride, way in ((1, -1), (1, 1), (side, -1), (side, 1)):
                place, step = rank // stride % side, stride * way
                posted = (
                    [run.start(rank, 1, "recv", source=rank - step, recv_bytes=8000)] if 0 <= place - way < side else []
                )
                if 0 <= place + way < side:
                    run.call(rank, 2, "send", to=rank + step, bytes=8000)
                if posted:
                    run.wait(rank, 3, posted)
        run.everyone(4, "allreduce", bytes=8)
    text = checked_deck(run.source())
    assert len(text.splitlines()) <= 20
    assert critical_path(ParsedDeck(text).expand(256)) == pytest.approx(critical_path(run.source()), rel=0.03)


def test_small_and_large_sizes_that_take_turns_keep_them():
    random = Random(4)
    sizes = [size for _ in range(300) for size in (random.randint(50, 600), 2800, random.randint(14_000, 15_000))]
    text = checked_deck(shifts(sizes))
    assert [size // 2500 for size in sent_sizes(text)[:900]] == [size // 2500 for size in sizes]
    assert len(text.splitlines()) <= 20
