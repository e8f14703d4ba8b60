"""Production codes record, convert and replay, with Open MPI's counters as the witness."""

import pytest

from capture.capturing import deck_of, record, source
from motifdeck import summarise
from support import counted, replay, workload

RANKS = 4
LONG = ("gromacs_water", "qe_silicon")


@pytest.mark.parametrize(
    "name", ["h5py_heat", "hpcc", "lammps_latency", *(pytest.param(name, marks=pytest.mark.slow) for name in LONG)]
)
def test_workload(name, tmp_path):
    command = workload(name, tmp_path / "run", RANKS)
    record(tmp_path / "trace", RANKS, *command, count=tmp_path / "code", cwd=tmp_path / "run", timeout=900)
    run = source(tmp_path / "trace")
    assert run.complete
    traffic = counted(tmp_path / "code")
    assert summarise(run).pairs == traffic

    deck = deck_of(tmp_path / "trace")
    replay(deck, RANKS, "--scale-compute", 0, "--io-dir", tmp_path, count=tmp_path / "replay", timeout=900)
    replayed = counted(tmp_path / "replay")
    assert replayed == {pair: (count, pytest.approx(size, rel=0.01)) for pair, (count, size) in traffic.items()}
