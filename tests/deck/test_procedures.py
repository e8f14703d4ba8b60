"""What language 2 adds: procedures, [PACE], ranges and groups in tables, `spans` and `among`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motifdeck_deck import Error, ParsedDeck
from support import expand


def sizes(text, ranks=1):
    return [event.get("bytes", 0) for event in expand(text, ranks)[0]]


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


def test_a_group_in_a_table_repeats_and_survives_printing():
    text = "[OP] allreduce bytes=8*t iterations=41\n[TABLE] t *: 7 (1 0*2\n  5)*10"
    printed = ParsedDeck(text).model().text()
    assert sizes(text) == sizes(printed) == [56, *[8, 0, 0, 40] * 10]
    assert "7 (1 0*2 5)*10" in printed


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("(1 2", "not closed"),
        ("(1 2 1: 3)*2", "not closed"),
        ("1 2)*3", "ends no group"),
        ("(1 2)", "ends no group"),
        ("()*2", "ends no group"),
        ("(1 (2 3)*2)*2", "cannot stand in each other"),
        ("(1 2)*0", "at least once"),
        ("(1 2)*999999999", "at most 512"),
    ],
)
def test_a_wrong_group_is_refused(values, message):
    with pytest.raises(Error, match=message):
        ParsedDeck(f"[TABLE] t 0: {values}")


@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=6), st.integers(1, 700), st.lists(st.integers(0, 3), max_size=4)
)
def test_a_printed_row_has_its_values_however_long_they_repeat(cycle, times, tail):
    values = cycle * times + tail
    text = f"[OP] allreduce bytes=t iterations={len(values)}\n[TABLE] t *: {' '.join(map(str, values))}"
    assert sizes(ParsedDeck(text).model().text()) == values


def test_a_wait_takes_spans_of_requests():
    posts = "[OP] ibarrier request=i iterations=7\n"
    spans, listed = (
        expand(f"{posts}[OP] wait {keys}\n[OP] wait", 1) for keys in ("requests=0,4 spans=3,2", "requests=0,1,2,4,5")
    )
    assert spans == listed
    assert [len(event["list"]) for event in spans[0][-2:]] == [5, 2]
    with pytest.raises(Error, match="one count for each"):
        expand(f"{posts}[OP] wait requests=0,4 spans=3", 1)
