"""A job that ends badly leaves a trace that converts and replays."""

import pytest

from capture.capturing import deck_of, helper, record, source
from motifdeck import summarise
from support import MPICH, OPENMPI, SANITIZED, counted, info, motifdeck, replay

STEPS = 50
QUICK_KILL = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}


def die(folder, way, mpi):
    result = record(folder, 2, helper("ring.c", mpi=mpi), STEPS, way, mpi=mpi, status=None, env=QUICK_KILL)
    assert result.returncode != 0
    return source(folder)


@pytest.mark.parametrize(
    ("way", "mpi"),
    [
        *((way, OPENMPI) for way in ("kill", "term", "abort", "crash", "exit", "hang")),
        ("abort", MPICH),
        ("kill", SANITIZED),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_rank_that_dies_loses_no_call(way, mpi, tmp_path):
    run = die(tmp_path / "trace", way, mpi)
    assert not run.complete
    assert run.omitted == {"unfinished_ranks": 2}
    assert summarise(run).pairs[1, 0] == (STEPS, 8 * STEPS)
    last = list(run.events(1))[-1]
    assert (last["op"], last["recv_tag"]) == ("recv", 1)


def test_an_incomplete_trace_says_so_and_replays(tmp_path):
    die(tmp_path / "trace", "kill", OPENMPI)
    assert info(tmp_path / "trace")["complete"] is False
    assert "incomplete" in motifdeck("info", tmp_path / "trace").stdout.lower()
    replay(deck_of(tmp_path / "trace"), 2, count=tmp_path / "replay")
    assert counted(tmp_path / "replay")[1, 0] == (STEPS, 8 * STEPS)


def test_a_rank_with_no_file_is_counted(tmp_path):
    die(tmp_path / "trace", "kill", OPENMPI)
    for path in (tmp_path / "trace").glob("rank-0.*"):
        path.unlink()
    run = source(tmp_path / "trace")
    assert (run.ranks, run.omitted["missing_ranks"], list(run.events(0))) == (2, 1, [])
