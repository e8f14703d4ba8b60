"""A read comes after the other ranks' writes that it came after in the run."""

import random
from collections import defaultdict

import pytest

from darshan_logs import LogWriter, in_turn
from motifdeck.formats import Input
from motifdeck_deck import source_from_events

KIB = 1 << 10


def uses(source):
    """By file: each access's operation, rank, and the barriers before it."""
    found = defaultdict(list)
    for rank in range(source.ranks):
        files, barriers = {}, 0
        for event in source.events(rank):
            barriers += event["op"] == "barrier"
            if event["op"] == "open":
                files[event["made"]] = event["file"]
            elif event["op"] in ("read", "write"):
                found[files[event["handle"]]].append((event["op"], rank, barriers))
    return found


def reads_follow_writes(source):
    return all(
        written < read
        for own in uses(source).values()
        for _, reader, read in {use for use in own if use[0] == "read"}
        for _, writer, written in {use for use in own if use[0] == "write"}
        if writer != reader
    )


@pytest.mark.parametrize("dxt", ["", "w", "r", "wr"])
def test_each_rank_reads_its_neighbours_file(converted, dxt):
    log = LogWriter(8)
    for rank in range(8):
        log.accesses(f"part{rank}", rank, in_turn(32, KIB, at_s=0.1 + rank / 100), dxt="w" in dxt)
        log.accesses(f"part{(rank + 1) % 8}", rank, reads=in_turn(32, KIB, at_s=0.5), dxt="r" in dxt)
    done = converted(log)
    assert {file: set(own) for file, own in uses(done.source).items()} == {
        file: {("write", file, 0), ("read", (file - 1) % 8, 1)} for file in range(8)
    }
    assert dxt or len(done.text.splitlines()) <= 15


@pytest.mark.parametrize("team", [range(4), (0, 2, 3)])
def test_a_shared_file_that_stays_open_is_read_after_a_barrier(converted, team):
    log = LogWriter(4)
    for rank in team:
        log.accesses("all", rank, in_turn(4, KIB, rank * 4 * KIB), in_turn(16, KIB, at_s=0.5))
    source = converted(log).source
    assert reads_follow_writes(source)
    assert [event["op"] for event in source.events(0)].count("open") == 1


def test_dxt_has_a_barrier_only_where_bytes_change_hands(converted):
    log = LogWriter(2)
    for rank in range(2):
        writes = [(100 * rank, 100, at_s, at_s) for at_s in (0.1, 0.3, 0.5)]
        reads = [(100 * (rank ^ other), 100, at_s, at_s) for other, at_s in ((1, 0.2), (0, 0.4), (1, 0.6))]
        log.accesses("all", rank, writes, reads, dxt=True)
    order = "open write barrier read write read write barrier read close compute"
    assert [event["op"] for event in converted(log).source.events(1)] == order.split()


@pytest.mark.parametrize("seed", range(20))
def test_any_passing_of_files_keeps_its_order(converted, seed):
    draw = random.Random(seed)
    log = LogWriter(5, seconds=10)
    for name in map(str, range(draw.randint(2, 9))):
        ranks, writers, at_s = draw.sample(range(5), draw.randint(2, 5)), draw.randint(0, 2), draw.uniform(0.1, 6)
        dxt = seed % 2 and draw.random() < 0.5
        for k, rank in enumerate(ranks):
            rows = in_turn(3, KIB, at_s=at_s + draw.uniform(0, 0.5) + (k >= writers), every_s=draw.uniform(0, 0.1))
            log.accesses(name, rank, **{"writes" if k < writers else "reads": rows}, dxt=dxt)
    assert reads_follow_writes(converted(log).source)


@pytest.mark.parametrize("dxt", [False, True])
@pytest.mark.parametrize("lag_s", [-0.4, 0, 0.4])
def test_within_a_trace_the_order_holds_though_the_clocks_differ(converted, tmp_path, dxt, lag_s):
    log = LogWriter(2, seconds=6)
    for rank in range(2):
        log.accesses(f"part{rank}", rank, in_turn(2, KIB, at_s=1.8 + lag_s), dxt=dxt)
        log.accesses(f"part{1 - rank}", rank, reads=in_turn(2, KIB, at_s=2.2 + lag_s), dxt=dxt)
    steps = [{"op": "allreduce", "gap_ns": 2 * 10**9}] * 3
    source = converted(log, Input(tmp_path / "trace", "trace", source_from_events([steps, steps]))).source
    order = "open write write close barrier open read read close"
    assert [event["op"] for event in source.events(1) if event["op"] != "allreduce"] == order.split()
    assert [event["op"] for event in source.events(1)][-3:] == ["close" if lag_s >= 0 else "allreduce"] + [
        "allreduce"
    ] * 2
