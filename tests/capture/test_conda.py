"""Programs from conda-forge, which bring their own C++ library and a newer MPI."""

import shutil

import pytest

from capture.capturing import calls, library, source
from capture.test_what_is_kept import check_functions, check_waiting
from support import ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")]

PROGRAM = """
import re
import numpy, scipy.optimize, scipy.sparse.linalg
from mpi4py import MPI

total = MPI.COMM_WORLD.allreduce(scipy.optimize.minimize(scipy.optimize.rosen, numpy.zeros(4)).fun)
MPI.COMM_WORLD.Bcast(bytearray(100))
if MPI.COMM_WORLD.rank == 0:
    loaded = set(re.findall(r"/\\S+\\.so\\S*", open("/proc/self/maps").read()))
    print(total, MPI.Get_library_version(), *sorted(path for path in loaded if "libmotifdeck" not in path), sep="\\n")
"""


def environment(name, *packages):
    prefix = ROOT / "build/conda" / name
    if not (prefix / "bin/mpiexec").exists():
        run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages, timeout=1800)
    return prefix


def test_a_python_program_with_scipy_is_unchanged(tmp_path):
    prefix = environment("python", "python", "scipy", "mpi4py", "openmpi>=5")
    launch = [prefix / "bin/mpiexec", "--map-by", ":oversubscribe", "-n", 2, prefix / "bin/python", "-c", PROGRAM]
    env = {"OMPI_MCA_btl": "self,sm", "OMPI_MCA_pml": "ob1"}
    plain = run(*launch, env=env).stdout
    traced = run("motifdeck", "record", "-o", tmp_path / "t", "--", *launch, env=env)
    assert f"{prefix.resolve()}/lib/libstdc++" in plain
    assert traced.stdout == plain
    assert "a newer version" in traced.stderr
    assert source(tmp_path / "t").complete
    assert {"op": "bcast", "root": 0, "bytes": 100} in calls(tmp_path / "t", 1)


def test_the_calls_of_mpi_5(tmp_path):
    prefix = environment("mpich", "mpich>=5")
    env = {"MPICXX": str(prefix / "bin/mpicxx"), "MPICH_CXX": "c++", "MPICH_CC": "cc"}
    build = ROOT / "build/conda/built"
    run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", env=env)
    run("cmake", "--build", build, "--target", "motifdeck", env=env, timeout=1800)
    built = build / "lib" / library().name
    check_functions(["cc", f"-I{prefix}/include"], built)

    run(prefix / "bin/mpicc", ROOT / "tests/capture/helpers/waiting.c", "-o", tmp_path / "waiting", env=env)
    settings = [f"LD_PRELOAD={built}", f"MOTIFDECK_OUT={tmp_path}/t", f"LD_LIBRARY_PATH={prefix}/lib"]
    run(prefix / "bin/mpiexec", "-n", 2, "env", *settings, tmp_path / "waiting")
    check_waiting(tmp_path / "t")
