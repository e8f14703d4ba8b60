"""The estimate of a deck that is too long to count: it takes any deck, and its totals are near the true ones."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from capture.capturing import record
from every_command import through_every_command
from motifdeck import open_run
from summary.summary_support import saved
from support import BIN, ENV, OPENMPI, corpus_runs, motifdeck

SEND = "[OP] sendrecv to=rank from=rank"


def counted(folder, text, work, ranks=1):
    run = open_run(saved(folder, text), ranks)
    run.work = work
    return run.facts


def refilled_slots(steps):
    """Eight receives in flight, which are waited for and posted again in an order that follows the data."""
    draws = random.Random(1)
    turns = [draws.randrange(100, 200) for _ in range(steps)]
    slots = " ".join(str(draws.randrange(8)) for _ in range(sum(turns)))
    return f"""
        [TABLE] turns *: {" ".join(map(str, turns))}
        [TABLE] waited *: {slots}
        [TABLE] posted *: {slots}
        [PROC] post slot=0
          [OP] irecv from=rank bytes=4 request=slot
          [OP] send to=rank bytes=4
        [END]
        [LOOP] {steps}
          [CALL] post slot=i iterations=8
          [LOOP] turns
            [OP] wait requests=waited
            [CALL] post slot=posted
          [END]
          [OP] wait
        [END]
    """


DECKS = {
    "refilled slots": refilled_slots(300),
    "requests that a later loop waits for": """
        [OP] irecv from=rank bytes=8 request=i iterations=30000
        [OP] send to=rank bytes=8 iterations=30000
        [OP] wait requests=i iterations=30000
        [OP] irecv from=rank bytes=8 request=i iterations=30000
        [OP] send to=rank bytes=8 iterations=30000
        [OP] wait""",
    "a communicator made in one iteration": f"""
        [LOOP] 100000
          [OP] comm_dup new=1 if=i==54321
          {SEND} bytes=8
        [END]
        [OP] comm_free comm=1""",
    "counts that change late": f"[TABLE] t *: 1*60000 9*40000\n[LOOP] 100000\n{SEND} bytes=8 iterations=t\n[END]",
    "a condition that holds late": f"[TABLE] t *: 0*70000 1*30000\n[LOOP] 100000\n{SEND} bytes=8 if=t\n[END]",
    "a short period": f"[TABLE] t *: 0 0 1\n[LOOP] 100000\n{SEND} bytes=8 if=t\n[END]",
    "sizes that grow": f"{SEND} bytes=i iterations=100000",
    "a table that two loops share": f"""
        [TABLE] t *: 8*100000 800*100000
        {SEND} bytes=t iterations=100000
        {SEND} bytes=t iterations=100000""",
    "procedures in procedures": f"""
        [TABLE] t *: 2*500 6*500
        [PROC] inner n=1
          {SEND} bytes=8*n iterations=n
        [END]
        [PROC] outer n=1
          [CALL] inner n=n iterations=50
        [END]
        [CALL] outer n=3 iterations=1000
        [LOOP] 1000
          [CALL] outer n=2 iterations=t
        [END]""",
    "odd periods": f"""
        [LOOP] 100003
          [EVERY] 7 at=2
            {SEND} bytes=1000
            [EVERY] 49000 at=2
              {SEND} bytes=1e7
            [END]
          [ELSE]
            {SEND} bytes=10
          [END]
        [END]""",
    "compute with no call": "[OP] send to=none gap=1us iterations=100000\n[OP] barrier",
}


@pytest.mark.parametrize("name", DECKS)
def test_an_estimate_is_near_the_full_count(tmp_path, name):
    full, estimate = (counted(tmp_path, DECKS[name], work) for work in (None, 49_000))
    assert estimate["estimated"] and not full["estimated"]
    for part, key in (("p2p", "messages"), ("p2p", "bytes"), ("time", "compute_seconds")):
        # Loops of random length are judged by about a dozen, which differ by a fifth.
        assert estimate[part][key] == pytest.approx(full[part][key], rel=0.15 if name == "refilled slots" else 0.05)


def test_every_command_takes_a_deck_that_cannot_be_cut_anywhere():
    through_every_command(refilled_slots(10), 2)


@pytest.mark.parametrize(
    ("program", "ranks"), [("bundle_receive_same", 9), ("bundle_request_in_flight", 4), ("estimate_waitany", 1)]
)
def test_every_command_takes_the_deck_of_a_program(tmp_path, program, ranks):
    record(tmp_path / "trace", ranks, OPENMPI.compile(Path(__file__).parent.parent / f"convert/programs/{program}.c"))
    motifdeck("convert", tmp_path / "trace", "-o", tmp_path / "run.deck")
    through_every_command(tmp_path / "run.deck")


@pytest.mark.parametrize("code", ["snap", pytest.param("amg", marks=pytest.mark.slow)])
def test_every_command_takes_the_exact_deck_of_a_real_code(tmp_path, code):
    motifdeck("convert", corpus_runs(code, tmp_path)[0], "--exact", "-o", tmp_path / "run.deck")
    through_every_command(tmp_path / "run.deck")


def test_a_sample_of_ranks_stands_for_all_pairs(tmp_path):
    facts = counted(tmp_path, "[MOTIF] halo2d grid=200,200 bytes=8", 300_000, 40_000)
    assert facts["estimated"] and facts["p2p"]["pairs"] == pytest.approx(4 * 199 * 200, rel=0.02)


ENDLESS = "[RANKS] 2\n[LOOP] 1e15\n[IF] i<0\n[OP] barrier\n[END]\n[END]"


def test_a_loop_with_no_events_is_estimated(tmp_path):
    facts = counted(tmp_path, ENDLESS, 100_000, 2)
    assert (facts["estimated"], facts["calls"]) == (True, 0)


@pytest.mark.parametrize(
    ("words", "stop"),
    [
        (["report", "--full", "-o", "out"], signal.SIGINT),
        (["export", "--to", "goal", "-o", "out"], signal.SIGTERM),
    ],
)
def test_a_loop_with_no_events_can_be_stopped_and_leaves_nothing(tmp_path, words, stop):
    def cpu_seconds(process):
        return int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]) / os.sysconf("SC_CLK_TCK")

    deck = saved(tmp_path, ENDLESS)
    command = [BIN / "motifdeck", *words, deck]
    # A shell starts a background job with Ctrl-C ignored.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, env=ENV, stderr=subprocess.PIPE, **heed) as process:
        try:
            while process.poll() is None and (len(list(tmp_path.iterdir())) == 1 or cpu_seconds(process) < 2):
                time.sleep(0.05)
            process.send_signal(stop)
            assert b"Traceback" not in process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode != 0 and list(tmp_path.iterdir()) == [deck]
