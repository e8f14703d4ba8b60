"""What is named in runs that are awkward: short axes, roles, stray traffic, files, and long runs."""

import pytest

from motifdeck_deck import ParsedDeck, source_from_events
from motifdeck_extract import convert


def run(lines, ranks, steps=3):
    return ParsedDeck(f"[LOOP] {steps}\n" + "\n".join(lines) + "\n[END]").expand(ranks)


def shapes(conversion):
    assert conversion.fallbacks == []
    return [" ".join([s.head, *(f"{key}={value}" for key, value in s.args.items())]) for s in conversion.shapes]


@pytest.mark.parametrize(
    ("ranks", "line"),
    [
        (4, "halo2d grid=2,2"),
        (8, "halo3d grid=2,2,2 periodic=yes neighbors=26 receive=same"),
        (12, "halo3d grid=3,2,2 periodic=yes neighbors=18 receive=same tag=0"),
        (12, "halo3d grid=3,2,2 periodic=yes by_axis=yes calls=counts,irecv+send+wait twins=once"),
        (4, "halo3d grid=2,2,1 periodic=yes order=zyx calls=sendrecv self=yes"),
        (12, "halo2d grid=3,3 members=1-9 layout=strided,contiguous persistent=yes polled=yes"),
        (12, "halo2d grid=4,3 neighbors=+x,+y,+x+y calls=evenodd"),
        (12, "halo2d grid=4,3 calls=send,recv detached=yes"),
        (12, "halo2d grid=4,3 neighbors=-x,+x,-y,+y receive=+y,-y,-x,+x"),
        (12, "sweep3d grid=4,3 directions=+x+y,-x-y blocks=3 order=yx send_order=xy"),
        (7, "ring shift=3"),
        (7, "ring token=yes calls=send,recv"),
        (7, "incast group=3 send=isend receive=recv"),
        (3, "pingpong peer=2"),
    ],
)
def test_a_line_comes_back_as_written(ranks, line):
    conversion = convert(run([f"[MOTIF] {line}"], ranks))
    assert shapes(conversion) == [line]
    assert conversion.motif_bytes == conversion.bytes


def test_a_grid_with_its_last_axis_fastest_is_turned_round():
    assert shapes(convert(run(["[MOTIF] halo3d grid=5,4,3 fastest=last"], 60))) == ["halo3d grid=3,4,5 order=zyx"]


def test_two_ranks_that_compute_between_swaps_are_not_a_periodic_axis():
    def swaps(gap):
        return shapes(convert(run([f"[MOTIF] stencil grid=2 bytes=800 gap={gap}"], 2, steps=10)))

    assert swaps("1ms") == ["stencil grid=2"]
    assert "periodic=yes" in swaps("1us")[0]


def test_sizes_are_bound_by_axis_and_side():
    text = convert(run(["[MOTIF] halo2d grid=3,3 neighbors=8 bytes=10,20,30 back_bytes=11,20,30"], 9)).text
    assert " bytes=10,20,30" in text
    assert " back_bytes=11,20,30" in text


def test_stray_messages_stay_plain_and_hide_nothing():
    lines = ["[OP] send on=5 to=9", "[OP] recv on=9 from=5", "[MOTIF] halo2d grid=4,3"]
    conversion = convert(run(lines, 12))
    assert shapes(conversion) == ["halo2d grid=4,3"]
    assert conversion.messages - conversion.motif_messages == 3


def test_one_wrong_rank_spoils_a_line():
    source = run(["[MOTIF] halo2d grid=5,5"], 25, steps=1)
    events = [list(source.events(rank)) for rank in range(25)]
    first, second = (event for event in events[13] if event.get("to") in (12, 14))
    first["to"], second["to"] = second["to"], first["to"]
    assert convert(source_from_events(events)).motif_messages == 0


def test_traffic_with_no_pattern_is_not_named():
    assert convert(run(["[MOTIF] unstructured seed=i"], 24)).motif_messages == 0


def test_hints_give_a_small_run_the_shape_of_a_large_one():
    lines = ["[MOTIF] halo3d periodic=yes first=plus calls=irecv+send+wait", "[MOTIF] barrier"]
    hints = convert(run(lines, 27)).shapes
    assert "first=plus" not in shapes(convert(run(lines, 4)))[0]
    hinted = shapes(convert(run(lines, 4), hints=hints))
    assert hinted == ["halo3d grid=2,2,1 periodic=yes first=plus calls=irecv+send+wait"]


def test_checkpoints_and_a_gather_that_writes():
    lines = [
        "[MOTIF] write file=100+6*i bytes=1000+rank api=stdio access=readwrite block=4096",
        "[MOTIF] write file=200+i api=mpiio layout=shared collective=yes transfer=1KiB bytes=8KiB",
        "[OP] open on=0 file=0 new=0 access=write create=yes",
        "[MOTIF] incast receive=recv bytes=4,500 handle=0 write_bytes=8,500 write_block=4096,0",
        "[OP] close on=0 handle=0",
    ]
    assert shapes(convert(run(lines, 6))) == [
        "write api=stdio truncate=yes access=readwrite block=4096",
        "write api=mpiio layout=shared collective=yes truncate=no transfer=1024 bytes=8192",
        "incast receive=recv handle=0 write_block=4096,0",
    ]


def test_lines_are_matched_beyond_the_part_that_was_studied():
    lines = ["[MOTIF] sweep3d grid=3,3 directions=+x+y,-x-y blocks=2", "[MOTIF] halo2d grid=3,3", "[MOTIF] incast"]
    conversion = convert(run(lines, 9, steps=8000))
    assert conversion.events > 1.2 * 2**20
    assert conversion.motif_messages == conversion.messages
    assert len(conversion.text.splitlines()) < 20
