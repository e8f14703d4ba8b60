"""Public traces against their published totals, and decks of traces against Open MPI's counters."""

import json

import pytest

from importers import dumpi_writer, made_logs
from importers.imported import source_of
from motifdeck import open_run, summarise
from support import SHARED, counted, info, motifdeck, needs_shared, replay

SAMPLES = [
    "otf2/bcast-4",
    "otf2/pingpong-2",
    "otf2/pingpong-papi-2",
    "otf2/sstmacro-10",
    "otf2/stencil4d-32",
    "dumpi/bgp-7",
    "dumpi/lammps-4",
    "dumpi/testtrace-4",
]
COLLECTIVES = ["Barrier", "Bcast", "Reduce", "Allreduce", "Scan", "Gather", "Scatter", "Allgather", "Alltoall"]


def expected(sample):
    kind, name = sample.split("/")
    return json.loads((SHARED / "samples" / kind / "expected.json").read_text())[name]


@needs_shared
@pytest.mark.parametrize("sample", SAMPLES)
def test_totals(sample):
    want, run = expected(sample), open_run(SHARED / "samples" / sample)
    facts, made = run.facts, want["mpi_calls"]
    assert (facts["ranks"], facts["complete"]) == (want["ranks"], "MPI_Finalize" in made)
    assert (facts["p2p"]["messages"], facts["p2p"]["bytes"]) == (want["sends"], want["bytes_sent"])
    received = [e.get("recv_bytes", 0) for r in range(run.ranks) for e in run.input.source.events(r) if "from" in e]
    assert (len(received), sum(received)) == (want["receives"], want["bytes_sent"])
    assert {op: traffic["calls"] for op, traffic in facts["collectives"].items()} == {
        name.lower(): made[f"MPI_{name}"] for name in COLLECTIVES if f"MPI_{name}" in made
    }
    unsized = {f"MPI_I{name.lower()}" for name in COLLECTIVES} & made.keys()
    assert {key: times for key, times in facts["omitted"].items() if key.startswith("MPI_")} == {
        name: made[name] for name in unsized
    }


@needs_shared
def test_the_command_recognises_both_formats():
    assert info(SHARED / "samples/otf2/bcast-4/traces.otf2")["collectives"]["bcast"] == {"calls": 4, "bytes": 4 * 4096}
    assert info(SHARED / "samples/dumpi/bgp-7")["p2p"]["bytes"] == expected("dumpi/bgp-7")["bytes_sent"]


def converted(log, folder):
    motifdeck("convert", log, "-o", folder / "log.deck")
    return folder / "log.deck"


def replayed_pairs(deck, ranks):
    replay(deck, ranks, "--io-dir", deck.parent, count=deck.parent / "counts")
    return counted(deck.parent / "counts")


@needs_shared
@pytest.mark.parametrize("sample", [sample for sample in SAMPLES if "papi" not in sample])
def test_a_samples_deck_replays_its_traffic(tmp_path, sample):
    source, deck = source_of(SHARED / "samples" / sample), converted(SHARED / "samples" / sample, tmp_path)
    pairs = replayed_pairs(deck, source.ranks)
    assert pairs == {pair: (n, pytest.approx(size, rel=0.01)) for pair, (n, size) in summarise(source).pairs.items()}
    want = expected(sample)
    totals = [sum(pair[k] for pair in pairs.values()) for k in (0, 1)]
    assert totals == [want["sends"], pytest.approx(want["bytes_sent"], rel=0.01)]
    text = deck.read_text()
    for key, times in source.omitted.items():
        assert f"{key.lower()}={times}" in text.lower()
    assert not any(word in text for word in ("hadalst", "jjwilke", "challenger", "TRACER", "kn1", "lammps"))
    if "stencil4d" in sample:
        assert "stencil" in open_run(deck).facts["motifs"]
        assert "send" not in {statement.head for statement in open_run(deck).jobs[0].model.walk()}


@pytest.mark.parametrize("make", [*made_logs.DUMPI_RUNS, made_logs.otf2_communicators], ids=lambda make: make.__name__)
def test_a_written_logs_deck_keeps_its_traffic_and_none_of_its_names(tmp_path, make):
    log = dumpi_writer.write(tmp_path / "log", make()) if make in made_logs.DUMPI_RUNS else make(tmp_path / "log")
    logged, deck = summarise(source_of(log)), converted(log, tmp_path)
    kept = open_run(deck).summary
    assert (kept.pairs, kept.collectives, kept.io) == (logged.pairs, logged.collectives, logged.io)
    assert "secret" not in deck.read_text()
    replay(deck, logged.ranks, "--io-dir", tmp_path)
