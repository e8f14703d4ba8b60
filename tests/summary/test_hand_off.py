"""Runs the commands of docs/hand-off.md. The vendor has only a compiler, make and one MPI on PATH."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support import MPICH, OPENMPI, ROOT, run

RECORD, BUNDLE, VENDOR, CHECK = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/hand-off.md").read_text(), re.DOTALL)
# What the compiler calls, what unpacks and checks the archive, and what Open MPI looks for before it starts.
TOOLS = ["make", "g++", "as", "ld", "tar", "gzip", "sha256sum", "sed", "grep", "expr", "ssh"]


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner")
    shutil.copy(OPENMPI.compile(Path(__file__).with_name("marked.c")), folder / "app")
    # On a busy machine, the few times of so short a run follow no distribution.
    script = RECORD.replace("compare", "compare --time-tolerance 100%").replace("mpirun", "mpirun.openmpi")
    run("sh", "-ec", script + BUNDLE, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def without_mpi(tmp_path_factory):
    """The objects of the deck library, once one vendor has built them. No MPI changes them, so the next is spared."""
    return tmp_path_factory.mktemp("objects")


def vendor_path(folder, mpi):
    folder.mkdir()
    for tool in filter(None, map(shutil.which, TOOLS)):
        (folder / Path(tool).name).symlink_to(tool)
    # An MPI's commands go by the name that they are called by.
    for tool in ("mpicxx", "mpiexec"):
        (folder / tool).write_text(f'#!/bin/sh\nexec {shutil.which(tool + mpi.suffix)} "$@"\n')
        (folder / tool).chmod(0o755)
    return str(folder)


@pytest.mark.parametrize(("mpi", "library"), [(OPENMPI, "Open MPI"), (MPICH, "MPICH")], ids=["openmpi", "mpich"])
def test_from_a_recorded_run_to_a_vendors_results(owner, without_mpi, tmp_path, mpi, library):
    folder = shutil.copytree(without_mpi, tmp_path / "motifdeck-bundle")
    shutil.copy(owner / "vendor.tar.gz", tmp_path)
    # Unoptimised, the build takes a third of the time.
    env = {"PATH": vendor_path(tmp_path / "bin", mpi), "CXXFLAGS": "-O0", "MPICXX": "mpicxx", "MAKEFLAGS": ""}
    run("/bin/sh", "-ec", VENDOR, cwd=tmp_path, env=env, timeout=900)
    (without_mpi / "deck").mkdir(exist_ok=True)
    for made in folder.glob("deck/*.o"):
        shutil.copy(made, without_mpi / made.relative_to(folder))
    assert VENDOR.splitlines()[-1] in (folder / "README.md").read_text()
    results = json.loads(Path(shutil.copy(folder / "results.json", tmp_path)).read_text())
    assert library in results["mpi_library"]
    assert results["jobs"][0]["p2p"] == {"messages": 4 * 20 * 2, "bytes": 4 * 20 * 3072}
    assert "agree" in run("sh", "-ec", CHECK, cwd=tmp_path).stdout
    assert library in (tmp_path / "bids.html").read_text()
    assert "Private" in (owner / "fidelity.html").read_text()
    assert "Private" not in (owner / "public.html").read_text()
