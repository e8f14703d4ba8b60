"""Fits of runs that are themselves expanded decks, so that the truth at any scale is known."""

import itertools

import pytest

from motifdeck.commands.fit import count_lines
from motifdeck.summary import summarise
from motifdeck_deck import Error, ParsedDeck
from motifdeck_extract.fit import Recording, fit
from support import motifdeck, refused

HALO = """[PARAMS] n=360 py,px=grid(ranks,2)
[LOOP] 30
  [MOTIF] halo2d grid=px,py periodic=yes calls=sendrecv bytes={bytes} gap=10*n^2/ranks
  [MOTIF] allreduce bytes=8
  {extra}
[END]
"""
STRONG = "8*n/py,8*n/px"


def halo(size=STRONG, extra=""):
    return HALO.format(bytes=size, extra=extra)


def fitted(text, counts=(6, 9, 12, 20), sizes=None):
    recordings = [
        Recording(f"run{ranks}", ParsedDeck(text).expand(ranks, params={"n": n} if n else {}), n)
        for ranks, n in zip(counts, sizes or [None] * len(counts), strict=True)
    ]
    return fit(recordings, count_lines, "n" if sizes else None)


def assert_same(text, truth, ranks, **params):
    ours, theirs = (summarise(ParsedDeck(deck).expand(ranks, params=params)) for deck in (text, truth))
    assert ours.pairs == theirs.pairs
    assert ours.collectives == theirs.collectives
    assert ours.writes.bytes == theirs.writes.bytes
    assert ours.mean_seconds.compute == pytest.approx(theirs.mean_seconds.compute, rel=0.02)


@pytest.mark.parametrize("size", [STRONG, "800,1600", "8*(n/py+2),8*(n/px+2)"], ids=["strong", "weak", "corners"])
def test_sizes_and_times(size):
    done = fitted(halo(size))
    assert not done.assumptions
    assert all(value.left_out_error < 0.02 for value in done.values)
    for ranks in (6, 20, 72):
        assert_same(done.text, halo(size), ranks)


def test_a_named_size_and_the_grid_can_be_set():
    truth = halo(extra="[MOTIF] barrier iterations=n/60")
    done = fitted(truth, sizes=(120, 180, 360, 240))
    assert_same(done.text, truth, 36, n=720)
    assert_same(done.text, truth, 36, n=720, px=12, py=3)


def test_under_weak_scaling_the_size_follows_the_launch():
    done = fitted(halo(), counts=(4, 9, 16), sizes=(200, 300, 400))
    assert done.params["n"] == "100*px"


def test_checkpoints_and_a_gather():
    truth = halo() + "[MOTIF] incast bytes=8*n^2/ranks\n[MOTIF] write api=mpiio layout=shared bytes=8*n^2/ranks"
    assert_same(fitted(truth).text, truth, 72)


def test_structure_that_depends_on_an_axis():
    truth = halo() + "[MOTIF] bcast bytes=1000 if=px>2"
    done = fitted(truth, counts=(4, 6, 9, 12))
    assert "[IF] px>2" in done.text
    for ranks in (8, 72):
        assert_same(done.text, truth, ranks)


def test_plain_messages_with_a_rule():
    truth = halo() + "[OP] send to=ranks-1 bytes=n*ranks on=0\n[OP] recv from=0 bytes=n*ranks if=rank==ranks-1"
    assert_same(fitted(truth).text, truth, 72)


def test_it_says_which_run_would_decide():
    done = fitted(halo(), counts=(9, 16, 25))
    assert "# assumed: other rules for px,py" in done.text
    assert "a run on 6 ranks" in done.further_runs


def irregular(size):
    peer = "permute(rank,ranks,1)"
    return halo() + f"[OP] sendrecv to={peer} from=un{peer} bytes={size}"


def test_a_small_part_that_cannot_scale_is_named_and_left_out():
    done = fitted(irregular(16))
    assert [(part.name, 0 < part.share < 0.01) for part in done.left_out] == [("sendrecv", True)]
    assert "lines_left_out=1" in done.text
    assert_same(done.text, halo(), 72)


def test_a_large_one_is_refused():
    with pytest.raises(Error, match=r"cannot be scaled.*\n  sendrecv, \d+\.\d%"):
        fitted(irregular("1MB"))


def test_different_programs_are_refused():
    sweep = ParsedDeck("[MOTIF] sweep3d cells=60 k_block=10 iterations=3").expand(12)
    with pytest.raises(Error, match="do not look like runs of one program"):
        fit([Recording("a", ParsedDeck(halo()).expand(9)), Recording("b", sweep)], count_lines)


def test_one_rank_count_is_refused():
    with pytest.raises(Error, match="two different numbers of ranks"):
        fitted(halo(), counts=(9, 9))


def test_a_million_ranks():
    source = ParsedDeck(fitted(halo()).text).expand(1_000_000)
    first, second = itertools.islice(source.events(500_500), 2)
    assert {first["to"], second["to"]} == {500_499, 500_501}


def test_bad_usage(tmp_path):
    deck = tmp_path / "a.deck"
    deck.write_text(halo())
    assert "not a recorded run" in refused("fit", deck, deck, "-o", tmp_path / "out")
    assert "one for each" in motifdeck("fit", deck, deck, "--size", "n=1,2,3", "-o", tmp_path / "out", status=2).stderr
    assert list(tmp_path.iterdir()) == [deck]
