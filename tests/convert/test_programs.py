"""Small programs that each do one thing that real codes do, recorded and converted."""

from pathlib import Path

import pytest

from capture.capturing import record, source
from convert.scripted_runs import lines, motifs, retimed, structure
from every_command import through_every_command
from motifdeck import summarise
from motifdeck_deck import ParsedDeck
from motifdeck_extract import convert, critical_path
from support import OPENMPI, counted, expand, motifdeck, refused, replay


def recorded(name, ranks, folder, *words):
    program = OPENMPI.compile(Path(__file__).parent / "programs" / f"{name}.c", "-pthread")
    trace = folder / "".join(["trace", *words])
    record(trace, ranks, program, *words, count=folder / "program", cwd=folder)
    return source(trace)


@pytest.mark.parametrize(
    ("name", "ranks", "names"),
    [
        ("bundle_receive_same", 9, {"halo2d"}),
        ("butterfly_rows_transpose", 16, {"butterfly", "mirror"}),
        ("halo_after_unknown", 27, {"halo3d"}),
        ("halo_bisection_order", 27, {"halo3d"}),
        ("halo_one_way_diagonals", 27, {"halo3d"}),
        ("halo_testall", 16, {"halo2d"}),
        ("multipartition", 16, {"halo2d"}),
        ("sweep_corners_at_once", 12, {"sweep3d"}),
    ],
)
def test_a_regular_pattern_is_a_short_deck_of_motifs(name, ranks, names, tmp_path):
    run = recorded(name, ranks, tmp_path)
    done = convert(retimed(run))
    assert done.motif_bytes == done.bytes > 0
    assert {motif for motif, _ in motifs(done.text)} == names
    assert len(structure(done.text)) <= 12
    for text in (done.text, convert(run).text):
        assert summarise(ParsedDeck(text).expand(ranks)).pairs == counted(tmp_path / "program")
    through_every_command(done.text)


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("bundle_request_in_flight", 4),
        ("estimate_waitany", 1),
        ("create_group_order", 2),
        ("threads_dup_stall", 4),
        ("threads_free_before_wait", 2),
    ],
)
def test_an_awkward_order_gives_a_deck_that_replays(name, ranks, tmp_path):
    run = recorded(name, ranks, tmp_path)
    done = convert(run)
    assert not done.omitted
    assert summarise(ParsedDeck(done.text).expand(ranks)).collectives == summarise(run).collectives
    (tmp_path / "run.deck").write_text(done.text)
    replay(tmp_path / "run.deck", ranks, "--verify")
    through_every_command(done.text)


def test_a_log_on_rank_0_leaves_the_loops_and_motifs_as_they_were(tmp_path):
    def shape(*words):
        text = convert(retimed(recorded("loop_nest_rank0_log", 9, tmp_path, *words))).text
        return [line.split(" gap")[0] for line in lines(text) if line.startswith(("[LOOP]", "[MOTIF] halo"))]

    assert shape() == shape("quiet")


@pytest.mark.parametrize("exact", [False, True])
def test_compute_that_overlaps_another_threads_call_is_kept(exact, tmp_path):
    deck = ParsedDeck(convert(recorded("comm_thread_loses_compute", 2, tmp_path), exact).text)
    assert all(rank.compute_seconds > 0.93 for rank in summarise(deck.expand(2)).by_rank)


def test_an_exact_deck_keeps_each_waitall_in_its_place(tmp_path):
    run = recorded("waitall_regrouped", 4, tmp_path)

    def shape(events):
        return [(event["op"], len(event.get("list", []))) for event in events if event["op"] != "compute"]

    assert list(map(shape, expand(convert(run, exact=True).text, 4))) == [shape(run.events(r)) for r in range(4)]


def assert_same_path(run):
    deck = ParsedDeck(convert(run).text).expand(run.ranks)
    assert critical_path(deck) == pytest.approx(critical_path(run), rel=0.03)


def test_imbalance_that_moves_keeps_its_critical_path(tmp_path):
    run = recorded("moving_imbalance", 8, tmp_path)
    assert critical_path(run).ideal_ns > 3.2e9
    assert_same_path(run)


@pytest.mark.parametrize(
    ("ranks", "steps", "line", "ideal_seconds"),
    [
        (16, 800, "compute time=if((i//50)%ranks==rank,10ms,1ms)", 8),
        (8, 4000, "ring bytes=if(permute(i,4000,3+src)%10==0,4MiB,64) gap=100us", 0.4),
    ],
    ids=["moving imbalance", "large messages that are apart"],
)
def test_a_deck_converted_again_keeps_its_critical_path(ranks, steps, line, ideal_seconds):
    run = ParsedDeck(f"[LOOP] {steps}\n[MOTIF] {line}\n[MOTIF] allreduce bytes=8\n[END]").expand(ranks)
    assert critical_path(run).ideal_ns == pytest.approx(ideal_seconds * 1e9)
    assert_same_path(run)


def test_a_noisy_phase_leaves_the_structure_as_it_was():
    def converted(gap):
        lines = f"[LOOP] 60\n[MOTIF] halo2d gap={gap}\n[MOTIF] allreduce bytes=8\n[END]"
        return structure(convert(ParsedDeck(lines).expand(12)).text)

    assert converted("1ms") == converted("if(i>20&&i<30,uniform(0,9ms),1ms)")


def test_file_io_and_the_rest_of_the_run_can_be_left_out(tmp_path):
    run = recorded("loop_nest_rank0_log", 4, tmp_path)
    assert summarise(run).writes.bytes == 8192
    motifdeck("convert", tmp_path / "trace", "--no-io", "-o", tmp_path / "quiet.deck")
    quiet = summarise(ParsedDeck((tmp_path / "quiet.deck").read_text()).expand(4))
    assert (quiet.io, quiet.pairs) == ({}, summarise(run).pairs)
    assert "no step lies in that stretch" in refused("convert", tmp_path / "trace", "--from", 999, "-o", tmp_path / "x")
    motifdeck("convert", tmp_path / "trace", "--from", 2, "--to", 1, "-o", tmp_path / "x", status=2)


def test_a_stretch_has_whole_steps_and_the_communicators_that_they_need():
    text = "[OP] comm_dup new=1\n[LOOP] 100\n[MOTIF] halo2d gap=10ms\n[MOTIF] allreduce comm=1 bytes=8\n[END]"
    whole = ParsedDeck(text).expand(9)
    part = summarise(ParsedDeck(convert(whole, from_seconds=0.205, to_seconds=0.505).text).expand(9))
    assert (part.messages, part.collectives["allreduce"].calls) == (30 * 24, 30 * 9)
