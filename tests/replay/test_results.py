"""What results say of a fitted deck, and results from earlier releases."""

import pytest

from motifdeck.results import read_results
from motifdeck_deck import ParsedDeck
from replay.replaying import HERE, launch
from support import motifdeck

FITTED = """[DECK] 2
    [JOB_NAME] fitted
    [FIT] checked=4,8,12 error=0.02+0.01*ranks axes_undecided=ranks<4 assumed="weak_scaling,even_grid"
    [TABLE] t *: 8 16
    [MOTIF] allreduce bytes=t iterations=2
    [JOB_NAME] plain
    [RANKS] 1
    [MOTIF] barrier
"""


def test_a_fitted_deck_says_how_far_to_trust_it(tmp_path):
    done = launch(tmp_path, FITTED, 3, "--json", "out.json")
    for text in (done.stderr, done.stdout):
        assert "Job fitted is fitted, and was checked on 4, 8 and 12 ranks. On 2 ranks," in text
        assert "off by 4%" in text and "order of the grid's axes" in text and text.count("Assumed: ") == 2
    fitted, plain = read_results(tmp_path / "out.json").jobs
    assert fitted.trust == ParsedDeck(FITTED).trust(2) and plain.trust is None
    assert fitted.totals["collectives.bytes"] == 2 * 24


def test_results_of_the_first_release_open(tmp_path):
    path = HERE / "results-version-1.json"
    found = read_results(path)
    halo, noise = found.jobs
    assert (found.ranks, found.repeats, found.overrides, found.verified) == (4, 2, ["steps=3"], True)
    assert found.whole_pass and not found.partial and halo.trust is None and not halo.gpu
    assert halo.congestion_impact == pytest.approx(min(halo.together) / min(halo.alone)) and noise.congestor
    motifdeck("report", path, "-o", tmp_path / "report.html")
