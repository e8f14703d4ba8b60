"""Records, converts and replays each program in programs/. A new case is one short program there.

A program's comments say what to expect of it:

    0: send to=1 bytes=8 !mode   rank 0 has such an event (without `mode`), after those named above it
    ranks: 2                     the default is 3
    counters: no                 Open MPI's counters miss some of its messages, or add a collective's
    messages: 18                 the total, worked out by hand
    threads: 3                   threads per rank
    omitted: NAME                what the trace counts but does not hold
    env: NAME=VALUE              a setting for its launches
    needs: mpi4 or mpi4py        MPI 4's calls, or Debian's mpi4py
"""

import re
from collections import Counter
from pathlib import Path

import pytest

from capture.capturing import deck_of, helper, library, record, source
from every_command import through_every_command
from motifdeck import summarise
from motifdeck_deck import ParsedDeck
from support import MPICH, OPENMPI, SANITIZED, counted

PROGRAMS = sorted(path for path in (Path(__file__).parent / "programs").glob("*.*") if path.suffix != ".h")
# A deck from one MPI replays under the other.
PAIRS = [(OPENMPI, MPICH), (MPICH, OPENMPI), (SANITIZED, SANITIZED)]
# What a replay must repeat of a collective or one-sided call.
REPEATED = ("op", "bytes", "recv_bytes", "root", "to", "offset", "type", "reduce")


def comments(program, key):
    return re.findall(rf"(?://|!|#) ({key}): (.*)", program.read_text())


def setting(program, key, default=None):
    return dict(comments(program, key)).get(key, default)


def fits(event, expected):
    op, *fields = expected.split()
    shown = {f"{key}={value}".replace(" ", "") for key, value in event.items()}
    return event["op"] == op and all(field[1:] not in event if field[0] == "!" else field in shown for field in fields)


def check_events(program, run):
    expectations = comments(program, r"\d+")
    assert expectations
    for rank in range(run.ranks):
        events = list(run.events(rank))
        rest = iter(events)
        for expected in (text for who, text in expectations if int(who) == rank):
            assert any(fits(event, expected) for event in rest), "\n".join(map(str, [expected, *events[:200]]))
        assert events[-1]["op"] == "compute"


def group_calls(run):
    summary = summarise(run)
    return Counter(
        (rank, *map(event.get, REPEATED))
        for rank in range(run.ranks)
        for event in run.events(rank)
        if event["op"] in summary.collectives or event["op"] in ("put", "get", "accumulate", "get_accumulate")
    )


def check_program(program, recorder, replayer, folder):
    ranks = int(setting(program, "ranks", 3))
    command = ["/usr/bin/python3", program] if program.suffix == ".py" else [recorder.compile(program)]
    env = dict(text.split("=") for _, text in comments(program, "env"))
    witnessed = setting(program, "counters") != "no"

    def recorded(name, mpi, *command):
        count = folder / name if witnessed and mpi.suffix == ".openmpi" else None
        record(folder / f"{name}.trace", ranks, *command, mpi=mpi, count=count, cwd=folder, env=env)
        run = source(folder / f"{name}.trace")
        if count:
            assert summarise(run).pairs == counted(count)
        return run

    run = recorded("run", recorder, *command)
    check_events(program, run)
    assert list(run.omitted) == setting(program, "omitted", "").split()
    assert run.complete == ("pcontrol_pauses" not in run.omitted)
    assert (run.ranks_per_node, run.threads_per_rank) == (ranks, int(setting(program, "threads", 1)))
    if messages := setting(program, "messages"):
        assert summarise(run).messages == int(messages)

    deck = deck_of(folder / "run.trace")
    if recorder is not SANITIZED:
        through_every_command(deck)
    again = recorded("replay", replayer, replayer.replay, deck)
    assert summarise(again).pairs == summarise(run).pairs
    # The replay program adds collectives of its own.
    assert not group_calls(run) - group_calls(again)


@pytest.mark.parametrize(
    ("program", "recorder", "replayer"),
    [
        pytest.param(program, recorder, replayer, id=f"{program.stem}-{recorder.name}")
        for program in PROGRAMS
        for recorder, replayer in PAIRS
        if {"mpi4": MPICH, "mpi4py": OPENMPI}.get(setting(program, "needs"), recorder) is recorder
    ],
)
def test_program(program, recorder, replayer, tmp_path):
    check_program(program, recorder, replayer, tmp_path)


def test_a_thread_that_is_held_up_after_posting_loses_no_message(tmp_path):
    tool = helper("late_return.c", "-shared", "-fPIC", "-DTOOL")
    record(tmp_path / "trace", 2, helper("late_return.c"), settings={"LD_PRELOAD": f"{library()}:{tool}"})
    deck = ParsedDeck(deck_of(tmp_path / "trace").read_text()).expand(2)
    assert summarise(deck).pairs == {(0, 1): (3, 3), (1, 0): (3, 3), (1, 1): (2, 2)}
