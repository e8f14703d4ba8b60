"""What is named in runs that are awkward: short axes, roles, stray traffic, files, and long runs."""

import pytest

from convert.scripted_runs import motifs
from motifdeck_deck import ParsedDeck, source_from_events
from motifdeck_extract import convert


def run(lines, ranks, steps=3):
    return ParsedDeck(f"[LOOP] {steps}\n" + "\n".join(lines) + "\n[END]").expand(ranks)


def shapes(conversion):
    assert conversion.fallbacks == []
    return [
        " ".join([name, *(f"{key}={value}" for key, value in keys.items())]) for name, keys in motifs(conversion.text)
    ]


@pytest.mark.parametrize(
    ("ranks", "line"),
    [
        (4, "halo2d grid=2,2"),
        (8, "halo3d grid=2,2,2 periodic=yes neighbors=26 receive=same"),
        (12, "halo3d grid=3,2,2 periodic=yes neighbors=18 receive=same tag=0"),
        (12, "halo3d grid=3,2,2 periodic=yes by_axis=yes calls=counts,irecv+send+wait twins=once"),
        (12, "halo2d grid=3,3 members=1-9 layout=strided,contiguous persistent=yes polled=yes"),
        (12, "halo2d grid=4,3 neighbors=+x,+y,+x+y calls=evenodd"),
        (12, "halo2d grid=4,3 calls=send,recv detached=yes"),
        (12, "halo2d grid=4,3 neighbors=-x,+x,-y,+y receive=+y,-y,-x,+x"),
        (12, "sweep3d grid=4,3 directions=+x+y,-x-y blocks=3 order=yx send_order=xy"),
        (7, "ring shift=3"),
        (7, "ring token=yes calls=send,recv"),
        (7, "incast group=3 send=isend receive=recv"),
        (3, "pingpong peer=2"),
        (16, "butterfly width=8"),
        (16, "butterfly width=4 stride=4 first=far"),
        (9, "mirror grid=3,3"),
        (7, "transpose pairing=tournament calls=sendrecv"),
        (8, "transpose pairing=tournament calls=sendrecv"),
        (11, "tree"),
        (11, "tree shape=binary direction=down"),
        (20, "halo2d grid=5,4 messages=2"),
        (12, "halo2d grid=4,3 neighbors=-x,-x,+y"),
        (12, "halo2d grid=4,3 calls=irecv,isend:0-1,wait_recvs:0-1,isend:2-3,wait_recvs:2-3,wait_sends"),
        (6, "halo2d grid=3,2 periodic=yes neighbors=-x,-x,-y calls=irecv+isend:0-1,wait_recv:0,irecv+isend:2,wait"),
        (5, "halo2d grid=5,1 periodic=yes self=yes"),
        (5, "halo2d grid=5,1 periodic=yes self=yes neighbors=8"),
        (5, "halo3d grid=5,1,1 periodic=yes self=yes by_axis=yes"),
        (12, "halo3d grid=4,1,3 periodic=yes self=yes neighbors=26"),
    ],
)
def test_a_line_comes_back_as_its_motif(ranks, line):
    conversion = convert(run([f"[MOTIF] {line}", "[MOTIF] barrier"], ranks))
    assert {shape.split()[0] for shape in shapes(conversion)} == {line.split()[0]}
    assert conversion.motif_bytes == conversion.bytes


def test_a_grid_with_its_last_axis_fastest_is_turned_round():
    assert shapes(convert(run(["[MOTIF] halo3d grid=5,4,3 fastest=last"], 60)))[0].startswith("halo3d grid=3,4,5")


def test_times_do_not_change_what_is_named():
    def swaps(gap):
        return shapes(convert(run([f"[MOTIF] stencil grid=2 bytes=800 gap={gap}"], 2, steps=10)))

    assert swaps("1ms") == swaps("1us") == ["stencil grid=2"]


def test_sizes_are_bound_by_axis_and_side():
    text = convert(run(["[MOTIF] halo2d grid=3,3 neighbors=8 bytes=10,20,30 back_bytes=11,20,30"], 9)).text
    assert " bytes=10,20,30" in text
    assert " back_bytes=11,20,30" in text


def test_stray_messages_stay_plain_and_hide_nothing():
    lines = ["[OP] send on=5 to=9", "[OP] recv on=9 from=5", "[MOTIF] halo2d grid=4,3"]
    conversion = convert(run(lines, 12))
    assert shapes(conversion) == ["halo2d grid=4,3"]
    assert conversion.messages - conversion.motif_messages == 3


def test_the_order_of_calls_made_together_matters_only_to_an_exact_deck():
    source = run(["[MOTIF] halo2d grid=5,5"], 25, steps=1)
    events = [list(source.events(rank)) for rank in range(25)]
    first, second = (event for event in events[13] if event.get("to") in (12, 14))
    first["to"], second["to"] = second["to"], first["to"]
    assert shapes(convert(source_from_events(events))) == ["halo2d grid=5,5"]
    assert convert(source_from_events(events), exact=True).motif_messages == 0


def test_an_irregular_exchange_is_one_line_and_its_graph():
    conversion = convert(run(["[MOTIF] unstructured neighbors=5 reach=9"], 24))
    assert conversion.motif_messages == 0
    assert shapes(conversion) == ["exchange to=peers1"]


def test_a_long_run_is_named_throughout():
    lines = ["[MOTIF] sweep3d grid=3,3 directions=+x+y,-x-y blocks=2", "[MOTIF] halo2d grid=3,3", "[MOTIF] incast"]
    conversion = convert(run(lines, 9, steps=800))
    assert conversion.motif_messages == conversion.messages
    assert len(conversion.text.splitlines()) < 20


def test_a_chain_of_ranks_is_not_wound_through_the_runs_grid():
    lines = [f"[MOTIF] {line}\n[MOTIF] barrier" for line in ("halo3d grid=2,2,2 bytes=9000", "stencil grid=8 bytes=40")]
    assert shapes(convert(run(lines, 8)))[1].startswith("stencil grid=8")
