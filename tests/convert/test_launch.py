"""`mpirun -n N motifdeck convert` and `fit` write what one process writes."""

import os
import shutil

import pytest

from support import BIN, OPENMPI, corpus_runs, motifdeck, run

COMMAND = BIN / "motifdeck"


def launched(processes, *args, **options):
    return run(*OPENMPI.launcher(processes), COMMAND, *args, **options)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return corpus_runs("comd_strong", tmp_path_factory.mktemp("comd"))


@pytest.mark.parametrize(("processes", "options"), [(2, []), (3, ["--exact"]), (9, ["--no-io"])])
def test_convert_writes_the_same_deck_and_reports_once(runs, processes, options, tmp_path):
    alone = motifdeck("convert", runs[0], "-o", "run.deck", *options, cwd=tmp_path)
    wanted = (tmp_path / "run.deck").read_bytes()
    (tmp_path / "run.deck").unlink()
    together = launched(processes, "convert", runs[0], "-o", "run.deck", *options, cwd=tmp_path)
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [wanted]


@pytest.mark.parametrize("code", ["npb_lu", "snap", "qe"])
def test_runs_that_are_not_in_lockstep_or_have_files_give_the_same_deck(code, tmp_path):
    recorded = corpus_runs(code, tmp_path / code)[0]
    motifdeck("convert", recorded, "-o", tmp_path / "alone.deck")
    launched(3, "convert", recorded, "-o", tmp_path / "together.deck")
    assert (tmp_path / "together.deck").read_bytes() == (tmp_path / "alone.deck").read_bytes()


def test_one_thread_writes_the_same_deck(runs, tmp_path):
    motifdeck("convert", runs[-1], "-o", tmp_path / "all.deck")
    run("taskset", "-c", min(os.sched_getaffinity(0)), COMMAND, "convert", runs[-1], "-o", tmp_path / "one.deck")
    assert (tmp_path / "one.deck").read_bytes() == (tmp_path / "all.deck").read_bytes()


def test_fit_writes_the_same_deck(runs, tmp_path):
    motifdeck("fit", *runs, "-o", tmp_path / "alone.deck")
    assert launched(3, "fit", *runs, "-o", tmp_path / "together.deck").stdout.count("Wrote") == 1
    assert (tmp_path / "together.deck").read_bytes() == (tmp_path / "alone.deck").read_bytes()


def test_damage_in_another_processs_share_is_one_message_and_no_deck(runs, tmp_path):
    copy = shutil.copytree(runs[0], tmp_path / "copy")
    last = max(copy.rglob("*.trace"))
    data = bytearray(last.read_bytes())
    data[len(data) // 2] ^= 0xFF
    last.write_bytes(data)
    message = launched(2, "convert", copy, "-o", tmp_path / "run.deck", status=1).stderr
    assert message.count(last.name) == 1
    assert list(tmp_path.iterdir()) == [copy]


def test_a_refusal_before_any_work_ends_all_processes(runs, tmp_path):
    (tmp_path / "run.deck").write_text("kept")
    assert launched(3, "convert", runs[0], "-o", tmp_path / "run.deck", status=1).stderr.count("--force") == 1
    assert (tmp_path / "run.deck").read_text() == "kept"


def test_processes_with_different_commands_each_do_their_own(runs, tmp_path):
    first, second = ([COMMAND, "convert", runs[at], "-o", tmp_path / f"{at}.deck"] for at in range(2))
    run(*OPENMPI.launcher(1), *first, ":", "-n", 1, *second)
    for at in range(2):
        assert f"[RANKS] {int(runs[at].stem)}\n" in (tmp_path / f"{at}.deck").read_text()


def test_a_command_in_one_ranks_script_waits_for_no_other(runs, tmp_path):
    script = 'if [ "$OMPI_COMM_WORLD_RANK" = 1 ]; then "$@" || exit; fi; true'
    run(*OPENMPI.launcher(2), "sh", "-c", script, "sh", COMMAND, "convert", runs[0], "-o", tmp_path / "run.deck")
    assert "[MOTIF]" in (tmp_path / "run.deck").read_text()
