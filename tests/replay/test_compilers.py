"""A bundle builds and runs with the compilers that vendors have."""

import json
import os
import shutil
import tarfile
from functools import cache

import pytest

from support import MPICH, OPENMPI, ROOT, motifdeck, run

DECK = """
    [MOTIF] halo3d cells=8 fields=1
    [MOTIF] compute time=1.5e2us
    [MOTIF] allreduce bytes=8
    [MOTIF] write bytes=1KiB
"""


@cache
def gcc8():
    """RHEL 8's compiler, with its own libstdc++ headers: the one that $GCC8 names, or conda-forge's."""
    if "GCC8" in os.environ:
        return os.environ["GCC8"]
    compiler = next((ROOT / "build/gcc8/bin").glob("*-conda-linux-gnu-g++"), None)
    if not compiler and not shutil.which("micromamba"):
        pytest.skip("set GCC8 to GCC 8's g++, or install micromamba")
    if not compiler:
        run("micromamba", "create", "-y", "-p", ROOT / "build/gcc8", "-c", "conda-forge", "gxx_linux-64=8", timeout=900)
    return next((ROOT / "build/gcc8/bin").glob("*-conda-linux-gnu-g++"))


def clang():
    return shutil.which("clang++") or shutil.which("clang++-14") or pytest.skip("there is no clang++")


@pytest.mark.slow
@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
@pytest.mark.parametrize("compiler", [gcc8, clang], ids=["gcc8", "clang"])
def test_the_bundle_builds_and_replays(tmp_path, compiler, mpi):
    (tmp_path / "run.deck").write_text(DECK)
    motifdeck("bundle", "run.deck", "--ranks", 4, "-o", "bundle.tar.gz", cwd=tmp_path)
    with tarfile.open(tmp_path / "bundle.tar.gz") as bundle:
        (deck,) = (tmp_path / name for name in bundle.getnames() if name.endswith(".deck"))
    run("tar", "xf", "bundle.tar.gz", cwd=tmp_path)
    # conda-forge's linker cannot read this machine's C library, and its own is older than the MPI needs.
    flags = ["LDFLAGS=-B/usr/bin -Wl,--allow-shlib-undefined"] if compiler is gcc8 else []
    env = {"OMPI_CXX": str(compiler()), "MPICH_CXX": str(compiler()), "MAKEFLAGS": ""}
    run("make", f"MPICXX=mpicxx{mpi.suffix}", "CXXFLAGS=-O0", *flags, cwd=deck.parent, env=env, timeout=900)

    program = deck.parent / "motifdeck-replay"
    assert (" 8." if compiler is gcc8 else "clang") in run("readelf", "-p", ".comment", program).stdout
    found = json.loads(run(*mpi.launcher(4), program, deck, "--verify", "--json", "-", cwd=tmp_path).stdout)
    assert found["verified"]["payload_bytes"] > 0 and found["jobs"][0]["io"]["bytes_written"] == 4096
