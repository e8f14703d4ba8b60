"""A job script's launches are recorded apart."""

import json

import pytest

from capture.capturing import helper, node_file, record, source
from motifdeck import Error, summarise
from motifdeck.formats.trace import steps
from support import MPICH, motifdeck, refused


def messages(folder):
    return [summarise(source(step.path)).messages for step in steps(folder)]


def test_steps_in_turn_and_at_once(tmp_path):
    launch = f"mpiexec.openmpi -n 2 {helper('ring.c')}"
    script = f"{launch} 10; {launch} 20 & {launch} 30; wait; {helper('ring.c')} 40"
    assert "recorded 4 steps" in motifdeck("record", "-o", "t", "--", "sh", "-c", script, cwd=tmp_path).stderr
    trace = tmp_path / "t"
    assert [step.path.name for step in steps(trace)] == ["step-1", "step-2", "step-3", "step-4"]
    assert messages(trace) in ([22, 42, 62, 41], [22, 62, 42, 41])

    listed = json.loads(motifdeck("info", trace, "--json").stdout)["steps"]
    assert [(step["ranks"], step["program"]) for step in listed] == [(2, "ring")] * 3 + [(1, "ring")]
    assert "name one of them" in refused("convert", trace, "-o", tmp_path / "deck")
    motifdeck("convert", trace / "step-2", "-o", tmp_path / "deck")

    # Each file says which step it is of.
    stray = next((trace / "step-2").iterdir())
    stray.rename(trace / "step-1/node-0000000000000000.trace")
    with pytest.raises(Error, match="are from different runs"):
        source(trace / "step-1")


def test_mpichs_launches_have_names_too(tmp_path):
    for count in (10, 20):
        record(tmp_path, 2, helper("ring.c", mpi=MPICH), count, mpi=MPICH)
    assert messages(tmp_path) == [22, 42]
    assert len({step.launch for step in steps(tmp_path)} - {""}) == 2


def test_a_name_that_comes_round_again(tmp_path):
    named = {"MOTIFDECK_STEP": "same", "OMPI_MCA_orte_precondition_transports": "1-1"}
    record(tmp_path / "other", 2, helper("ring.c"), 5, settings=named)
    for count in (10, 20):
        record(tmp_path / "trace", 2, helper("ring.c"), count, settings=named)
    assert messages(tmp_path / "trace") == [22, 42]

    # Two at once would write to the same file.
    (first,) = steps(tmp_path / "trace")[0].path.iterdir()
    first.write_bytes(first.read_bytes() + node_file(tmp_path / "other").read_bytes())
    with pytest.raises(Error, match="two jobs were recorded as one"):
        source(first.parent)
