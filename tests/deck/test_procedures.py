"""What language 2 adds: procedures, [PACE], ranges in tables, and `among`."""

import pytest

from motifdeck_deck import Error, ParsedDeck
from support import expand


def sizes(text, ranks=1):
    return [event["bytes"] for event in expand(text, ranks)[0]]


def test_a_call_runs_its_procedure_with_its_own_values():
    text = "[PROC] sum n=8\n[OP] allreduce bytes=n\n[END]\n[CALL] sum\n[CALL] sum n=16*(i+1) iterations=2"
    assert sizes(text) == [8, 16, 32]


@pytest.mark.parametrize(
    "text", ["[CALL] absent", "[PROC] a\n[CALL] a\n[END]\n[CALL] a", "[PROC] a n=1\n[OP] barrier\n[END]\n[CALL] a m=2"]
)
def test_a_call_that_cannot_run_is_refused_with_its_line(text):
    with pytest.raises(Error, match=r":\d+: "):
        expand(text, 1)


def test_the_pace_multiplies_each_ranks_times_and_survives_printing():
    text = "[PACE] if(rank==0,\n  2,1)\n[OP] barrier gap=1us"
    for deck in (text, ParsedDeck(text).model().text()):
        assert [events[0]["gap_ns"] for events in expand(deck, 2)] == [2000, 1000]


def test_a_range_in_a_table_counts_upwards():
    text = "[OP] allreduce bytes=8*t iterations=5\n[TABLE] t *: 1..4 9"
    assert sizes(text) == [8, 16, 24, 32, 72]
    assert "*: 1..4 9" in ParsedDeck(text).model().text()
    for wrong in ("4..1", "0..99999999"):
        with pytest.raises(Error, match="must count upwards"):
            ParsedDeck(f"[TABLE] t *: {wrong}")


def test_a_peer_out_of_range_matters_only_where_its_line_runs():
    text = "[OP] send to=rank+1 iterations=n\n[OP] recv from=0 on=1\n[TABLE] n 0: 1 1: 0 0*2 0"
    assert [len(events) for events in expand(text, 2)] == [1, 1]


def test_among_puts_a_motif_on_the_ranks_that_meet_a_condition():
    peers = [{e["to"] for e in own if "to" in e} for own in expand("[MOTIF] stencil grid=3 among=rank%2==0", 6)]
    assert peers == [{2}, set(), {0, 4}, set(), {2}, set()]
