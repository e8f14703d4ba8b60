"""`info`: totals worked out by hand, for events and for decks."""

import pytest

from motifdeck import Error, open_run, summarise
from motifdeck.formats import Input
from motifdeck.runs import run_of
from motifdeck_deck import source_from_events
from summary.summary_support import FITTED, RING, saved
from support import OPENMPI, ROOT, expand, info, motifdeck, refused

MS = 1_000_000


def test_messages_are_counted_once_at_the_sender():
    sender = [
        {"op": "send", "to": 1, "bytes": 0},
        {"op": "send", "to": 1, "bytes": 1023},
        {"op": "send", "to": 2, "bytes": 99, "request": 0, "cancelled": True},
        {"op": "sendrecv", "to": 2, "bytes": 1024, "from": 2, "recv_bytes": 7},
        {"op": "sendrecv", "from": 2, "recv_bytes": 1},
    ]
    other = [
        {"op": "sendrecv", "to": 0, "bytes": 7, "from": 0, "recv_bytes": 1024},
        {"op": "send", "to": 0, "bytes": 1},
    ]
    summary = summarise(source_from_events([sender, [{"op": "recv", "from": 0, "recv_bytes": 1023}], other]))
    assert summary.pairs == {(0, 1): (2, 1023), (0, 2): (1, 1024), (2, 0): (2, 8)}
    assert (summary.messages, summary.bytes) == (5, 2055)
    assert summary.message_sizes == {0: 1, 1: 1, 4: 1, 512: 1, 1024: 1}


def test_collectives_and_one_sided_calls_count_each_ranks_share():
    events = [
        {"op": "comm_split", "made": 1, "list": [0, 1]},
        {"op": "alltoall", "comm": 1, "bytes": 10},
        {"op": "alltoall", "bytes": 100},
        {"op": "alltoallv", "list": [1, 2, 3], "recv_list": [9, 9, 9]},
        {"op": "scatterv", "root": 1, "recv_bytes": 5},
        {"op": "barrier"},
        {"op": "win_create", "made": 0, "bytes": 4096},
        {"op": "put", "handle": 0, "to": 1, "bytes": 64},
    ]
    summary = summarise(source_from_events([events, [], []]))
    assert summary.collectives == {"alltoall": (2, 320), "alltoallv": (1, 6), "barrier": (1, 0), "scatterv": (1, 5)}
    assert summary.one_sided == {"put": (1, 64), "win_create": (1, 0)}
    assert summary.messages == 0


def test_time_is_split_and_io_is_placed_in_time():
    events = [
        {"op": "open", "file": 7, "made": 0, "api": "mpiio", "gap_ns": 10 * MS},
        {"op": "read", "handle": 0, "bytes": 300, "duration_ns": 10 * MS},
        {"op": "barrier", "gap_ns": 20 * MS, "duration_ns": 50 * MS},
        {"op": "write", "handle": 0, "bytes": 5000, "request": 0},
        {"op": "wait", "list": [0], "duration_ns": 4 * MS},
        {"op": "barrier", "request": 0},
        {"op": "wait", "list": [0], "duration_ns": 6 * MS},
        {"op": "barrier", "thread": 1, "gap_ns": 5 * MS},
    ]
    summary = summarise(source_from_events([events, []]))
    assert summary.by_rank[0][-4:] == pytest.approx((0.100, 0.035, 0.056, 0.014))
    assert summary.mean_seconds == pytest.approx((0.0175, 0.028, 0.007))
    assert summary.files == [(7, "mpiio", 1, 1, 300, 1, 5000, 0.010)]
    width, read, written = summary.timeline
    busy = [k * width for k, size in enumerate(read) if size]
    assert (busy[0], busy[-1], written.index(5000) * width) == pytest.approx((0.010, 0.020, 0.090), abs=width)
    assert sum(read) == pytest.approx(300, abs=10)


def test_details_are_laid_over_and_an_incomplete_run_says_so(tmp_path):
    source = source_from_events([[{"op": "send", "to": 0, "bytes": 3}]], complete=False)
    facts = run_of(Input(tmp_path, "log", source, details={"io": {"bytes_read": 9}, "warnings": ["Cut."]})).facts
    assert (facts["complete"], facts["io"]["bytes_read"], facts["io"]["writes"]) == (False, 9, 0)
    assert facts["warnings"][0] == "Cut." and "incomplete" in facts["warnings"][1]


def test_the_command_gives_the_promised_keys(tmp_path):
    deck = saved(tmp_path, RING)
    facts = info(deck, "--ranks", 3, "--set", "n=10")
    assert (facts["ranks"], facts["complete"], facts["estimated"]) == (3, True, False)
    assert facts["p2p"] == {"messages": 150, "bytes": 12000, "pairs": 3, "sizes": {"64": 150}}
    assert facts["pairs"] == [[0, 1, 50, 4000], [1, 2, 50, 4000], [2, 0, 50, 4000]]
    assert (facts["io"]["bytes_read"], facts["io"]["bytes_written"], facts["io"]["writes"]) == (0, 3 << 20, 12)
    assert facts["collectives"] == {"allreduce": {"calls": 15, "bytes": 120}}
    assert facts["motifs"] == ["allreduce", "compute", "write"]
    assert facts["by_site"][0]["site"] == 7 and facts["by_site"][0]["compute_seconds"] == pytest.approx(0.001)
    text = motifdeck("info", deck).stdout
    assert "400 (3.05 MiB) between 8 pairs" in text and "totals are for 8 ranks" in text


def test_a_fitted_deck_says_how_far_to_trust_it(tmp_path):
    deck = saved(tmp_path, FITTED)
    facts = info(deck, "--ranks", 64, "--set", "steps=2")
    assert (facts["expected_error"], facts["checked"], facts["axes_undecided"]) == (
        pytest.approx(0.06),
        [4, 9, 16],
        True,
    )
    assert list(facts["assumed"]) == ["weak_scaling", "even_grid"]
    assert facts["buffers"] == {"device": {"calls": 2 * 448 + 64 * 60, "bytes": 2 * 448 * 1001 + 2 * 64 * 60 * 64}}
    text = motifdeck("info", deck).stdout
    assert "On 16 ranks, its bytes and messages may be off by 4.0%" in text and "which axis" not in text
    assert "2 ranks on each" in text and "NCCL" in text and "1.21 KiB of files were mapped" in text
    assert "nearest are 9 and 16" in refused("info", deck, "--ranks", 12)
    assert "expected_error" not in open_run(saved(tmp_path, RING)).facts


def test_workers_take_none_of_the_ranks_time_and_folders_are_no_files():
    events = [
        {"op": "mkdir", "file": 1},
        {"op": "stat", "file": 2, "missing": True},
        {"op": "open", "file": 3, "made": 0, "worker": 1, "gap_ns": 50 * MS},
        {"op": "write", "handle": 0, "bytes": 70, "worker": 1, "duration_ns": 50 * MS},
        {"op": "join", "gap_ns": MS},
    ]
    summary = summarise(source_from_events([events]))
    assert ([file.file for file in summary.files], summary.writes, summary.seconds) == ([3], (1, 70), 0.001)


def test_a_workers_event_carries_only_its_own_gap():
    text = "[OP] send to=none gap=5us\n[OP] stat file=1 worker=1 gap=2us\n[OP] barrier"
    assert [event["gap_ns"] for event in expand(text, 1)[0]] == [2000, 5000]


def test_a_trace_of_several_launches_lists_them(tmp_path):
    heat = OPENMPI.compile(ROOT / "examples/heat.c")
    launches = " && ".join(" ".join([*OPENMPI.launcher(ranks), str(heat), "40", "5"]) for ranks in (2, 1))
    motifdeck("record", "-o", "trace", "--", "sh", "-c", launches, cwd=tmp_path)
    steps = info(tmp_path / "trace")["steps"]
    assert [info(step["path"])["ranks"] for step in steps] == [step["ranks"] for step in steps] == [2, 1]
    assert steps[1]["path"] in motifdeck("info", tmp_path / "trace").stdout


def test_bad_input_gets_one_message(tmp_path):
    assert "given.deck:1:" in refused("info", saved(tmp_path, "[MOTIF] alreduce\n"))
    assert "NAME=VALUE" in motifdeck("info", saved(tmp_path, RING), "--set", "n", status=2).stderr
    for text, options, message in [
        (RING, {"params": {"stpes": "1"}}, "stpes"),
        ("[RANKS] 2\n[MOTIF] barrier", {"ranks": 3}, "runs on 2 ranks, not 3"),
        ('{"jobs": []}', {}, "looks like results"),
    ]:
        with pytest.raises(Error, match=message):
            open_run(saved(tmp_path, text), **options)


def test_jobs_are_numbered_one_after_another(tmp_path):
    deck = saved(tmp_path, f"[JOB_NAME] a\n[NID_LIST] 0,2\n[NUM_CORES] 2\n{RING}\n[JOB_NAME] b\n{RING}")
    run = open_run(deck, ranks=7)
    assert [(job["name"], job["ranks"], job["messages"]) for job in run.facts["jobs"]] == [("a", 4, 200), ("b", 3, 150)]
    assert run.summary.pairs[6, 4] == (50, 400_000)
    assert run.facts["io"]["files"] == 7


def test_a_deck_that_adapts_gets_a_size_that_fits(tmp_path):
    assert open_run(saved(tmp_path, "[MOTIF] halo2d grid=3,2")).ranks == 6


@pytest.mark.parametrize("ranks", [4, 1_000_000])
def test_a_billion_iterations_are_estimated(tmp_path, ranks):
    rare = "[IF] i==0\n[MOTIF] barrier\n[END]\n[EVERY] 1e6\n[MOTIF] write bytes=1000\n[END]\n"
    run = open_run(saved(tmp_path, RING.replace("  [EVERY] 10", rare + "[EVERY] 10")), ranks, {"steps": "1e9"})
    run.work = 1_000_000
    facts = run.facts
    assert facts["estimated"] and "--full" in facts["warnings"][0]
    assert facts["p2p"]["messages"] == pytest.approx(ranks * 10**9)
    assert facts["collectives"]["allreduce"]["calls"] == pytest.approx(ranks * 10**8)
    assert facts["collectives"]["barrier"]["calls"] == ranks
    assert facts["io"]["bytes_written"] == pytest.approx(ranks * (2**20 + 10**6))
    assert facts["time"]["compute_seconds"] == pytest.approx(20_000)


def test_a_deck_that_the_survey_misjudges_still_ends(tmp_path):
    run = open_run(saved(tmp_path, "[LOOP] 1e12\n[IF] i>100\n[MOTIF] barrier\n[END]\n[END]"), 2)
    run.work = 100_000
    assert run.facts["estimated"]
    assert run.facts["collectives"]["barrier"]["calls"] == pytest.approx(2e12, rel=0.02)
