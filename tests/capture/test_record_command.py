"""`motifdeck record` and `motifdeck lib`."""

import os
import re
import signal
import subprocess

import pytest

from capture.capturing import LOOPBACK, helper, library, source
from motifdeck import recording
from motifdeck.formats import open_input
from support import BIN, MPICH, OPENMPI, motifdeck, refused, run

# The launchers take this address for another host, and the agent runs their daemon here.
REMOTE = "127.0.0.2"
THROUGH_A_HANDLE = """
import ctypes
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
mpi.MPI_Finalize()
"""


@pytest.fixture
def agent(tmp_path):
    """Stands in for ssh: it starts in another folder, with none of the caller's environment."""
    script = tmp_path / "agent"
    script.write_text(
        '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nshift\n'
        f'touch "{tmp_path}/used"\ncd /\nexec env -i PATH=/usr/bin:/bin HOME="{tmp_path}" sh -c "$*"\n'
    )
    script.chmod(0o755)
    return script


def test_the_exit_status_passes_on_and_a_second_run_is_refused(tmp_path):
    command = ["record", "-o", "new/trace", "--", *OPENMPI.launcher(1), helper("ring.c"), 5, 9]
    assert "sum 32" in motifdeck(*command, cwd=tmp_path, status=9).stdout
    assert "already holds a trace" in refused(*command, cwd=tmp_path)
    assert source(tmp_path / "new/trace").complete


def test_settings_reach_open_mpis_remote_ranks(agent, tmp_path):
    launch = ["mpirun.openmpi", "--mca", "plm_rsh_agent", agent, "--host", f"{REMOTE}:2", "-x", "OWN=1", "-n", 2]
    motifdeck(
        "record", "-o", "t", "--timing", "summary", "--", *launch, helper("ring.c"), 5, cwd=tmp_path, env=LOOPBACK
    )
    opened = open_input(tmp_path / "t")
    assert (tmp_path / "used").exists()
    assert (opened.source.ranks, opened.source.complete, opened.details["timing"]) == (2, True, "summary")


@pytest.mark.parametrize("options", [[], ["-genvnone", "-genv", "LD_PRELOAD", "libm.so.6"]], ids=["plain", "own"])
def test_settings_reach_mpichs_remote_ranks(options, agent, tmp_path):
    launch = ["mpiexec.mpich", "-launcher", "ssh", "-launcher-exec", agent, "-iface", "lo", "-hosts", REMOTE, "-n", 2]
    launch += options
    run(*launch, helper("ring.c", mpi=MPICH), 5, env=recording.environment({}, library(MPICH), tmp_path / "t"))
    assert (tmp_path / "used").exists()
    assert source(tmp_path / "t").complete


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["true"], "started no program that called MPI_Init"),
        (["sh", "-c", "mpiexec.openmpi -n 2 true"], "the ranks never called MPI_Init"),
        (["mpiexec.openmpi", "-n", 1, "/usr/bin/python3", "-c", THROUGH_A_HANDLE], "through a handle from dlopen"),
        (
            ["mpiexec.mpich", "-n", 2, lambda: helper("ring.c", mpi=MPICH), 5],
            "built for Open MPI, but the program uses MPICH",
        ),
    ],
    ids=["no launcher", "no MPI", "handle", "other MPI"],
)
def test_a_command_that_records_nothing_fails_with_the_reason(command, reason, tmp_path):
    message = refused("record", "-o", tmp_path / "t", "--", *(word() if callable(word) else word for word in command))
    assert re.search(f"nothing was recorded: .*{reason}", message)
    assert not (tmp_path / "t").exists()


def test_a_command_that_cannot_start(tmp_path):
    assert "cannot run 'no-such-program'" in refused("record", "-o", tmp_path / "t", "--", "no-such-program")
    assert not (tmp_path / "t").exists()


def test_the_program_runs_although_the_folder_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    result = motifdeck("record", "-o", tmp_path / "file/t", "--", "echo", "ran", status=1)
    assert (result.stdout, result.stderr.count("motifdeck: cannot record")) == ("ran\n", 1)


def test_a_trace_that_is_cut_short_fails_the_command(tmp_path):
    faulty = ["env", f"LD_PRELOAD={helper('faulty_store.c', '-shared', '-fPIC')}", "FAULT=full"]
    message = refused("record", "-o", tmp_path / "t", "--", *faulty, helper("irregular.c"), 50000)
    assert re.search("the trace is not whole: .*No space left on device", message)


def test_a_signal_reaches_the_command(tmp_path):
    command = [BIN / "motifdeck", "record", "-o", tmp_path / "t", "--", "sh", "-c", "echo ready; exec sleep 100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


def test_lib_names_the_library():
    assert os.access(motifdeck("lib").stdout.strip(), os.R_OK)
