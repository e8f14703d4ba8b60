"""`predict`, run for real in SimGrid, against times worked out by hand."""

import csv
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from export.export_support import AWKWARD, JOBS, deck_file, exported, machines, needs_simgrid, rows
from motifdeck import Error
from motifdeck.predict import simulate
from motifdeck.predict.sweep import predict
from motifdeck_deck import ParsedDeck
from support import ROOT, motifdeck, refused, run

pytestmark = needs_simgrid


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
        ("4x4", 6, 5),
        ("4x4:2", 1, 2),
        ("4x4:2", 31, 4),
    ],
)
def test_a_message_takes_its_links_latency_and_its_size_over_the_bandwidth(tmp_path, shape, to, links):
    [row] = rows(tmp_path, one_message(to, "1MB"), shape=shape, bandwidth="10GB/s", latency="10us", compute_speed=2)
    assert row.seconds == pytest.approx(50e-6 + links * 10e-6 + 100e-6, rel=1e-3)


def test_ranks_on_one_node_use_its_memory(tmp_path):
    [row] = rows(tmp_path, one_message(1, "1MB"), ranks_per_node=2, bandwidth="1MB/s")
    assert row.seconds == pytest.approx(100e-6 + 300e-9 + 100e-6, rel=1e-3)


def test_random_draws_are_the_decks_own(tmp_path):
    """The simulators run a printed copy, whose lines are elsewhere."""
    deck = "\n# A note.\n\n[RANKS] 1\n[LOOP] 3\n\n[MOTIF] compute time=exponential(1s)\n[END]"
    drawn_ns = sum(event["gap_ns"] for event in ParsedDeck(deck).expand(1).events(0))
    assert rows(tmp_path, deck)[0].seconds == pytest.approx(drawn_ns / 1e9, rel=1e-6)


def test_a_nodes_own_link_can_be_slower_or_faster(tmp_path):
    times = [row.seconds for row in rows(tmp_path, one_message(1, "100MB"), injection_bandwidth="1GB/s,100GB/s")]
    assert times == pytest.approx([0.1001, 0.001101], rel=1e-3)


def test_messages_between_a_pair_arrive_in_turn(tmp_path):
    deck = """[RANKS] 2
              [OP] send to=1 bytes=10000 iterations=10 on=0
              [OP] recv from=0 bytes=10000 on=1
              [OP] compute time=1s on=1
              [OP] recv from=0 bytes=10000 iterations=9 on=1"""
    assert rows(tmp_path, deck, bandwidth="1MB/s")[0].seconds == pytest.approx(1.01, rel=1e-3)


def test_duplex_slows_only_opposite_long_messages(tmp_path):
    def slowdown(line):
        half, full = rows(tmp_path, f"[RANKS] 4\n[OP] sendrecv {line}", duplex="1,2", bandwidth="1MB/s")
        return half.seconds / full.seconds

    pairs, ring = "to=xor(rank,1) from=xor(rank,1)", "to=(rank+1)%4 from=(rank-1)%4"
    found = [slowdown(f"{pairs} bytes=1MB"), slowdown(f"{pairs} bytes=10kB"), slowdown(f"{ring} bytes=1MB")]
    assert found == pytest.approx([2, 1, 1], rel=0.01)


def test_io_takes_the_storages_bandwidth_and_contends_with_messages(tmp_path):
    writer = "[JOB_NAME] writer\n[NID_LIST] 0,1\n[MOTIF] write bytes=10MB transfer=5MB\n"
    [row] = rows(tmp_path, writer, storage_nodes="4-5", storage_bandwidth="1GB/s")
    assert row.seconds == pytest.approx(10e-3, rel=0.01)
    sender = "[JOB_NAME] a\n[NID_LIST] 2,6\n[OP] send to=1 bytes=10MB on=0\n[OP] recv from=0 bytes=10MB on=1"
    assert rows(tmp_path, writer + sender, shape="4,1:2", storage_nodes="4")[1].congestion_impact > 2
    assert rows(tmp_path, writer + sender, shape="4,1:2", storage_nodes="3")[1].congestion_impact == 1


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
    with pytest.raises(Error, match=r"at most 16,384 ranks.*--simulator sst"):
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


def test_settings_and_sizes_are_swept(tmp_path):
    deck = deck_file(
        tmp_path, "[PARAMS] wait=1ms sizes=1,1\n[MOTIF] compute time=wait*ranks\n[MOTIF] halo2d bytes=sizes"
    )
    options = ("--set", "wait=1s,max(2s,1s)", "--set", "sizes=8,16", "--ranks", "1,4", "--keep", tmp_path / "kept")
    motifdeck("predict", deck, *options)
    with (tmp_path / "kept/prediction.csv").open(newline="") as file:
        found = [(row["total_ranks"], row["set.sizes"], round(float(row["seconds"]))) for row in csv.DictReader(file)]
    assert found == [("1", "8,16", 1), ("1", "8,16", 2), ("4", "8,16", 4), ("4", "8,16", 8)]
    assert "one process" in refused("predict", deck, "--processes", 2)


def test_a_long_simulation_states_its_time_first(tmp_path):
    def stop(text):
        raise TimeoutError(text)

    deck = deck_file(tmp_path, "[MOTIF] halo3d periodic=yes iterations=10")
    with pytest.raises(TimeoutError, match=r"takes SimGrid roughly \d+ s; --simulator sst"):
        predict(deck, ranks=4096, announce=stop)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_no_file_and_no_process(tmp_path, number):
    def simulators():
        """Those whose folder is under ours."""
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                found += [link] * str(link.readlink()).startswith(str(scratch))
        return found

    scratch = tmp_path / "scratch"
    scratch.mkdir()
    deck = deck_file(tmp_path, "[JOB_NAME] a\n[RANKS] 2\n[MOTIF] pingpong bytes=8 iterations=3e5")
    command = [
        sys.executable,
        "-c",
        "from motifdeck.cli import main; main()",
        "predict",
        deck,
        "--csv",
        scratch / "a.csv",
    ]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(log.stat().st_size for log in scratch.glob("*/run/output.log")):
            time.sleep(0.02)
        assert simulators()
        process.send_signal(number)
    assert process.returncode != 0
    assert not simulators() and not list(scratch.iterdir())


def test_the_radix_study():
    found = runpy.run_path(str(ROOT / "examples/radix/study.py"))["study"](32).rows
    full, tapered = found[:2]
    assert tapered.cost < full.cost and tapered.seconds > full.seconds
    assert [row.switches for row in found[::2]] == [9, 5, 3]


def test_tapering_slows_an_alltoall_and_spares_a_halo_and_a_sweep():
    ratios = runpy.run_path(str(ROOT / "examples/tapering/study.py"))["slowdowns"](32)
    assert 1.2 < ratios["alltoall"][1] < ratios["alltoall"][2] > 1.7
    assert max(ratios["halo"] + ratios["sweep"]) < 1.03
