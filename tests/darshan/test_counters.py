"""Logs written here become decks and events that do what the logs say."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darshan_logs import LogWriter, in_turn
from motifdeck import Error, summarise
from motifdeck.formats import Input
from motifdeck_darshan import sizes
from motifdeck_deck import source_from_events

KIB, MIB = 1 << 10, 1 << 20


def accesses(source, rank, op="write"):
    """Each access's file, offset and bytes."""
    found, files, ends = [], {}, {}
    for event in source.events(rank):
        if event["op"] == "open":
            files[event["made"]], ends[event["made"]] = event["file"], 0
        elif event["op"] in ("read", "write"):
            handle, size = event["handle"], event.get("bytes", 0)
            offset = event.get("offset", ends[handle])
            ends[handle] = offset + size
            found += [(files[handle], offset, size)] * (event["op"] == op)
    return found


def compute_s(source, rank):
    return sum(event.get("gap_ns", 0) for event in source.events(rank)) / 1e9


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1 << 32), st.integers(1, 50)), min_size=1, max_size=9), st.integers(1, 7))
def test_fitted_sizes_keep_calls_bytes_bins_and_the_commonest(true, places):
    def bins(runs):
        return [sum(n for size, n in runs if sizes.bin_of(size, sizes.FILE_BIN_EDGES) == at) for at in range(10)]

    true = sizes.largest_first(true)
    fitted = sizes.fit(sizes.count_of(true), sizes.bytes_of(true), bins(true), sizes.FILE_BIN_EDGES, true[:4])
    assert (bins(fitted), sizes.bytes_of(fitted)) == (bins(true), sizes.bytes_of(true))
    assert all(dict(fitted)[size] >= times for size, times in true[:4])
    hands = [sizes.hand(fitted, place, places) for place in range(places)]
    assert sizes.largest_first(run for hand in hands for run in hand) == fitted


def test_checkpoints_in_a_file_per_rank_are_one_motif_in_a_loop(converted):
    log = LogWriter(64, seconds=50)
    for rank in range(64):
        for step in range(5):
            log.accesses(f"c{step}.{rank}", rank, in_turn(8, MIB, at_s=9 + 10 * step), FSYNCS=1)
    deck = converted(log)
    assert deck.text.count("[MOTIF] write") == 1 and len(deck.text.splitlines()) < 12
    assert accesses(deck.source, 3) == [(64 * step + 3, k * MIB, MIB) for step in range(5) for k in range(8)]
    assert compute_s(deck.source, 3) == pytest.approx(50, rel=0.01)


def test_partly_shared_files_and_idle_ranks(converted):
    log = LogWriter(12)
    for rank in range(8):
        log.accesses(f"part{rank // 4}", rank, in_turn(6, 4 * KIB, rank % 4 * 4 * KIB, stride=16 * KIB))
    deck = converted(log)
    assert "files=3" in deck.text and deck.text.count("[MOTIF]") == 1
    assert accesses(deck.source, 6) == [(1, (4 * k + 2) * 4 * KIB, 4 * KIB) for k in range(6)]
    assert accesses(deck.source, 9) == []


def test_irregular_ranks_keep_their_own_sizes(converted):
    log, draw, written = LogWriter(6), random.Random(1), {}
    for rank in (0, 2, 3, 5):
        written[rank] = [draw.randrange(1, 1 << 20)] * draw.randrange(1, 9)
        log.accesses(f"own{rank}", rank, in_turn(len(written[rank]), written[rank][0]))
        log.accesses("common", rank, reads=in_turn(rank + 1, 100, at_s=0.5), module="MPI-IO")
    source = converted(log).source
    for rank in range(6):
        assert [size for _, _, size in accesses(source, rank)] == written.get(rank, [])
        assert len(accesses(source, rank, "read")) == (rank + 1) * (rank in written)


@pytest.mark.parametrize("seed", range(25))
def test_any_mix_of_files_keeps_its_totals_and_passes_the_check(converted, seed):
    draw = random.Random(seed)
    ranks = draw.choice([1, 3, 4, 6])
    log, totals = LogWriter(ranks, seconds=9), Counter()
    for name in map(str, range(draw.randrange(1, 9))):
        module, dxt = draw.choice(["POSIX", "MPI-IO"]), seed % 3 == 0 and draw.random() < 0.5
        collective, at_s = module == "MPI-IO" and draw.random() < 0.5, draw.uniform(0.1, 5)
        counts = [draw.choice([0, 1, 7]), draw.choice([1, 5])]
        draw.shuffle(counts)
        metadata = {"FSYNCS": draw.choice([0, 1, 3]), "STATS": draw.randrange(3), "OPENS": draw.randrange(4)}
        metadata = metadata if module == "POSIX" else {"SYNCS": metadata["FSYNCS"], "COLL_OPENS": 2 * collective}
        for rank in draw.choice([range(ranks), draw.sample(range(ranks), draw.randint(1, ranks))]):
            size, stride = draw.choice([8, 5000]), draw.choice([None, 9000])
            own = [count + (draw.randrange(2) if count and not collective else 0) for count in counts]
            lists = [
                in_turn(count, size, rank * 8, stride, at_s + k, draw.uniform(0.001, 0.1))
                for k, count in enumerate(own)
            ]
            log.accesses(name, rank, *lists, module, collective, dxt, **metadata)
            totals.update(writes=own[0], written=own[0] * size, reads=own[1], read=own[1] * size)
    io = summarise(converted(log).source).io
    assert io.get("write", (0, 0)) == (totals["writes"], totals["written"])
    assert io.get("read", (0, 0)) == (totals["reads"], totals["read"])
    assert converted(log, ranks=(ranks + 1) // 2, volume=0.3).source.ranks == (ranks + 1) // 2


def test_order_of_accesses(converted):
    log = LogWriter(3)
    shuffled = in_turn(32, KIB)
    shuffled[:, 0] = shuffled[::-1, 0].copy()
    log.accesses("random", 0, shuffled)
    log.accesses("strided", 1, in_turn(32, KIB, stride=5 * KIB))
    log.accesses("rewritten", 2, [*in_turn(4, KIB), *in_turn(4, KIB, at_s=0.2)])
    source = converted(log).source
    random_, strided, rewritten = ([offset // KIB for _, offset, _ in accesses(source, rank)] for rank in range(3))
    assert random_ != sorted(random_) == list(range(32))
    assert strided == list(range(0, 160, 5))
    assert rewritten == [0, 1, 2, 3] * 2


def test_the_heatmap_separates_bursts_into_one_file(converted):
    log = LogWriter(1, seconds=30)
    log.accesses("history", 0, [row for k in range(3) for row in in_turn(4, MIB, 4 * k * MIB, at_s=10 * k + 0.5)])
    log.heat("POSIX", 1, [4 * MIB * (second % 10 == 0) for second in range(30)])
    gaps = [round(event.get("gap_ns", 0) / 1e9) for event in converted(log).source.events(0) if event["op"] == "write"]
    assert gaps == [0, 0, 0, 0, 10, 0, 0, 0, 10, 0, 0, 0]


def test_layers_are_never_added_and_one_rank_may_write_for_all(converted):
    log = LogWriter(8)
    log.record("MPI-IO", "a", -1, COLL_OPENS=8, COLL_WRITES=16, BYTES_WRITTEN=16 * MIB)
    log.record("POSIX", "a", -1, OPENS=8, WRITES=4, BYTES_WRITTEN=64 * MIB)
    busy = {"F_VARIANCE_RANK_BYTES": 7 * 100.0**2, "SLOWEST_RANK": 5, "SLOWEST_RANK_BYTES": 800}
    log.record("POSIX", "b", -1, OPENS=8, READS=8, BYTES_READ=800, STATS=16, **busy)
    log.record("STDIO", "<STDOUT>", 0, WRITES=3, BYTES_WRITTEN=99)
    log.record("POSIX", "a_cid-1-77.sm", 0, OPENS=1, WRITES=1, BYTES_WRITTEN=40)
    source = converted(log).source
    assert [len(accesses(source, rank, "read")) for rank in range(8)] == [0, 0, 0, 0, 0, 8, 0, 0]
    io = summarise(source).io
    assert (io["write"], io["stat"].calls, io["open"].calls) == ((16, 16 * MIB), 16, 16)


def test_faults_in_counters_are_marked(converted):
    log = LogWriter(1)
    log.record("MPI-IO", "a", 0, INDEP_OPENS=1, INDEP_WRITES=1, BYTES_WRITTEN=-(1 << 31))
    log.record("POSIX", "a", 0, OPENS=1, WRITES=2, BYTES_WRITTEN=1 << 31, STATS=-1)
    log.partial = ["POSIX"]
    deck = converted(log)
    assert deck.notes == {"partial_modules": "1", "unmeasured_counters": "1", "overflowed_files": "1"}
    assert "overflowed_files=1" in deck.text and len(deck.warnings) == 3
    assert summarise(deck.source).io["write"] == (2, 1 << 31)


def test_shrinking_keeps_the_access_size(converted):
    log = LogWriter(4096, seconds=100)
    log.record("MPI-IO", "a", -1, COLL_OPENS=4096, COLL_WRITES=4096 * 1000, BYTES_WRITTEN=4096 * 1000 * MIB)
    source = converted(log, ranks=3, volume=0.01).source
    assert source.ranks == 3
    assert accesses(source, 2) == [(0, (20 + k) * MIB, MIB) for k in range(10)]
    for options in ({"ranks": 5000}, {"ranks": 0}, {"volume": 0}, {"volume": 2}):
        with pytest.raises(Error, match=r"--ranks|--volume"):
            converted(log, **options)


def test_dxt_gives_the_exact_accesses_in_order(converted):
    log = LogWriter(2)
    first = [(700, 10, 0.1, 0.11), (0, 33, 0.3, 0.31), (33, 5, 0.5, 0.51)]
    log.accesses("a", 1, first, [(3, 8, 0.4, 0.41)], dxt=True)
    log.accesses("b", 1, [(64, 9, 0.2, 0.21)], dxt=True)
    log.record("STDIO", "c", 0, OPENS=1, WRITES=3, BYTES_WRITTEN=30)
    source = converted(log).source
    assert [(offset, size) for _, offset, size in accesses(source, 1)] == [(700, 10), (64, 9), (0, 33), (33, 5)]
    order = "open write open write close write read write close compute"
    assert [event["op"] for event in source.events(1)] == order.split()
    assert compute_s(source, 1) == pytest.approx(0.95)
    assert [size for _, _, size in accesses(source, 0)] == [10, 10, 10]


def test_dxt_that_falls_short_is_not_trusted(converted):
    log = LogWriter(1)
    log.accesses("a", 0, in_turn(10, 8), dxt=True, WRITES=1000, BYTES_WRITTEN=8000)
    deck = converted(log)
    assert deck.notes == {"incomplete_dxt_files": "1"}
    assert summarise(deck.source).io["write"] == (1000, 8000)


def test_a_billion_counted_calls_beside_dxt_stay_a_loop(converted):
    log = LogWriter(1)
    log.accesses("a", 0, in_turn(10, 8), dxt=True)
    log.record("STDIO", "b", 0, OPENS=1, WRITES=10**9, BYTES_WRITTEN=10**10)
    assert converted(log).notes == {"unused_dxt_files": "1"}


@pytest.mark.parametrize("dxt", [False, True])
def test_apmpi_gives_collectives_and_says_what_it_left_out(converted, dxt):
    log = LogWriter(4, seconds=10)
    log.accesses("a", 0, in_turn(1, 8), dxt=dxt)
    allreduce = {"ALLREDUCE_CALL_COUNT": 100, "ALLREDUCE_TOTAL_BYTES": 800, "ALLREDUCE_MSG_SIZE_AGG_0_256": 100}
    log.apmpi(4, ALLTOALL_CALL_COUNT=7, ALLTOALL_TOTAL_BYTES=7 * 4 * 64, ISEND_CALL_COUNT=50, **allreduce)
    deck = converted(log)
    calls = Counter((event["op"], event.get("bytes")) for event in deck.source.events(3) if event["op"] != "compute")
    assert calls == {("allreduce", 8): 100, ("alltoall", 64): 7}
    assert deck.notes["p2p_messages"] == "200"
    assert compute_s(deck.source, 3) == pytest.approx(6, rel=0.02)


def steps(rank):
    for _ in range(10):
        yield {"op": "comm_dup", "made": 1}
        message = {"op": "recv", "from": 0, "recv_bytes": 8} if rank else {"op": "send", "to": 1, "bytes": 8}
        yield message | {"comm": 1, "gap_ns": 10**9}
        yield {"op": "allreduce", "bytes": 8}
        yield {"op": "comm_free", "comm": 1}


def test_a_log_combines_with_an_mpi_only_trace(converted, tmp_path):
    log = LogWriter(2, seconds=10)
    log.accesses("own", 1, in_turn(1, KIB, at_s=2.2, takes_s=0.5))
    for rank in range(2):
        log.accesses("all", rank, in_turn(1, MIB, at_s=6.2, takes_s=0.25), module="MPI-IO", collective=True)
    trace = Input(tmp_path / "trace", "trace", source_from_events([steps(0), steps(1)]))
    source = converted(log, trace).source
    step, io = ["comm_dup", "recv", "allreduce", "comm_free"], ["open", "write", "close"]
    # Joint I/O waits for a collective, where it cannot come between the two ends of a message.
    expected = step * 2 + step[:1] + io + step[1:] + step * 3 + step[:2] + io + step[2:] + step * 3
    assert [event["op"] for event in source.events(1)] == expected
    assert compute_s(source, 1) == pytest.approx(10 - 0.75)
    with pytest.raises(Error, match="count twice"):
        converted(log, Input(tmp_path / "trace", "trace", source))
    with pytest.raises(Error, match="one run"):
        converted(log, Input(tmp_path / "trace", "trace", source_from_events([[]])))


def test_a_log_with_nothing_to_replay_says_so(converted):
    log = LogWriter(2)
    log.record("STDIO", "<STDOUT>", 0, OPENS=1, WRITES=3, BYTES_WRITTEN=99)
    with pytest.raises(Error, match="nothing to replay"):
        converted(log)
