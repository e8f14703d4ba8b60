"""Fits of runs that are themselves expanded decks, so that the truth at any scale is known."""

import itertools

import pytest

from convert.scripted_runs import Script
from motifdeck.commands.fit import count
from motifdeck.summary import summarise
from motifdeck_deck import Deck, Error, Job, ParsedDeck, source_from_events
from motifdeck_extract.fit import Recording, Totals, fit
from motifdeck_extract.fit.lines import summed_up
from motifdeck_extract.fit.runs import Run
from motifdeck_extract.fit.trust import off_trend
from motifdeck_native import extract
from support import ROOT, expand, motifdeck, refused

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


def fitted(text, counts=(6, 9, 12, 20), sizes=None, scaling=None):
    recordings = [
        Recording(f"run{ranks}", ParsedDeck(text).expand(ranks, params={"n": n} if n else {}), n)
        for ranks, n in zip(counts, sizes or [None] * len(counts), strict=True)
    ]
    return fit(recordings, count, "n" if sizes else None, scaling)


def assert_same(text, truth, ranks, **params):
    ours, theirs = (summarise(ParsedDeck(deck).expand(ranks, params=params)) for deck in (text, truth))
    assert ours.pairs == theirs.pairs
    assert ours.collectives == theirs.collectives
    assert ours.writes.bytes == theirs.writes.bytes
    assert ours.mean_seconds.compute == pytest.approx(theirs.mean_seconds.compute, rel=0.02)


@pytest.mark.parametrize("size", [STRONG, "800,1600", "8*(n/py+2),8*(n/px+2)"], ids=["strong", "weak", "corners"])
def test_sizes_and_times(size):
    done = fitted(halo(size))
    assert ParsedDeck(done.text).trust(72).expected_error < 0.05
    for ranks in (6, 20, 72):
        assert_same(done.text, halo(size), ranks)


@pytest.mark.parametrize("line", ["alltoall", "allreduce", "transpose"])
@pytest.mark.parametrize("along", [0, 1])
def test_square_runs_tell_rows_from_columns(line, along):
    truth = halo("800,1600", f"[MOTIF] {line} grid=px,py along={along} bytes=64").replace("py,px=", "px,py=")
    text = fitted(truth, counts=(16, 25, 36)).text
    assert_same(text, truth, 49)
    assert_same(text, truth, 40, px=8, py=5)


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


def test_cells_that_do_not_divide_evenly_stay_whole():
    cells = "8*(50//py+(rank//px<50%py)),8*(50//px+(rank%px<50%px))"
    assert_same(fitted(halo(cells)).text, halo(cells), 72)


def test_a_slow_first_rank_stays_slow():
    done = fitted(halo(extra="[MOTIF] compute time=10*n^2/ranks on=0"))
    first, *rest = (rank.compute_seconds for rank in summarise(ParsedDeck(done.text).expand(72)).by_rank)
    assert first / max(rest) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(("scaling", "size"), [("weak", "800,1600"), ("strong", STRONG)])
def test_one_run_scales_as_it_is_told_to_and_says_so(scaling, size):
    done = fitted(halo(size), counts=(20,), scaling=scaling)
    assert summarise(ParsedDeck(done.text).expand(72)).pairs == summarise(ParsedDeck(halo(size)).expand(72)).pairs
    assert {f"{scaling}_scaling", "one_run"} <= ParsedDeck(done.text).trust(72).assumed.keys()


def test_structure_that_depends_on_an_axis():
    truth = halo() + "[MOTIF] bcast bytes=1000 if=px>2"
    done = fitted(truth, counts=(4, 6, 9, 12))
    for ranks in (8, 72):
        assert_same(done.text, truth, ranks)


def test_it_says_which_run_would_decide():
    done = fitted(halo(), counts=(9, 16, 25))
    assert done.further_run == 6
    assert [ParsedDeck(done.text).trust(ranks).axes_undecided for ranks in (36, 72)] == [False, True]


def test_irregular_neighbours_become_a_symmetric_graph_of_the_same_degree():
    truth = "[MOTIF] unstructured neighbors=5 reach=ranks^(2/3) seed=7 bytes=4000 iterations=10"
    ours = summarise(ParsedDeck(fitted(truth, counts=(16, 24, 36)).text).expand(200))
    assert (ours.messages, ours.bytes) == (200 * 5 * 10, 200 * 5 * 10 * 4000)
    assert all((receiver, sender) in ours.pairs for sender, receiver in ours.pairs)


def test_a_small_run_that_takes_another_path_is_set_apart_and_given_back():
    truth = halo(extra="[MOTIF] unstructured neighbors=3 reach=3 bytes=999 iterations=9 if=ranks==6")
    text = fitted(truth).text
    assert summarise(ParsedDeck(text).expand(6)).messages == summarise(ParsedDeck(truth).expand(6)).messages
    assert_same(text, truth, 72)


def test_small_runs_that_each_hide_an_axis():
    truth = "[MOTIF] halo3d periodic=yes calls=irecv+send+wait bytes=800 iterations=5"
    assert summarise(ParsedDeck(fitted(truth, counts=(4, 6, 8)).text).expand(64)).messages == 64 * 6 * 5


def test_logs_without_call_sites_join_by_structure():
    logs = [Recording(f"log{ranks}", source_from_events(expand(halo(), ranks))) for ranks in (6, 9, 12, 20)]
    assert_same(fit(logs, count).text, halo(), 72)


def test_different_programs_are_refused():
    sweep = ParsedDeck("[MOTIF] sweep3d cells=60 k_block=10 iterations=3").expand(12)
    with pytest.raises(Error, match="runs of different programs"):
        fit([Recording("a", ParsedDeck(halo()).expand(9)), Recording("b", sweep)], count)


def test_different_inputs_are_refused():
    with pytest.raises(Error, match="run9 seems to have another input"):
        fitted(halo("if(ranks==9,80000,800)"))


def test_one_rank_count_needs_a_kind_of_scaling():
    with pytest.raises(Error, match="--scaling weak"):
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


def test_a_neighbour_that_is_met_twice_in_a_small_run_keeps_each_directions_size():
    truth = "[MOTIF] halo3d periodic=yes neighbors=26 calls=irecv+isend+wait iterations=5 "
    truth += "bytes=80000,80000,80000,800,800,800,8"
    assert_same(fitted(truth, counts=(8, 12, 27)).text, truth, 64)


def test_a_collective_on_some_ranks_keeps_their_share():
    truth = halo(extra="[MOTIF] allreduce bytes=4000 among=rank<ranks//2")
    assert_same(fitted(truth, counts=(6, 12, 16, 20)).text, truth, 72)


def test_counts_sent_ahead_of_each_sendrecv_scale_with_the_exchange():
    truth = "[MOTIF] halo3d periodic=yes calls=counts,sendrecv bytes=8000 iterations=9"
    assert_same(fitted(truth, counts=(12, 18, 27)).text, truth, 64)


def test_an_incomplete_trace_is_refused_with_what_to_do(tmp_path):
    killed = ROOT / "tests/capture/fixtures/version-2-killed"
    message = refused("fit", killed, "--scaling", "weak", "-o", tmp_path / "out")
    assert "did not run to its end" in message
    assert "motifdeck convert" in message


def test_work_that_jumps_from_cube_to_cube_is_within_the_stated_error():
    truth = "[PARAMS] m=floor(ranks^(1/3)+0.01)\n[LOOP] 40\n[MOTIF] halo3d grid=m,m,m among=rank<m^3 bytes=800\n"
    truth += "[MOTIF] allreduce bytes=8\n[END]"
    deck = ParsedDeck(fitted(truth, counts=(8, 12, 16, 27)).text)
    ours, real = (summarise(one.expand(48)).messages for one in (deck, ParsedDeck(truth)))
    assert abs(ours / real - 1) <= deck.trust(48).expected_error


def test_only_a_run_between_the_others_can_be_off_their_trend():
    others = {8: Totals(1000, 8000, 0, 0), 32: Totals(4000, 32000, 0, 0)}
    assert off_trend(others, 16, others[8]) == pytest.approx(1, abs=0.01)
    assert off_trend(others, 4, others[8]) == 0


def test_collectives_of_one_rank_stay_apart_from_the_worlds_at_the_same_site():
    def run(ranks):
        script = Script(ranks)
        for rank in script.ranks:
            script.call(rank, 1, "comm_split", made=1, list=[rank])
        for step in range(30):
            script.everyone(2, "bcast", root=0, bytes=8)
            for rank in script.ranks if step % 3 == 0 else ():
                script.call(rank, 2, "bcast", comm=1, root=rank, bytes=80000)
            script.everyone(3, "barrier")
        return Recording(f"run{ranks}", script.source())

    events = expand(fit([run(4), run(6), run(8)], count).text, 16)[5]
    assert {(event["bytes"], event.get("root")) for event in events if event["op"] == "bcast"} == {(8, 0), (80000, 5)}


@pytest.mark.parametrize(
    "keys",
    [
        "grid=ranks,1 self=yes bytes=400,48000/ranks",
        "grid=px,py neighbors=-x,-x,+y calls=irecv+isend:0-1,wait_recv:0,irecv+isend:2,wait bytes=7200/py,7200/px",
    ],
    ids=["to itself", "in turns"],
)
def test_an_unusual_periodic_halo_scales(keys):
    truth = f"[PARAMS] py,px=grid(ranks,2)\n[MOTIF] halo2d periodic=yes {keys} iterations=8"
    assert_same(fitted(truth, counts=(6, 12, 16, 20)).text, truth, 48)


def test_a_small_grid_in_an_order_of_its_own_is_told_by_its_faces():
    halo = "[MOTIF] halo3d periodic=yes neighbors=26 bytes=5120,5120,5120,1280,1280,1280,320 iterations=4"
    halo += " grid=grid(ranks,3) members="
    orders = ([5 * place % ranks for place in range(ranks)] for ranks in (8, 18, 27))
    runs = [ParsedDeck(halo + ",".join(map(str, order))).expand(len(order)) for order in orders]
    done = fit([Recording(f"run{run.ranks}", run) for run in runs], count)
    assert count(ParsedDeck(done.text).expand(64)).bytes == 64 * 4 * (6 * 5120 + 12 * 1280 + 8 * 320)


def test_a_summary_of_steps_has_their_messages_where_a_pair_has_several():
    source = ParsedDeck("[MOTIF] halo3d periodic=yes neighbors=26").expand(18)
    run = Run(Recording("run", source), extract.Tape(source, None, extract.Team()), None)
    run.read()
    summary = Deck([Job("job1", summed_up(run.occurrences, 18))]).text()
    assert count(ParsedDeck(summary).expand(18)).messages == pytest.approx(18 * 26, rel=0.05)


def test_even_blocks_with_five_ghosts_are_not_taken_for_blocks_with_a_remainder():
    truth = "[PARAMS] pz,py,px=grid(ranks,3)\n[MOTIF] halo3d grid=px,py,pz iterations=5 bytes="
    truth += "8*(36/py+5)*(36/pz+5),8*(36/px+5)*(36/pz+5),8*(36/px+5)*(36/py+5)"
    assert_same(fitted(truth, counts=(8, 12, 18, 27)).text, truth, 48)


def test_rows_and_columns_beside_a_ring_scale_from_one_run():
    truth = "[MOTIF] stencil periodic=yes bytes=800\n[MOTIF] allreduce grid=grid(ranks,2) along=0 bytes=8"
    done = fitted(truth, counts=(9,), scaling="weak")
    assert count(ParsedDeck(done.text).expand(16)) == count(ParsedDeck(truth).expand(16))


def test_lone_messages_between_changing_pairs_are_not_lost():
    truth = "[LOOP] 40\n[OP] send to=3 if=rank==1+i%2\n[OP] recv from=1+i%2 on=3\n[MOTIF] barrier\n[END]"
    done = fitted(truth, counts=(8,), scaling="weak")
    assert count(ParsedDeck(done.text).expand(8)).messages == 40


@pytest.mark.parametrize("call", ["alltoallv", "scatterv"])
def test_each_use_of_a_vector_collective_has_its_own_sizes(call):
    truth = halo(extra=f"[MOTIF] {call} bytes=pick(i,8000,64000,64000)")
    assert_same(fitted(truth).text, truth, 36)


def test_only_the_members_of_a_collective_spend_its_gap():
    truth = halo(extra="[MOTIF] bcast among=rank%4==0 bytes=64 if=rank%4==0 gap=n^2/ranks")
    ours, theirs = (summarise(ParsedDeck(deck).expand(48)) for deck in (fitted(truth, (8, 12, 20)).text, truth))
    assert ours.mean_seconds.compute == pytest.approx(theirs.mean_seconds.compute, rel=0.02)


def test_two_runs_with_about_the_same_compute_do_not_make_it_a_share():
    truth = halo("800,1600").replace("10*n^2/ranks", "if(ranks==9,100us,108us)")
    compute = summarise(ParsedDeck(fitted(truth, (9, 20)).text).expand(20)).mean_seconds.compute
    assert compute == pytest.approx(30 * 108e-6, rel=0.02)


def test_a_rare_irregular_exchange_keeps_its_totals_without_luck():
    def run(ranks):
        """Once, the even ranks send to some others, twice or three times. Their other calls fall among those."""
        script = Script(ranks)
        pairs = [(rank, (rank * rank + 3) % ranks) for rank in range(0, ranks, 2) for _ in range(2 + rank // 2 % 2)]
        requests = [(to, script.start(to, 1, "recv", source=rank, recv_bytes=80_000)) for rank, to in pairs]
        script.everyone(2, "barrier")
        for rank, to in pairs:
            script.call(rank, 3, "send", to=to, bytes=80_000)
        for to, request in requests:
            script.wait(to, 4, [request])
        return Recording("run", script.source())

    for ranks in (16, 32):
        deck = fit([run(ranks)], count, scaling="weak").text
        assert summarise(ParsedDeck(deck).expand(ranks)).messages == 2.5 * ranks / 2


def test_a_motif_without_a_grid_scales_in_a_run_without_one():
    truth = "[LOOP] 5\n[MOTIF] tree shape=flat direction=down calls=recv,send bytes=80\n[MOTIF] barrier\n[END]"
    assert_same(fitted(truth, (4, 6, 8)).text, truth, 20)


def test_a_root_that_is_the_last_rank_stays_the_last():
    truth = halo(extra="[MOTIF] incast root=ranks-1 send=isend bytes=56")
    assert_same(fitted(truth).text, truth, 36)


def test_a_role_has_a_rank_on_any_launch():
    truth = "[LOOP] 5\n[MOTIF] stencil grid=ranks//2 among=rank<ranks//2\n[MOTIF] barrier\n[END]"
    text = fitted(truth, (8, 12, 16)).text
    assert_same(text, truth, 40)
    assert summarise(ParsedDeck(text).expand(1)).messages == 0


def test_counts_that_trade_places_between_two_runs_do_not_run_away():
    truth = """[LOOP] if(ranks==6,10,41)
      [MOTIF] ring bytes=800
    [END]
    [MOTIF] barrier
    [LOOP] if(ranks==6,40,9)
      [MOTIF] ring bytes=800
    [END]"""
    assert summarise(ParsedDeck(fitted(truth, (6, 8)).text).expand(32)).messages == 50 * 32
