"""A job that ends badly leaves a trace that converts and replays."""

import pytest

from capture.capturing import QUICK_KILL, deck_of, helper, node_file, record, source
from motifdeck import Error, summarise
from support import MPICH, OPENMPI, SANITIZED, counted, info, motifdeck, replay

STEPS = 50


def die(folder, way, mpi=OPENMPI, ranks=2, steps=STEPS):
    result = record(folder, ranks, helper("ring.c", mpi=mpi), steps, way, mpi=mpi, status=None, env=QUICK_KILL)
    assert result.returncode != 0
    return source(folder)


@pytest.mark.parametrize(
    ("way", "mpi"),
    [("abort", OPENMPI), ("exit", OPENMPI), ("hang", OPENMPI), ("abort", MPICH), ("kill", SANITIZED)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_rank_that_dies_loses_no_call_but_those_of_its_last_2_seconds(way, mpi, tmp_path):
    run = die(tmp_path / "trace", way, mpi)
    assert not run.complete
    assert summarise(run).pairs[1, 0] == (STEPS, 8 * STEPS)
    last = list(run.events(1))[-1]
    assert (last["op"], last["recv_tag"]) == ("recv", 1)


def test_an_incomplete_trace_says_so_and_replays(tmp_path):
    assert die(tmp_path / "trace", "kill").omitted == {"unfinished_ranks": 2}
    assert info(tmp_path / "trace")["complete"] is False
    assert "incomplete" in motifdeck("info", tmp_path / "trace").stdout.lower()
    replay(deck_of(tmp_path / "trace"), 2, count=tmp_path / "replay")
    assert counted(tmp_path / "replay")[1, 0] == (STEPS, 8 * STEPS)


def test_what_befalls_a_killed_ranks_files(tmp_path):
    die(tmp_path, "kill", ranks=1, steps=50000)
    assert summarise(source(tmp_path)).messages == 50000
    sealed, drafts = node_file(tmp_path), node_file(tmp_path, ".open")
    content = sealed.read_bytes()

    # A rank may be killed in the middle of a write, and its node's other ranks write on after it.
    second = content.index(b"MOTIFTRC", 1)
    sealed.write_bytes(content[:second] + content[second : second + 100] + content[second:] + content[second:-1])
    assert summarise(source(tmp_path)).messages == 50000

    # A node that fails may have written out the drafts, and not the blocks before them.
    sealed.write_bytes(content[:-1])
    assert source(tmp_path).omitted == {"unfinished_ranks": 1, "ranks_with_lost_blocks": 1}
    assert summarise(source(tmp_path)).messages < 50000

    sealed.write_bytes(content)
    drafts.unlink()
    with pytest.raises(Error, match="cut short"):
        source(tmp_path)
