"""A job without MPI, of which Darshan writes a log for each process."""

import shutil

import pytest

from darshan_logs import LogWriter, in_turn
from motifdeck import Error
from motifdeck.formats import open_input
from motifdeck.formats.darshan import prepare
from motifdeck_deck import ParsedDeck
from support import motifdeck

KIB = 1 << 10


def job(folder, dxt=False):
    """One process writes a file; two that start 3 s later read it."""
    logs = [LogWriter(1, seconds=2, start_s=1000), *(LogWriter(1, seconds=5, start_s=1003) for _ in range(2))]
    logs[0].accesses("data", 0, in_turn(8, KIB), dxt=dxt)
    for k in (1, 2):
        logs[k].accesses("data", 0, reads=in_turn(4 * k, KIB), dxt=dxt)
    for log in logs:
        log.heat("POSIX", 0.1, [0, KIB])
    return [log.write(folder / f"{name}.darshan") for log, name in zip(logs, "zab", strict=True)]


@pytest.mark.parametrize("dxt", [False, True])
def test_each_log_is_a_rank_in_order_of_start(tmp_path, dxt):
    prepared = prepare([open_input(path) for path in reversed(job(tmp_path, dxt))])
    source = prepared.source or ParsedDeck(prepared.deck.text()).expand(3)
    events = [[event for event in source.events(rank) if event["op"] != "compute"] for rank in range(3)]
    assert [[event["op"] for event in own] for own in events] == [
        ["open", *["write"] * 8, "close", "barrier"],
        ["barrier", "open", *["read"] * 4, "close"],
        ["barrier", "open", *["read"] * 8, "close"],
    ]
    assert {event["file"] for own in events for event in own if event["op"] == "open"} == {0}
    assert prepared.notes == {"process_logs": "3"}
    assert max(sum(e.get("gap_ns", 0) for e in source.events(r)) for r in range(3)) == pytest.approx(8e9, rel=0.02)


def test_the_command_takes_the_logs_or_their_folder(tmp_path):
    (tmp_path / "logs").mkdir()
    motifdeck("convert", *job(tmp_path / "logs"), "-o", tmp_path / "job.deck")
    assert "[RANKS] 3" in (tmp_path / "job.deck").read_text()
    assert open_input(tmp_path / "logs").details["io"]["bytes_read"] == 12 * KIB


def test_a_copy_and_a_whole_job_are_refused(tmp_path):
    first = job(tmp_path)[0]
    with pytest.raises(Error, match="the same log"):
        prepare([open_input(first), open_input(shutil.copy(first, tmp_path / "copy.darshan"))])
    whole = LogWriter(2)
    whole.accesses("data", 1, in_turn(1, 1))
    with pytest.raises(Error, match="whole job of 2 ranks"):
        prepare([open_input(first), open_input(whole.write(tmp_path / "whole.darshan"))])
