"""`compare`: what it finds, and what it lets pass."""

import json

import pytest

from motifdeck import Error
from motifdeck.comparison import compare, open_sides
from motifdeck.formats import Input
from motifdeck.runs import run_of
from motifdeck_deck import source_from_events
from motifdeck_extract import convert
from summary.summary_support import RING, altered, saved
from support import motifdeck

PATHS = {"critical_path.ideal_seconds", "critical_path.slow_seconds"}


def compared(a, b, **tolerances):
    return compare(*open_sides([a, b], None, {}, False, None), **tolerances)


def beyond(comparison):
    return {difference.key for difference in comparison.differences if difference.beyond}


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("n=1000", "n=1005", set()),
        ("n=1000", "n=1020", {"p2p.bytes", "p2p.worst_pair_bytes"}),
        ("8*n", "if(i%2,7000,9000)", {"p2p.sizes"}),
        ("8*n", "if(src==3,8160,8000)", {"p2p.worst_pair_bytes"}),
        ("1)%ranks", "3)%ranks", {"p2p.unshared_pairs", "p2p.worst_pair_messages", "p2p.worst_pair_bytes"}),
        (
            "allreduce",
            "scan",
            {f"collectives.{op}.{key}" for op in ("allreduce", "scan") for key in ("calls", "bytes")},
        ),
        ("256KiB", "128KiB", {"io.writes"}),
        ("1MiB", "1000KiB", {"io.bytes_written"}),
        ("20us", "21us", set()),
        ("20us", "30us", {"compute_seconds"}),
    ],
)
def test_each_kind_of_change_is_found(tmp_path, old, new, found):
    assert beyond(compared(saved(tmp_path, RING), saved(tmp_path, RING.replace(old, new), "b.deck"))) - PATHS == found


def test_imbalance_that_moves_between_ranks_shows_only_in_the_critical_path(tmp_path):
    steps = "[RANKS] 4\n[MOTIF] barrier iterations=40 gap={}"
    moving, even = (
        saved(tmp_path, steps.format(gap), name) for name, gap in (("a", "if(i%4==rank,4ms,0)"), ("b", "1ms"))
    )
    comparison = compared(moving, even)
    assert beyond(comparison) == PATHS
    assert (comparison.differences[-2].a, comparison.differences[-2].b) == pytest.approx((0.160, 0.040))
    assert compared(moving, even, time_tolerance=0.8).agrees


def test_large_messages_that_are_lined_up_show_on_the_slow_network(tmp_path):
    steps = "[RANKS] 4\n[LOOP] 40\n[MOTIF] ring bytes=if(i%4=={},1MiB,8) gap=1us\n[MOTIF] barrier\n[END]"
    apart, together = (saved(tmp_path, steps.format(when), name) for name, when in (("a", "src"), ("b", "0")))
    assert beyond(compared(apart, together)) == {"critical_path.slow_seconds"}


def test_an_estimated_deck_has_no_critical_path_and_says_so(tmp_path):
    sides = open_sides([saved(tmp_path, RING.replace("steps=50", "steps=1e9"))] * 2, None, {}, False, None)
    for side in sides:
        side.work = 100_000
    comparison = compare(*sides)
    assert not PATHS & {difference.key for difference in comparison.differences}
    assert "critical path is not compared" in comparison.notes[0]


def test_a_deck_that_adapts_takes_the_other_sides_size(tmp_path):
    comparison = compared(saved(tmp_path, RING), saved(tmp_path, "[RANKS] 3\n" + RING, "b.deck"))
    assert comparison.agrees and comparison.differences[0].a == 3


def test_measured_times_are_judged_only_on_request(tmp_path):
    a, b = (
        run_of(Input(tmp_path, "trace", source_from_events([[{"op": "barrier", "gap_ns": 900, "duration_ns": ns}]])))
        for ns in (100, 350)
    )
    assert compare(a, b).agrees
    assert compare(a, b, time_tolerance=0.2).agrees
    assert beyond(compare(a, b, time_tolerance=0.19)) == {"seconds", "mpi_seconds"}


def test_the_exit_status_follows_the_tolerance(tmp_path):
    decks = saved(tmp_path, RING), saved(tmp_path, RING.replace("n=1000", "n=1020"), "b.deck")
    assert "+1.96%  beyond 1%" in motifdeck("compare", *decks, status=1).stdout
    assert json.loads(motifdeck("compare", *decks, "--tolerance", "2%", "--json").stdout)["agrees"]
    assert "such as 5%" in motifdeck("compare", *decks, "--tolerance", "2", status=2).stderr


def test_results_agree_with_their_deck_unless_the_run_was_altered(replayed):
    deck, results = replayed
    assert compared(deck, results).agrees
    edited = saved(deck.parent, deck.read_text().replace("20us", "19us"), "edited.deck")
    assert "another deck" in compared(edited, results).faults[0]
    overridden = altered(results, "set.json", lambda fields: fields["overrides"]["set"].update(n="5"))
    assert "n=5" in compared(deck, overridden).faults[0]
    fewer = altered(results, "fewer.json", lambda fields: fields["jobs"][0]["p2p"].update(messages=90))
    assert beyond(compared(results, fewer)) == {"p2p.messages"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields: fields.pop("jobs"), "'jobs' is missing"),
        (lambda fields: fields.update(version=2), "newer"),
        (lambda fields: fields.update(format="other"), "not a replay's results"),
        (lambda fields: fields["jobs"][0].update(seconds="fast"), "not an amount"),
    ],
)
def test_damaged_results_are_refused(replayed, change, message):
    deck, results = replayed
    with pytest.raises(Error, match=message):
        compared(deck, altered(results, "damaged.json", change))


def test_threads_that_wait_side_by_side_are_not_more_compute(tmp_path):
    events = [{"op": "barrier", "gap_ns": 10**6}, {"op": "barrier", "thread": 1, "gap_ns": 2 * 10**6}]
    source = source_from_events([events], threads=2)
    deck = saved(tmp_path, convert(source).text)
    assert compare(run_of(Input(tmp_path, "trace", source)), *open_sides([deck], None, {}, False, None)).agrees
