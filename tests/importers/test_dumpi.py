import pytest

from importers import dumpi_writer as d
from importers import made_logs
from importers.imported import calls, everything, fields, source_of
from motifdeck import Error


def test_communicators_are_rebuilt_from_every_ranks_arguments(tmp_path):
    source = source_of(d.write(tmp_path, made_logs.dumpi_communicators()))
    assert (source.complete, source.omitted) == (True, {})
    made = [
        (e["op"], e.get("comm", 0), e["made"], e.get("list"), e.get("recv_list"))
        for e in calls(source, 4)
        if "made" in e
    ]
    assert made == [
        ("comm_group", 0, 1, [4], None),
        ("comm_split", 0, 2, [4, 2, 0], None),
        ("comm_inter", 2, 3, [4, 2, 0], [5, 3, 1]),
        ("comm_merge", 3, 4, [5, 3, 1, 4, 2, 0], None),
        ("comm_split", 0, 2, [5, 4, 3, 2, 1, 0], None),
        ("comm_dup", 2, 3, None, None),
        ("comm_split", 3, 4, [4, 1], None),
        ("comm_split", 0, 5, [4, 1], None),
    ]
    assert fields(source, 4, "sendrecv", "to", "from") == [(2, 0), (3, 1), (2, 1), (1, 1)]
    assert fields(source, 1, "bcast", "root") == [(4,)]
    assert calls(source, 0)[-2] == {"op": "comm_split"}


def test_requests(tmp_path):
    source = source_of(d.write(tmp_path, made_logs.dumpi_requests()))
    assert (source.complete, source.omitted) == (True, {"cancelled_requests": 1})
    again = [
        {"op": "send", "to": 1, "tag": 3, "bytes": 8, "request": 0, "persistent": True},
        {"op": "wait", "list": [0]},
    ]
    assert calls(source, 0) == [
        {"op": "send", "to": 1, "tag": 1, "bytes": 4, "request": 0},
        {"op": "send", "to": 1, "tag": 2, "bytes": 8, "request": 1},
        {"op": "wait", "list": [0, 1]},
        *again * 2,
        {"op": "send", "to": 1, "tag": 4, "bytes": 1, "request": 0},
        {"op": "request_free", "handle": 0},
        {"op": "send", "to": 1, "tag": 5, "bytes": 2, "mode": "synchronous"},
    ]
    assert fields(source, 1, "recv", "recv_tag", "recv_bytes") == [(1, 4), (2, 8), (3, 8), (3, 8), (4, 1), (5, 2)]
    assert calls(source, 1)[2:5] == [
        {"op": "poll", "count": 2},
        {"op": "wait", "list": [1], "polled": True},
        {"op": "wait", "list": [0]},
    ]
    assert fields(source, 1, "probe", "from", "recv_tag", "polled") == [(0, 4, True)]


def test_derived_types_follow_their_latest_definition(tmp_path):
    source = source_of(d.write(tmp_path, made_logs.dumpi_datatypes()))
    sent = fields(source, 0, "send", "bytes", "layout", "block")
    assert sent == [
        (48, None, None),
        (256, "strided", 32),
        (64, None, None),
        (48, "irregular", 12),
        (40, "irregular", 10),
        (768, "strided", 192),
        (64, "strided", 8),
    ]
    assert fields(source, 1, "recv", "recv_bytes") == [send[:1] for send in sent]


def test_collectives_and_files(tmp_path):
    source = source_of(d.write(tmp_path, made_logs.dumpi_collectives_and_files()))
    assert calls(source, 1) == [
        {"op": "allreduce", "bytes": 24, "type": "double_int", "reduce": "maxloc"},
        {"op": "gatherv", "root": 1, "bytes": 20, "recv_list": [12, 20]},
        {"op": "alltoallv", "list": [4, 12], "recv_list": [8, 12]},
        {"op": "open", "file": 0, "made": 0, "api": "mpiio", "access": "readwrite", "create": True},
        {"op": "write", "handle": 0, "offset": 140, "bytes": 40, "collective": True},
        {"op": "read", "handle": 0, "offset": 100, "bytes": 8},
        {"op": "read", "handle": 0, "bytes": 8},
        {"op": "close", "handle": 0},
    ]
    assert fields(source, 0, "gatherv", "bytes", "recv_list") == [(12, None)]
    assert source.omitted == {"MPI_Put": 2}
    assert source.file_name(0) == "/secret/path"


def test_a_wildcard_takes_the_earliest_send_that_no_other_receive_needs(tmp_path):
    # Each host's clock has its own origin.
    ranks = [d.Rank(), d.Rank(), d.Rank(start_us=5_000_000), d.Rank()]
    ranks[1].send(1, d.BYTE, 0, 7, d.WORLD, at_us=10)
    ranks[2].send(2, d.BYTE, 0, 8, d.WORLD, at_us=5_000_020)
    ranks[3].send(3, d.BYTE, 0, 9, d.WORLD, at_us=30)
    for sender, tag in ((d.ANY, d.ANY), (d.ANY, d.ANY), (1, d.ANY)):
        ranks[0].recv(100, d.BYTE, sender, tag, d.WORLD)
    source = source_of(d.write(tmp_path, ranks))
    assert fields(source, 0, "recv", "from", "recv_tag", "recv_bytes") == [(2, 8, 2), (3, 9, 3), (1, 7, 1)]
    assert (source.complete, source.omitted) == (True, {"wildcard_sources_assumed": 2})


def test_a_status_decides_a_wildcard(tmp_path):
    ranks = [d.Rank() for _ in range(3)]
    for sender in (1, 2):
        ranks[sender].send(sender, d.BYTE, 0, 0, d.WORLD)
        ranks[0].recv(9, d.BYTE, d.ANY, 0, d.WORLD, [(3 - sender, 0, 0)])
    source = source_of(d.write(tmp_path, ranks))
    assert (fields(source, 0, "recv", "from", "recv_bytes"), source.omitted) == ([(2, 2), (1, 1)], {})


@pytest.mark.parametrize(("null", "omitted"), [(-2, {}), (-1, {"receives_taken_as_proc_null": 1})])
def test_proc_null_of_either_mpi(tmp_path, null, omitted):
    a, b = ranks = [d.Rank(), d.Rank()]
    a.sendrecv(1, d.INT, 1, 0, 1, d.INT, null, 0, d.WORLD)
    b.isend(1, d.INT, null, 0, d.WORLD, 2)
    b.wait(2)
    b.sendrecv(1, d.INT, null, 0, 1, d.INT, 0, 0, d.WORLD)
    source = source_of(d.write(tmp_path, ranks))
    assert calls(source, 0) == [{"op": "sendrecv", "to": 1, "bytes": 4}]
    assert calls(source, 1) == [{"op": "sendrecv", "from": 0, "recv_bytes": 4}]
    assert fields(source, 1, "sendrecv", "gap_ns") == [(6000,)]
    assert (source.complete, source.omitted) == (True, omitted)


def test_times_across_the_clocks_wrap_and_threads_in_order_of_entry(tmp_path):
    start_us = 65_536 * 10**6 - 5
    rank = d.Rank(start_us)
    rank.comm_size(d.WORLD, 1)
    rank.send(1, d.INT, 0, 0, d.WORLD, at_us=start_us + 50)
    rank.recv(1, d.INT, 0, 0, d.WORLD, at_us=start_us + 40, thread=7)
    rank.finalize(at_us=start_us + 60)
    source = source_of(d.write(tmp_path, [rank], finalize=False))
    timing = [(e["op"], e.get("thread"), e.get("gap_ns"), e.get("duration_ns")) for e in source.events(0)]
    assert timing == [("recv", 1, None, 1000), ("send", None, 47_000, 1000), ("compute", None, 9000, None)]
    assert source.threads_per_rank == 2


def test_what_the_log_lacks_is_reported(tmp_path):
    ranks = [d.Rank() for _ in range(3)]
    ranks[0].ignored[0] = 5
    ranks[0].send(1, 40, 2, 0, d.WORLD)
    ranks[0].barrier(9)
    ranks[1].recv(1, d.INT, 0, 0, d.WORLD)
    (d.write(tmp_path, ranks, finalize=False) / "run-0002.bin").unlink()
    source = source_of(tmp_path)
    assert (source.ranks, source.complete) == (3, False)
    assert source.omitted == {
        "calls_on_unknown_communicators": 1,
        "calls_without_sizes": 1,
        "missing_ranks": 1,
        "ranks_without_finalize": 2,
        "receives_without_send": 1,
        "sends_without_receive": 1,
        "unrecorded_calls": 5,
    }


def test_a_missing_last_rank_shows_without_the_meta_file(tmp_path):
    ranks = [d.Rank() for _ in range(3)]
    for rank in ranks:
        rank.comm_size(d.WORLD, 3)
        rank.barrier(d.WORLD)
    d.write(tmp_path, ranks)
    for name in ("run.meta", "run-0002.bin"):
        (tmp_path / name).unlink()
    assert source_of(tmp_path).omitted == {"missing_ranks": 1}
    (tmp_path / "run-0001.bin").unlink()
    with pytest.raises(Error, match="only 1 of the run's 3 ranks"):
        source_of(tmp_path)


def test_any_file_names_the_trace_and_two_traces_need_a_choice(tmp_path):
    whole = everything(source_of(d.write(tmp_path, made_logs.dumpi_requests())))
    (tmp_path / "other-0000.bin").write_bytes(b"")
    assert everything(source_of(tmp_path / "run.meta")) == everything(source_of(tmp_path / "run-0001.bin")) == whole
    with pytest.raises(Error, match="holds 2 DUMPI traces"):
        source_of(tmp_path)


def test_versions(tmp_path):
    assert source_of(d.write(tmp_path, made_logs.dumpi_requests(), version=1)).complete
    with pytest.raises(Error, match=r"run-0000.bin.*version 14.*reads 1 to 13"):
        source_of(d.write(tmp_path, made_logs.dumpi_requests(), version=14))


def test_a_log_with_nothing_to_replay_says_so(tmp_path):
    with pytest.raises(Error, match="nothing to replay"):
        source_of(d.write(tmp_path, [d.Rank()]))


def test_a_lost_record_is_noticed(tmp_path):
    ranks = made_logs.dumpi_requests()
    del ranks[1].records[3]
    with pytest.raises(Error, match=r"run-0001.bin.*footer"):
        source_of(d.write(tmp_path, ranks))
