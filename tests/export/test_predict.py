"""`predict`, run for real in SimGrid, against times worked out by hand."""

import csv
import re
import runpy
from dataclasses import replace

import pytest

from export.export_support import AWKWARD, JOBS, deck_file, exported, machines, needs_simgrid
from motifdeck import Error
from motifdeck.predict import simulate
from motifdeck.predict.sweep import predict
from support import ROOT, motifdeck, refused, run

pytestmark = needs_simgrid


def rows(folder, deck, *, placements=("deck",), ranks=None, params=None, **platform):
    return predict(deck_file(folder, deck), machines(**platform), placements, ranks=ranks, params=params).rows


def one_message(to, size):
    return f"[RANKS] {to + 1}\n[OP] send to={to} bytes={size} gap=100us on=0\n[OP] recv from=0 bytes={size} on={to}"


@pytest.mark.parametrize(
    ("shape", "to", "links"),
    [
        ("2,2:2,2:2", 1, 2),
        ("2,2:2,2:2", 2, 4),
        ("2,2:2,2:2", 7, 6),
        ("2:2:1:3", 2, 3),
        ("2:2:1:3", 6, 4),
        ("4x4", 6, 3),
    ],
)
def test_a_message_takes_its_links_latency_and_its_size_over_the_bandwidth(tmp_path, shape, to, links):
    [row] = rows(tmp_path, one_message(to, "1MB"), shape=shape, bandwidth="10GB/s", latency="10us", compute_speed=2)
    assert row.seconds == pytest.approx(50e-6 + links * 10e-6 + 100e-6, rel=1e-3)


def test_ranks_on_one_node_use_its_memory(tmp_path):
    [row] = rows(tmp_path, one_message(1, "1MB"), ranks_per_node=2, bandwidth="1MB/s")
    assert row.seconds == pytest.approx(100e-6 + 300e-9 + 100e-6, rel=1e-3)


def test_jobs_that_share_a_link_slow_each_other(tmp_path):
    def job(name, nodes, more=""):
        return f"[JOB_NAME] {name}\n[NID_LIST] {nodes}\n{more}[OP] sendrecv to=1-rank from=1-rank bytes=size\n"

    deck = "[PARAMS] size=1\n" + job("a", "0,4") + job("b", "1,5", "[CONGESTOR]\n") + job("apart", "2,3")
    a, congestor, apart = rows(tmp_path, deck, params={"size": "10MB"}, shape="4,1:2", bandwidth="10GB/s")
    assert a.seconds_alone == pytest.approx(1e-3, rel=0.01)
    assert a.congestion_impact == pytest.approx(2, rel=0.01)
    assert apart.congestion_impact == pytest.approx(1, rel=0.001)
    assert (congestor.seconds, congestor.congestion_impact) == (a.seconds, None)


def test_a_short_congestor_repeats_until_the_others_end(tmp_path):
    deck = """[JOB_NAME] a
              [NID_LIST] 0,2
              [OP] sendrecv to=1-rank from=1-rank bytes=10MB
              [JOB_NAME] b
              [NID_LIST] 1,3
              [CONGESTOR]
              [OP] comm_dup new=1
              [OP] sendrecv to=1-rank from=1-rank bytes=1MB comm=1"""
    assert rows(tmp_path, deck, shape="2,1:2")[0].congestion_impact == pytest.approx(2, rel=0.05)


def test_what_smpi_lacks_is_lowered_and_agrees_with_the_export(tmp_path):
    prediction = predict(AWKWARD)
    output = run(exported(tmp_path, AWKWARD, "simgrid")[0] / "run.sh").stdout
    replayed = float(re.search(r"Simulation time ([\d.]+)", output)[1])
    [row] = prediction.rows
    assert row.seconds - 3.22e-3 == pytest.approx(replayed - 3.22e-3, rel=0.1)
    assert row.mpi_seconds == pytest.approx(row.seconds - 3.22e-3, rel=0.05)
    assert prediction.notes[0].startswith("I/O is not simulated: 18 calls")


def test_a_message_of_many_gigabytes_needs_no_memory(tmp_path):
    [row] = rows(tmp_path, one_message(1, "25GB"))
    assert row.seconds == pytest.approx(2, rel=0.001)


def test_a_deadlock_names_ranks_and_line(tmp_path, without_deck_check):
    deck = "[JOB_NAME] stuck\n[RANKS] 2\n[OP] send to=1-rank bytes=1MB\n[OP] recv from=1-rank bytes=1MB\n"
    congestor = "[JOB_NAME] noise\n[RANKS] 2\n[CONGESTOR]\n[MOTIF] barrier"
    for text in (deck, deck + congestor):
        with pytest.raises(Error, match=r"test.deck:3: deadlock in job stuck: ranks 0-1 in send on line 3"):
            rows(tmp_path, text)


def test_a_fault_during_the_run_names_its_line(tmp_path, without_deck_check):
    with pytest.raises(Error, match=r"test.deck:3: "):
        rows(tmp_path, "[RANKS] 2\n[LOOP] 5\n[OP] allreduce bytes=8-8*i\n[END]")


def test_limits_and_a_missing_simgrid(tmp_path, monkeypatch):
    with pytest.raises(Error, match=r"at most 16,384 ranks.*--to ember"):
        rows(tmp_path, "[MOTIF] compute time=1", ranks=20000)
    monkeypatch.setattr(simulate, "PROGRAM", tmp_path / "absent")
    with pytest.raises(Error, match="libsimgrid-dev"):
        rows(tmp_path, JOBS)


def test_progress_follows_the_simulation(tmp_path):
    seen = []
    deck = deck_file(tmp_path, "[RANKS] 2\n[MOTIF] pingpong bytes=8 iterations=500")
    [machine] = machines()
    predict(deck, [machine, replace(machine, latency=1)], progress=lambda _, done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert len(set(seen)) > 10
    assert seen[-1] > 0.9


def test_the_command_sweeps_and_writes_csv(tmp_path):
    deck, out = tmp_path / 'an "odd" name.deck', tmp_path / "sweep.csv"
    deck.write_text(JOBS.read_text())
    options = ("--shape", "4,4:8", "--taper", "1,4", "--placement", "deck", "--placement", "random")
    table = motifdeck("predict", deck, *options, "--csv", out).stdout
    assert re.search(r"fattree 4,1:8 +4 +random +halo +8 +\d+ us .* 9 +40\n", table)
    with out.open(newline="") as file:
        found = list(csv.DictReader(file))
    assert [(row["taper"], row["placement"]) for row in found[::3]] == [
        (t, p) for t in "14" for p in ("deck", "random")
    ]
    assert [row["job"] for row in found[:3]] == ["halo", "sweep", "transpose"]
    assert (found[0]["shape"], found[0]["switches"], found[0]["cables"]) == ("4,4:8", "12", "64")
    assert "is not a shape" in refused("predict", deck, "--shape", "4,4")


def test_tapering_slows_an_alltoall_and_spares_a_halo_and_a_sweep():
    ratios = runpy.run_path(str(ROOT / "examples/tapering/study.py"))["slowdowns"](32)
    assert 1.2 < ratios["alltoall"][1] < ratios["alltoall"][2] > 1.7
    assert max(ratios["halo"] + ratios["sweep"]) < 1.03
