"""Recorded programs convert to short decks of named motifs."""

from math import prod

import pytest

from capture.capturing import record, source
from convert.scripted_runs import motifs, retimed, structure
from motifdeck import summarise
from motifdeck.formats import open_input
from motifdeck_deck import ParsedDeck
from motifdeck_extract import convert
from support import OPENMPI, ROOT, SHARED, counted, needs_shared, workload


@pytest.mark.parametrize(
    ("program", "motif", "grid"),
    [
        ("cg2d", "halo2d", "3,4"),
        ("faces3d", "halo3d", "2,2,3"),
        ("box26", "halo3d", "3,2,2"),
        ("wavefront", "sweep3d", "4,3"),
        ("pencil_fft", "transpose", "4,4"),
    ],
)
def test_a_plain_program_is_one_motif(program, motif, grid, tmp_path):
    binary = OPENMPI.compile(ROOT / "tests/scaling/programs" / f"{program}.c")
    ranks = prod(map(int, grid.split(",")))
    record(tmp_path / "trace", ranks, binary, 24, 10, count=tmp_path / "count")
    conversion = convert(retimed(source(tmp_path / "trace")))
    assert len(structure(conversion.text)) <= 20
    assert conversion.motif_bytes == conversion.bytes > 0
    assert {(name, keys["grid"]) for name, keys in motifs(conversion.text)} == {(motif, grid)}
    pairs = summarise(ParsedDeck(conversion.text).expand(ranks)).pairs
    witness = counted(tmp_path / "count")
    assert pairs == witness


def test_lammps_is_halos(tmp_path):
    command = workload("lammps_melt", tmp_path, 6)
    script = tmp_path / "melt.in"
    script.write_text(script.read_text().replace("run 1200", "run 60").replace("restart 300", "restart 30"))
    record(tmp_path / "trace", 6, *command, cwd=tmp_path)
    conversion = convert(retimed(source(tmp_path / "trace")))
    deck = ParsedDeck(conversion.text)
    halos = {line.line for line in deck.model().jobs[0].walk() if line.head.startswith("halo")}
    events = deck.expand(6)
    sent = [event for rank in range(6) for event in events.events(rank) if "to" in event]
    assert sum(event.get("bytes", 0) for event in sent if event["site"] in halos) >= 0.95 * conversion.bytes


@needs_shared
def test_a_4d_stencil_log():
    conversion = convert(open_input(SHARED / "samples/otf2/stencil4d-32").source)
    assert {(name, keys["grid"]) for name, keys in motifs(conversion.text)} == {("stencil", "2,2,2,4")}
    assert conversion.motif_bytes == conversion.bytes
