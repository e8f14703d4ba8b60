"""Fifteen real codes: their decks are short and true, and their fits scale (tests/corpus/README.md)."""

import pytest

from corpus.scoring import ARCHIVES, score
from motifdeck import summarise
from motifdeck.formats import open_input
from support import corpus_runs, counted, motifdeck, replay

# A third of what a deck of plain calls takes.
MOST_LINES = {"amg": 1984, "openfoam": 211, "qe": 274}


@pytest.mark.parametrize("code", ARCHIVES)
def test_a_real_code(code):
    row = score(ARCHIVES[code], lambda *words: motifdeck(*words, status=None))
    is_regular = row["kind"] == "regular"
    assert row["bundles"], row
    assert row["lines"] <= MOST_LINES.get(code, 80 if is_regular else 100)
    assert not is_regular or row["motifs"] >= 0.95
    assert row["scales"], row
    assert row["fit_lines"] <= (80 if is_regular else 250)
    for found in row["unseen"].values():
        assert max(abs(found["bytes"]), abs(found["messages"])) <= found["claimed"]
        assert not is_regular or found["claimed"] <= 0.1


# Open MPI's counters miss AMG's persistent sends.
@pytest.mark.parametrize("code", [code for code in ARCHIVES if code != "amg"])
def test_a_default_deck_replays_with_the_recorded_traffic(code, tmp_path):
    trace = corpus_runs(code, tmp_path)[0]
    run = summarise(open_input(trace).source)
    motifdeck("convert", trace, "-o", tmp_path / "run.deck")
    replay(tmp_path / "run.deck", run.ranks, "--scale-compute", 0, "--io-dir", tmp_path, count=tmp_path / "replay")
    wanted = {pair: (messages, pytest.approx(size, rel=0.01)) for pair, (messages, size) in run.pairs.items()}
    assert counted(tmp_path / "replay") == wanted
