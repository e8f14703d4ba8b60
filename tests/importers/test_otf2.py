import random

import pytest

from importers import made_logs
from importers import otf2_writer as o
from importers.imported import calls, everything, fields, source_of
from motifdeck import Error


def test_a_receive_learns_its_message_from_its_completion(tmp_path):
    source = source_of(made_logs.otf2_ring(tmp_path, 3, 2))
    assert (source.ranks, source.ranks_per_node, source.complete, source.omitted) == (3, 3, True, {})
    times = {"gap_ns": 1000, "duration_ns": 2000}
    assert list(source.events(0))[3:] == [
        {"op": "recv", "from": 2, "recv_tag": 258, "recv_bytes": 101, "request": 0, **times},
        {"op": "send", "to": 1, "tag": 258, "bytes": 101, "request": 1, **times},
        {"op": "wait", "list": [0, 1], "gap_ns": 1000, "duration_ns": 3000},
        {"op": "compute", "gap_ns": 1000},
    ]


def test_any_file_names_the_archive(tmp_path):
    whole = everything(source_of(made_logs.otf2_ring(tmp_path, 2, 1)))
    for name in ("", "traces", "traces.def", "traces/10.evt", "traces/20.def"):
        assert everything(source_of(tmp_path / name)) == whole


def test_communicators_with_and_without_a_recorded_creation(tmp_path):
    source = source_of(made_logs.otf2_communicators(tmp_path))
    assert (source.complete, source.omitted) == (True, {})
    assert calls(source, 3) == [
        {"op": "comm_split", "made": 1, "list": [3, 1]},
        {"op": "comm_split", "made": 2, "list": [3, 2]},
        {"op": "comm_group", "made": 3, "list": [3]},
        {"op": "comm_inter", "comm": 2, "made": 4, "list": [3, 2], "recv_list": [0]},
        {"op": "comm_split", "made": 5, "list": [1, 2, 3]},
        {"op": "sendrecv", "comm": 1, "to": 1, "tag": 5, "bytes": 67, "from": 1, "recv_tag": 5, "recv_bytes": 65},
        {"op": "bcast", "comm": 5, "root": 3, "bytes": 8},
        {"op": "comm_free", "comm": 5},
        {"op": "barrier", "comm": 3},
        {"op": "recv", "comm": 4, "from": 0, "recv_bytes": 7},
    ]
    assert fields(source, 0, "comm_split", "list") == [([2, 0],), ([0],), (None,)]
    assert fields(source, 1, "comm_split", "list") == [([3, 1],), (None,), ([1, 2, 3],)]
    assert fields(source, 0, "send", "to", "mode") == [(3, "synchronous")]


def test_collective_blocks_are_worked_out_from_score_p_totals(tmp_path):
    archive, own = o.Archive(tmp_path, 3), [4, 8, 20]
    for r, rank in enumerate(archive.ranks):
        root = r == 1
        rank.collective("MPI_Allreduce", o.ALLREDUCE, 12, 12)
        rank.collective("MPI_Allreduce", o.ALLREDUCE, 16, 16)
        rank.collective("MPI_Reduce", o.REDUCE, 0 if root else 8, 16 * root, root=1)
        rank.collective("MPI_Scatter", o.SCATTER, 15 * root, 5, root=1)
        rank.collective("MPI_Scan", o.SCAN, (3 - r) * 8, (r + 1) * 8)
        rank.collective("MPI_Exscan", o.EXSCAN, (2 - r) * 8, r * 8)
        rank.collective("MPI_Gatherv", o.GATHERV, own[r], 32 * root, root=1)
        rank.collective("MPI_Scatterv", o.SCATTERV, 32 * root, own[r], root=1)
        rank.collective("MPI_Allgatherv", o.ALLGATHERV, 2 * own[r], 32 - own[r])
        rank.collective("MPI_Reduce_scatter", o.REDUCE_SCATTER, 32, 3 * own[r])
        rank.call("MPI_Ialltoall", ("NonBlockingCollectiveRequest", 9))
        rank.call("MPI_Wait", ("NonBlockingCollectiveComplete", o.ALLTOALL, o.WORLD, o.UNDEFINED, 21, 21, 9))
        rank.call("MPI_Iallreduce")
        rank.collective("MPI_Alltoallv", o.ALLTOALLV, [100, 0, 31][r], [1, 60, 70][r])
    source = source_of(archive.close())
    assert calls(source, 1)[:-1] == [
        {"op": "allreduce", "bytes": 4, "type": "int32"},
        {"op": "allreduce", "bytes": 8, "in_place": True},
        {"op": "reduce", "bytes": 8, "root": 1, "in_place": True},
        {"op": "scatter", "bytes": 5, "root": 1},
        {"op": "scan", "bytes": 8},
        {"op": "exscan", "bytes": 8},
        {"op": "gatherv", "bytes": 8, "root": 1, "recv_list": own},
        {"op": "scatterv", "recv_bytes": 8, "root": 1, "list": own},
        {"op": "allgatherv", "bytes": 8, "recv_list": own},
        {"op": "reduce_scatter", "bytes": 8, "recv_list": own, "type": "int32"},
        {"op": "alltoall", "bytes": 7, "request": 0},
        {"op": "wait", "list": [0]},
    ]
    sent, received = ([calls(source, r)[-1][key] for r in range(3)] for key in ("list", "recv_list"))
    assert [sum(row) for row in sent] == [100, 0, 31]
    assert [list(column) for column in zip(*sent, strict=True)] == received
    assert source.omitted == {"MPI_Iallreduce": 3, "alltoallv_shares_estimated": 3}


def test_threads_share_requests_and_merge_in_order_of_entry(tmp_path):
    archive = o.Archive(tmp_path, 1)
    main, idle, helper = archive.ranks[0], archive.thread(0), archive.thread(0)
    idle.call("work")
    helper.now_us = 10
    helper.call("MPI_Irecv", ("MpiIrecvRequest", 1))
    main.now_us = 20
    with main.inside("MPI_Wait"):
        main.now_us = 40
        main.MpiIrecv(0, o.WORLD, 0, 9, 1)
    helper.now_us = 30
    helper.call("MPI_Send", ("MpiSend", 0, o.WORLD, 0, 9))
    source = source_of(archive.close())
    events = list(source.events(0))[:3]
    assert [(event["op"], event.get("gap_ns")) for event in events] == [
        ("recv", None),
        ("wait", 19_000),
        ("send", 18_000),
    ]
    assert events[0].get("thread") == events[2].get("thread") != events[1].get("thread")
    assert (source.threads_per_rank, source.complete) == (2, True)


def test_recording_that_goes_off_and_a_run_without_finalize(tmp_path):
    archive = o.Archive(tmp_path, 2)
    a, b = archive.ranks
    a.call("MPI_Send", ("MpiSend", 1, o.WORLD, 0, 5))
    a.call("MPI_Send", ("MpiSend", 1, o.WORLD, 1, 6))
    b.Enter(archive.region("MPI_Pcontrol"))
    b.MeasurementOnOff(2)
    b.now_us += 1000
    b.MeasurementOnOff(1)
    b.call("MPI_Wait", ("MpiIrecv", 0, o.WORLD, 1, 6, 77))
    b.call("MPI_Irecv", ("MpiIrecvRequest", 78))
    source = source_of(archive.close(finalize=False))
    assert not source.complete
    assert source.omitted == {
        "ranks_without_finalize": 2,
        "receives_never_completed": 1,
        "recording_pauses": 1,
        "sends_without_receive": 1,
    }
    assert fields(source, 1, "recv", "recv_tag", "request", "gap_ns") == [(1, None, 3000)]


def test_polls_cancels_and_records_outside_any_region(tmp_path):
    archive = o.Archive(tmp_path, 1)
    rank = archive.ranks[0]
    rank.call("MPI_Start", ("MpiIrecvRequest", 1))
    rank.call("MPI_Irecv", ("MpiIrecvRequest", 2))
    for _ in range(3):
        rank.call("MPI_Test", ("MpiRequestTest", 1))
    rank.MpiSend(0, o.WORLD, 0, 3)
    rank.call("MPI_Testall", ("MpiRequestCancelled", 2), ("MpiIrecv", 0, o.WORLD, 0, 3, 1))
    source = source_of(archive.close())
    assert calls(source, 0) == [
        {"op": "recv", "from": 0, "recv_bytes": 3, "request": 0, "persistent": True},
        {"op": "poll", "count": 3},
        {"op": "send", "to": 0, "bytes": 3},
        {"op": "wait", "list": [0], "polled": True},
    ]
    assert (source.complete, source.omitted) == (True, {"cancelled_requests": 1})


def test_file_accesses_are_kept_at_their_highest_layer(tmp_path):
    archive = o.Archive(tmp_path, 1)
    rank = archive.ranks[0]
    data, copy = archive.io_handle("/secret/data", o.POSIX), archive.io_handle("/secret/data", o.POSIX)
    system = archive.io_handle("/proc/cpuinfo", o.STDIO)
    shared = archive.io_handle("/secret/shared", o.MPIIO, comm=o.WORLD)
    below = archive.io_handle("/secret/shared", o.POSIX, parent=shared)

    def access(handle, write, asked, done, offset=None):
        rank.IoOperationBegin(handle, write, 0, asked, 1, offset=offset)
        rank.IoOperationComplete(handle, done, 1)

    for handle in (data, system):
        rank.IoCreateHandle(handle, 2, 3, 0)
        access(handle, 1, 100, 100)
    rank.IoDuplicateHandle(data, copy, 0)
    rank.IoDestroyHandle(data)
    rank.IoSeek(copy, 90, 0, 90)
    access(copy, 0, 50, 10)
    access(copy, 0, 5, 5, offset=20)
    rank.IoDestroyHandle(copy)
    rank.call("MPI_File_open", ("IoCreateHandle", below, 1, 1, 0), ("IoCreateHandle", shared, 1, 1, 0))
    with rank.inside("MPI_File_write_at_all"):
        rank.IoOperationBegin(shared, 1, 2, 64, 2, offset=128)
        access(below, 1, 64, 64)
        rank.IoOperationComplete(shared, 64, 2)
    source = source_of(archive.close())
    assert calls(source, 0) == [
        {"op": "open", "file": 0, "made": 0, "access": "readwrite", "create": True, "truncate": True},
        {"op": "write", "handle": 0, "bytes": 100},
        {"op": "read", "handle": 0, "offset": 90, "bytes": 10},
        {"op": "read", "handle": 0, "offset": 20, "bytes": 5},
        {"op": "close", "handle": 0},
        {"op": "open", "file": 1, "made": 0, "api": "mpiio", "access": "write", "create": True},
        {"op": "write", "handle": 0, "offset": 128, "bytes": 64, "collective": True},
    ]
    assert (source.omitted, source.file_name(1)) == ({}, "/secret/shared")


def test_missing_files(tmp_path):
    anchor = made_logs.otf2_ring(tmp_path, 3, 1)
    (tmp_path / "traces/10.evt").unlink()
    source = source_of(anchor)
    assert (source.complete, source.omitted["missing_ranks"], calls(source, 2)) == (False, 1, [])
    (tmp_path / "traces/20.def").unlink()
    with pytest.raises(Error, match=r"20\.def: No such file"):
        source_of(anchor)
    (tmp_path / "traces.def").unlink()
    with pytest.raises(Error, match=r"traces\.def: No such file"):
        source_of(anchor)


def test_a_peer_outside_its_communicator_is_refused(tmp_path):
    archive = o.Archive(tmp_path, 1)
    archive.ranks[0].MpiSend(1, o.WORLD, 0, 0)
    with pytest.raises(Error, match=r"10\.evt.*names a rank"):
        source_of(archive.close())


def test_an_archive_with_nothing_to_replay_says_so(tmp_path):
    with pytest.raises(Error, match="nothing to replay"):
        source_of(o.Archive(tmp_path, 2).close())


def test_many_requests_complete_in_any_order(tmp_path):
    archive, draws = o.Archive(tmp_path, 1), random.Random(0)
    rank, keys = archive.ranks[0], [draws.getrandbits(64) for _ in range(500)]
    for tag, key in enumerate(keys):
        rank.MpiIrecvRequest(key)
        rank.MpiSend(0, o.WORLD, tag, tag)
    order = draws.sample(range(500), 500)
    for tag in order:
        rank.MpiIrecv(0, o.WORLD, tag, tag, keys[tag])
    source = source_of(archive.close())
    assert fields(source, 0, "wait", "list") == [([tag],) for tag in order]
    assert fields(source, 0, "recv", "recv_bytes")[1:] == [(tag,) for tag in range(1, 500)]
