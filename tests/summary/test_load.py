"""`motifdeck.load`, and its worked example."""

import sys

import pytest

import motifdeck
from summary.summary_support import RING, saved
from support import ROOT, run


def test_a_decks_tables_agree_with_each_other(tmp_path):
    tables = motifdeck.load(saved(tmp_path, RING), ranks=3, params={"steps": 10})
    assert tables.pairs.to_numpy().tolist() == [[0, 1, 10, 80_000], [1, 2, 10, 80_000], [2, 0, 10, 80_000]]
    events = tables.events
    sent = events[events["op"] == "send"].groupby(["rank", "to"])["bytes"].sum()
    assert sent.tolist() == tables.pairs["bytes"].tolist()
    written = events[events["op"] == "write"].groupby("file")["bytes"].sum()
    assert written.to_dict() == tables.io.set_index("file")["bytes_written"].to_dict() == dict.fromkeys(range(3), 2**20)
    assert events["start_ns"].max() == 200_000
    assert tables.ranks["messages"].tolist() == [10, 10, 10]
    assert tables.sites["what"][0] == "compute"
    assert tables.results.empty


def test_a_huge_deck_gives_its_events_in_parts(tmp_path):
    tables = motifdeck.load(saved(tmp_path, RING), ranks=2, params={"steps": 10**9})
    with pytest.raises(motifdeck.Error, match="events_of"):
        tables.events  # noqa: B018
    assert tables.events_of([1], limit=2)[["rank", "op"]].to_numpy().tolist() == [[1, "recv"], [1, "send"]]


def test_results_give_jobs_and_motifs(replayed):
    tables = motifdeck.load(replayed[1])
    assert tables.results["job"].tolist() == ["ring", "spread", "noise"]
    assert (tables.results["p2p_bytes"][0], len(tables.results["alone"][0])) == (800_000, 3)
    assert "allreduce" in tables.motifs["name"].tolist()
    assert tables.events.empty and tables.pairs.empty and tables.io.empty


def test_the_example_runs(tmp_path):
    said = run(sys.executable, ROOT / "examples/analyse.py", saved(tmp_path, RING), 4).stdout
    assert "25% of the message bytes cross" in said and "8,388,608 bytes are written to 8 files" in said


def test_importing_the_command_loads_no_heavy_library():
    code = """if True:
        import sys, motifdeck.cli, motifdeck.commands.info, motifdeck.commands.report, motifdeck.info_text
        print({"numpy", "pandas", "matplotlib", "jinja2", "importlib.metadata"} & set(sys.modules))"""
    assert run(sys.executable, "-c", code).stdout == "set()\n"
