"""The export for SST. Its runs are in test_simulators.py."""

import pytest

from export.export_support import AWKWARD, exported
from motifdeck_deck import ParsedDeck

NAMED = """[PARAMS] spare=3 side,depth=grid(ranks,2) work=side*1us
[JOB_NAME] first
[RANKS] 6
[MOTIF] halo2d grid=side,depth periodic=yes bytes=100*side gap=work name=mine
[JOB_NAME] second
[RANKS] 6
[MOTIF] ring bytes=depth gap=work
"""


def events(deck, job, params=None):
    source = deck.expand(6, job, params=params)
    return [[event | {"site": 0} for event in source.events(rank)] for rank in range(6)]


@pytest.mark.parametrize("params", [{}, {"WORK": "spare*0+5us"}, {"side,depth": "1,6"}, {"second.depth": "77"}])
def test_the_exports_deck_has_the_same_events(tmp_path, params):
    sent = ParsedDeck.read(exported(tmp_path, NAMED, "ember", params=params)[0] / "deck")
    for job in (0, 1):
        assert events(sent, job) == events(ParsedDeck(NAMED), job, params)
    assert not any(word in sent.model().text() for word in ("side", "work", "first", "mine"))


def test_a_plugins_line_keeps_its_gap_and_loses_its_words(tmp_path):
    out, notes = exported(tmp_path, "[RANKS] 6\n[MOTIF] plugin library=secret.so args=secret gap=7us", "ember")
    assert [(event["op"], event["gap_ns"]) for event in events(ParsedDeck.read(out / "deck"), 0)[0]] == [
        ("compute", 7000)
    ]
    assert "secret" not in (out / "deck").read_text()
    assert "6 calls of plugins" in notes


def test_the_export_does_not_grow_with_ranks_or_steps(tmp_path):
    def size(ranks, steps):
        deck = f"[LOOP] {steps}\n[MOTIF] compute time=1ms\n[MOTIF] halo3d periodic=yes bytes=32KiB\n[END]"
        out, _ = exported(tmp_path, deck, "ember", ranks=ranks)
        return sum(path.stat().st_size for path in out.rglob("*") if path.is_file())

    assert size(8, 1) + 200 > size(4096, "1e9") < 1_000_000


def test_the_motif_has_every_header_that_it_names(tmp_path):
    motif = exported(tmp_path, AWKWARD, "ember")[0] / "motif"
    lines = (line for path in motif.rglob("*.?pp") for line in path.read_text().splitlines())
    named = {line.split('"')[1] for line in lines if line.startswith('#include "')}
    assert "lower/plan.hpp" in named
    assert not {name for name in named if not (motif / name).is_file()}
