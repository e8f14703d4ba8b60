"""Bad input gets one message, and a replay that cannot go on ends."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from motifdeck import __version__
from replay.replaying import ALONE, complaint, launch, results
from support import ENV, MPICH, OPENMPI, run

BARRIER = "[MOTIF] barrier\n"


def test_help_and_version():
    assert "Examples:" in run(OPENMPI.replay, "--help").stdout
    assert run(OPENMPI.replay, "--version").stdout == f"motifdeck-replay {__version__}\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--repeat 3", "no option --repeat"),
        ("--repeats 1.5", "whole number"),
        ("--scale-bytes -1", "not '-1'"),
        ("--json --force", "--json needs a value"),
        ("--set n", "NAME=VALUE"),
        ("other.deck", "give one deck"),
    ],
)
def test_bad_usage(tmp_path, options, words):
    assert words in complaint(tmp_path, BARRIER, 1, *options.split(), status=2)


@pytest.mark.parametrize(
    ("text", "ranks", "options", "words"),
    [
        ("", 1, "", "test.deck is empty"),
        ("\n[MOTIF] alreduce", 2, "", "test.deck:2: there is no motif 'alreduce'"),
        ("[RANKS] 4\n" + BARRIER, 2, "", "needs 4 ranks, but was launched on 2; use mpirun -n 4"),
        ("[RANKS] 1\n" + BARRIER, 2, "", "needs 1 rank, but was launched on 2"),
        ("[NID_LIST] 0-5\n" + BARRIER, 1, "", "names node 5, but the launch has 1 node"),
        (f"[JOB_NAME] a\n[NID_LIST] 0\n{BARRIER}[JOB_NAME] b\n[NID_LIST] 0\n{BARRIER}", 1, "", "node 0"),
        ("[CONGESTOR]\n" + BARRIER, 1, "", "every job is a congestor"),
        ("[OP] recv from=0 bytes=1", 1, "", "test.deck:1: "),
        ("[PARAMS] steps=1\n" + BARRIER, 1, "--set step=2", "did you mean 'steps'"),
        ("[MOTIF] plugin library=./evil.so", 1, "", "a deck cannot load code"),
        (BARRIER, 1, "--plugin missing.so", "missing.so"),
        ("[MOTIF] allreduce bytes=1TiB", 1, "", "not enough memory"),
        (BARRIER, 1, "--json missing/out.json", "cannot write it"),
        (BARRIER, 1, "--json test.deck --force", "is the deck"),
    ],
)
def test_a_deck_that_cannot_run(tmp_path, text, ranks, options, words):
    assert words in complaint(tmp_path, text, ranks, "--csv", "out.csv", *options.split())
    assert [path.name for path in tmp_path.iterdir()] == ["test.deck"]


def test_a_missing_deck(tmp_path):
    assert "none.deck: No such file" in run(*MPICH.launcher(2), MPICH.replay, tmp_path / "none.deck", status=1).stderr


def test_results_are_replaced_only_by_force(tmp_path):
    (tmp_path / "out.json").write_text("mine")
    assert "add --force" in complaint(tmp_path, BARRIER, 1, "--json", "out.json")
    assert (tmp_path / "out.json").read_text() == "mine"
    assert not launch(tmp_path, BARRIER, 1, "--json", "out.json", "--force", "--quiet").stdout
    assert "figure_of_merit" in (tmp_path / "out.json").read_text()
    assert len(list(tmp_path.iterdir())) == 2


# The check before the run cannot look this far, and the calls cost next to nothing.
FAR_INTO_THE_RUN = "[LOOP] 600000\n[OP] poll count=0\n[END]\n"


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_a_stall_is_named_while_a_congestor_runs_on(tmp_path, mpi):
    text = f"""[JOB_NAME] stuck\n{FAR_INTO_THE_RUN}[OP] recv from=1 on=0\n[OP] recv from=0 on=1\n[OP] send to=1-rank
        [JOB_NAME] noise\n[CONGESTOR]\n[MOTIF] compute time=1ms"""
    message = complaint(tmp_path, text, 3, "--stall-timeout", "0.5", mpi=mpi)
    assert message.startswith("test.deck:5: the replay has stalled: rank 0 of job stuck ")
    assert "rank 1 in recv at line 6" in message


def test_waiting_for_a_rank_that_computes_is_no_stall(tmp_path):
    found = results(tmp_path, "[MOTIF] compute time=3s on=1\n" + BARRIER, 2, "--stall-timeout", "2")
    assert found["jobs"][0]["seconds"] >= 3


def test_a_fault_far_into_the_run_is_reported_once(tmp_path):
    text = "[LOOP] 700000\n[OP] compute time=0\n[OP] allreduce bytes=600000-i if=i>600000\n[END]\n"
    assert complaint(tmp_path, text, 2).startswith("test.deck:3: ")


def peak_memory_once_running(folder, text, cpu_seconds):
    """A replay's peak resident kB after it has used this much processor time."""
    (folder / "test.deck").write_text(text)
    with subprocess.Popen([OPENMPI.replay, folder / "test.deck"], env=os.environ | ENV | ALONE) as process:
        try:
            peaks = []
            for seconds in cpu_seconds:
                while used_seconds(process.pid) < seconds:
                    assert process.poll() is None
                    time.sleep(0.05)
                peaks.append(int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]))
            return peaks
        finally:
            process.kill()


def used_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def test_a_billion_iterations_take_constant_memory_and_share_buffers(tmp_path):
    text = (
        "[MOTIF] bcast bytes=30MB\n" * 20
        + """
        [LOOP] 1e9
          [OP] irecv from=0 bytes=uniform(1,9000) layout=strided
          [OP] send to=0 bytes=uniform(1,9000) detached=yes
          [OP] iallgatherv bytes=i%1000
          [OP] wait
        [END]
    """
    )
    early, late = peak_memory_once_running(tmp_path, text, [1, 2])
    assert late - early < 2000 and late < 120_000


def test_sigterm_removes_the_scratch_folder(tmp_path):
    (tmp_path / "test.deck").write_text("[MOTIF] write bytes=100\n[MOTIF] compute time=100s\n")
    command = [OPENMPI.replay, "test.deck", "--json", "out.json"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | ENV | ALONE) as process:
        while not any(tmp_path.glob("*/*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["test.deck"]
