"""What the tests share: launching, building programs, and Open MPI's own traffic counters."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from corpus.scoring import ARCHIVES, unpack
from motifdeck_deck import ParsedDeck
from warm_command import run_warm

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
WORKLOADS = ROOT / "tests/workloads"
TESTBED = ROOT / "tests/testbed"
BIN = Path(sys.executable).parent
ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # Not probing for network hardware saves most of a launch's time.
    "OMPI_MCA_pml": "ob1,monitoring",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "^ucx",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "ASAN_OPTIONS": "detect_leaks=0",
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
}

# Third parties' sample logs are not part of the project.
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder ../shared is absent")


def run(*command, status=0, timeout=180, env=None, cwd=None):
    """Run a command to its end, with a timeout. `status` is the exit status that it must give, or None for any."""
    command = [str(word) for word in command]
    with subprocess.Popen(
        command,
        env=os.environ | ENV | (env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            # Launchers pass SIGTERM on to their ranks.
            os.killpg(process.pid, signal.SIGTERM)
            try:
                process.wait(10)
            finally:
                process.kill()
            raise
    return _with_status(subprocess.CompletedProcess(command, process.returncode, stdout, stderr), status)


def _with_status(done, status):
    assert status in (None, done.returncode), f"{done.args} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def motifdeck(*args, status=0, timeout=180, env=None, cwd=None):
    """`run` the command. A benchmark, or a test with an `env` of its own, starts it afresh as a user would."""
    if env is not None or "PYTEST_CURRENT_TEST" not in os.environ:
        return run(BIN / "motifdeck", *args, status=status, timeout=timeout, env=env, cwd=cwd)
    return _with_status(run_warm([str(BIN / "motifdeck"), *map(str, args)], os.environ | ENV, cwd, timeout), status)


def refused(*args, **options):
    """The one message with which the command fails."""
    message = motifdeck(*args, status=1, **options).stderr
    assert "Traceback" not in message
    return message


def info(path, *args):
    return json.loads(motifdeck("info", path, "--json", *args).stdout)


@dataclass(frozen=True)
class Mpi:
    """One MPI, and motifdeck as built for it."""

    name: str
    suffix: str
    build: Path | None = None

    def launcher(self, ranks):
        return [f"mpiexec{self.suffix}", "-n", str(ranks)]

    @property
    def replay(self):
        return self.build / "bin/motifdeck-replay" if self.build else BIN / "motifdeck-replay"

    @cache  # noqa: B019
    def compile(self, source, *flags):
        """Build a C, C++ or Fortran program once for each test process."""
        compiler = {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpifort"}[source.suffix] + self.suffix
        folder = (
            ROOT / "build/programs" / os.environ.get("PYTEST_XDIST_WORKER", "main") / self.name / source.parent.name
        )
        folder.mkdir(parents=True, exist_ok=True)
        program = folder / "".join([source.stem, *filter(str.isalnum, "".join(flags))])
        run(compiler, "-O1", source, "-o", program, *flags, "-lm", cwd=folder)
        return program


OPENMPI = Mpi("openmpi", ".openmpi")
MPICH = Mpi("mpich", ".mpich", ROOT / "build/mpich")
SANITIZED = Mpi("sanitized", ".openmpi", ROOT / "build/sanitized")


def counting(prefix):
    """Launcher options that make Open MPI count each pair's point-to-point traffic; see `counted`."""
    settings = {
        "pml_monitoring_enable": 2,
        "pml_monitoring_enable_output": 3,
        "pml_monitoring_filename": prefix,
        # Other algorithms send with user tags, and would be counted as the program's messages.
        "coll_tuned_use_dynamic_rules": 1,
        "coll_tuned_alltoall_algorithm": 2,
        "coll_tuned_alltoallv_algorithm": 2,
        "fcoll": "individual",
    }
    return [word for name, value in settings.items() for word in ("--mca", name, str(value))]


def counted(prefix):
    """{(sender, receiver): (messages, bytes)}, from the files that `counting` asked for."""
    files = list(prefix.parent.glob(f"{prefix.name}.*.prof"))
    assert files
    pairs = {}
    for line in (line for file in files for line in file.read_text().splitlines() if line.startswith("E\t")):
        _, sender, receiver, size, messages = line.split("\t")[:5]
        pairs[int(sender), int(receiver)] = (int(messages.split()[0]), int(size.split()[0]))
    return pairs


def replay(deck, ranks, *args, mpi=OPENMPI, count=None, **options):
    """Replay a deck file. With `count`, a path prefix, Open MPI counts the traffic there."""
    return run(*mpi.launcher(ranks), *(counting(count) if count else []), mpi.replay, deck, *args, **options)


def expand(text, ranks, **options):
    """Each rank's events from a deck's text, without their line numbers."""
    source = ParsedDeck(text).expand(ranks, **options)
    return [[{k: v for k, v in event.items() if k != "site"} for event in source.events(r)] for r in range(ranks)]


def workload(name, folder, ranks):
    """Prepare a production code's run in `folder`, and return its command."""
    script = WORKLOADS / f"{name}.sh"
    run("sh", script, "prepare", folder, ranks)
    return run("sh", script, "command").stdout.split()


def corpus_runs(code, folder):
    """Unpack a real code's recordings from tests/corpus into `folder`, and return its traces, smallest first."""
    return unpack(ARCHIVES[code], folder)


@cache
def has_testbed():
    """Whether this machine lets tests/testbed make its hosts, which takes root and iproute2."""
    return run(TESTBED, 1, "1gbit", "true", status=None).returncode == 0


def on_testbed(hosts, rate, *command, trunk=None, env=None, **options):
    """`run` a command on the head node of a private cluster, or skip the test where none can be made."""
    if not has_testbed():
        pytest.skip("tests/testbed needs root, iproute2 and network namespaces")
    return run(TESTBED, hosts, rate, *command, env=(env or {}) | {"TRUNK": trunk or ""}, **options)
