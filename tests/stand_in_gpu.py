"""Stand-in CUDA and HIP drivers, and an MPI that takes their device memory (tests/replay/gpu)."""

import os
from collections import Counter
from functools import cache
from pathlib import Path

from support import ROOT, run

SOURCES = ROOT / "tests/replay/gpu"
BUILT = ROOT / "build/programs" / os.environ.get("PYTEST_XDIST_WORKER", "main") / "gpu"
DRIVERS = {
    "cuda": ("libcuda.so.1", "cuda.c"),
    "hip": ("libamdhip64.so.6", "hip.c"),
    "hip5": ("libamdhip64.so.5", "hip.c", "-DROCM=5"),
}


def shared_library(path, *words):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("cc", "-shared", "-fPIC", "-pthread", f"-Wl,-soname,{path.name}", "-o", path, *words, "-ldl", cwd=SOURCES)
    return path


@cache
def driver(name):
    """The library, alone in its folder: link to it, or put the folder in LD_LIBRARY_PATH."""
    file, *words = DRIVERS[name]
    return shared_library(BUILT / name / file, "devices.c", *words)


@cache
def aware_mpi():
    """The library for LD_PRELOAD, after the recorder if both are there."""
    return shared_library(BUILT / "libaware_mpi.so", "aware_mpi.c")


def gpu_calls(prefix, rank):
    """What aware_mpi.c wrote for AWARE_LOG."""
    log = Path(f"{prefix}.{rank}")
    return Counter(log.read_text().splitlines() if log.exists() else [])
