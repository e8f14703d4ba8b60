"""Which of a log's records are the program's own I/O."""

import pytest

from darshan_logs import LogWriter, in_turn
from motifdeck import summarise

KIB, MIB = 1 << 10, 1 << 20


def used(source):
    """The calls and bytes of each interface and direction."""
    totals = {}
    for rank in range(source.ranks):
        apis = {}
        for event in source.events(rank):
            if event["op"] == "open":
                apis[event["made"]] = event.get("api", "posix")
            elif event["op"] in ("read", "write"):
                calls, size = totals.get(key := (apis[event["handle"]], event["op"]), (0, 0))
                totals[key] = (calls + 1, size + event["bytes"])
    return totals


@pytest.mark.parametrize("dxt", [False, True])
def test_writes_that_bypass_mpiio_are_kept(converted, dxt):
    log = LogWriter(2)
    for rank in range(2):
        reads = in_turn(1, 4 * KIB, rank * 4 * KIB, at_s=0.5)
        log.accesses("mixed", rank, in_turn(8, MIB, rank * 8 * MIB), reads, dxt=dxt, OPENS=2)
        log.accesses("mixed", rank, reads=reads, module="MPI-IO", dxt=dxt, COLL_OPENS=1, INDEP_OPENS=0)
    done = converted(log)
    assert used(done.source) == {("posix", "write"): (16, 16 * MIB), ("mpiio", "read"): (2, 8 * KIB)}
    assert done.notes == {"bypassed_files": "1"}
    summary = summarise(done.source)
    assert (len(summary.files), summary.io["open"].calls, summary.collectives["barrier"].calls > 0) == (1, 4, True)


def test_the_librarys_own_reads_and_padding_are_left_to_it(converted):
    log = LogWriter(1)
    log.accesses("a", 0, in_turn(2, KIB, takes_s=0.1, every_s=0.1), module="MPI-IO")
    log.accesses("a", 0, in_turn(2, MIB, at_s=0.15, every_s=0.1), in_turn(2, MIB, at_s=0.11, every_s=0.1))
    done = converted(log)
    assert used(done.source) == {("mpiio", "write"): (2, 2 * KIB)}
    assert done.notes == {"library_bytes": str(4 * MIB - 2 * KIB)}


@pytest.mark.parametrize("at_s", [0.15, 0.6])
def test_writes_outside_mpiios_calls_are_the_programs(converted, at_s):
    log = LogWriter(1)
    log.accesses("a", 0, in_turn(2, KIB, every_s=0.3), module="MPI-IO")
    log.accesses("a", 0, in_turn(8, MIB, at_s=at_s))
    assert used(converted(log).source) == {("posix", "write"): (8, 8 * MIB)}


def test_tracers_files_are_set_aside_unless_they_are_the_input(converted):
    log = LogWriter(1)
    traces = ["t/rank-0.trace", "p_trace/eztrace_log/0.evt", "scorep-1/profile.cubex", "own.otf2", "own/3.evt"]
    for name in [*traces, "dumpi-2026.12.31.10.23.49-0000.bin", "profile.0.0.0"]:
        log.accesses(name, 0, in_turn(1, 1000))
    for name in ("state-0000.bin", "mesh.def", "steps/3.evt", "ray.trace"):
        log.accesses(name, 0, in_turn(1, 10))
    log.accesses("given/traces.otf2", 0, reads=in_turn(1, 7))
    done = converted(log)
    assert used(done.source) == {("posix", "write"): (4, 40), ("posix", "read"): (1, 7)}
    assert done.notes == {"tracer_files": "7"}


@pytest.mark.parametrize("dxt", [False, True])
def test_folders_and_data_syncs_are_kept(converted, dxt):
    log = LogWriter(4)
    for rank in range(4):
        for k in range(3):
            log.accesses(f"dir{rank}/f{k}", rank, in_turn(2, KIB, at_s=0.1 * (k + 1)), dxt=dxt, FDSYNCS=1)
    done = converted(log)
    events = [list(done.source.events(rank)) for rank in range(4)]
    folders = [{event["folder"] for event in own if event["op"] == "open"} for own in events]
    assert folders == [{12}, {13}, {14}, {15}]
    assert [event.get("dsync") for event in events[2] if event["op"] == "sync"] == [True] * 3
    assert dxt or "TABLE" not in done.text
