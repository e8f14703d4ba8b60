"""`motifdeck convert`: its report, and bad input."""

import re
import shutil

import pytest

from capture.capturing import record
from convert.scripted_runs import Script
from motifdeck_deck import Error, source_from_events
from motifdeck_extract import convert
from support import OPENMPI, ROOT, expand, motifdeck, refused


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret_project") / "run.trace"
    record(folder, 4, OPENMPI.compile(ROOT / "tests/scaling/programs/cg2d.c"), 32, 30)
    return folder


def test_the_command_reports_what_motifs_explain_and_writes_nothing_of_the_program(trace, tmp_path):
    report = motifdeck("convert", trace, "-o", tmp_path / "run.deck").stdout
    assert re.search(r"Motifs explain 100% of .* and 100% of \d+ messages", report)
    text = (tmp_path / "run.deck").read_text()
    assert "[RANKS] 4\n[NOTE] ranks_per_node=4 threads_per_rank=1\n" in text
    assert not re.search("cg2d|secret|main", text)
    assert "--force" in refused("convert", trace, "-o", tmp_path / "run.deck", "--exact")
    assert (tmp_path / "run.deck").read_text() == text


def damage(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0xFF
    file.write_bytes(data)


def make_newer(file):
    data = bytearray(file.read_bytes())
    data[8] += 1
    file.write_bytes(data)


@pytest.mark.parametrize("spoil", [damage, make_newer])
def test_a_spoilt_trace_gets_one_message_and_no_deck(trace, tmp_path, spoil):
    copy = shutil.copytree(trace, tmp_path / "copy")
    spoil(max(copy.rglob("*.trace"), key=lambda file: file.stat().st_size))
    message = refused("convert", copy, "-o", tmp_path / "run.deck")
    assert str(copy) in message
    assert message.count("\n") == 1
    assert list(tmp_path.iterdir()) == [copy]


def test_other_bad_input_is_refused_with_a_remedy(trace, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "given.deck").write_text("[MOTIF] barrier\n")
    for inputs, words in [
        ([tmp_path / "missing"], "no such file"),
        ([tmp_path / "empty"], "holds no trace"),
        ([tmp_path / "given.deck"], "is not a recorded run"),
        ([trace, trace], "motifdeck fit"),
        ([trace, "--ranks", 2], "only a Darshan log"),
    ]:
        assert words in refused("convert", *inputs, "-o", tmp_path / "run.deck")
    assert not (tmp_path / "run.deck").exists()
    assert "part of the input" in refused("convert", trace, "-o", next(trace.rglob("*.trace")), "--force")
    motifdeck("convert", trace, "-o", tmp_path / "run.deck", "--volume", 0, status=2)


def test_an_incomplete_run_is_cut_back_and_the_deck_says_so():
    script = Script(2)
    for _ in range(5):
        script.everyone(1, "allreduce", bytes=8)
    script.call(0, 2, "recv", source=1, recv_bytes=8)
    done = convert(source_from_events(script.events, complete=False))
    assert done.omitted == {"unmatched_calls": 1}
    assert "[NOTE] unmatched_calls=1" in done.text
    assert expand(done.text, 2) == [[{"op": "allreduce", "bytes": 8}] * 5] * 2


def test_a_run_with_no_calls_is_refused():
    with pytest.raises(Error, match="no calls"):
        convert(source_from_events([[], []]))


def test_the_progress_callback_can_stop_the_work():
    def stop(stage, done, total):
        if stage == "Writing the deck":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(source_from_events([[{"op": "barrier"}]]), progress=stop)
