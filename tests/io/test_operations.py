"""Hand-written decks of folders, flags, hints, workers and short reads, under strace."""

from collections import Counter

import pytest

from file_calls import calls_by_path, straced_fully
from support import MPICH, OPENMPI, SANITIZED

MIB = 1 << 20


def by_name(tmp_path):
    found = calls_by_path(tmp_path / "strace", tmp_path / "io")
    return {"/".join(path.relative_to(tmp_path / "io").parts[1:]).replace("job1-", ""): c for path, c in found.items()}


FOLDERS = """
[OP] readdir file=9 entries=40
[OP] stat file=8 folder=9
[OP] stat file=7 folder=9 missing=yes
[OP] mkdir file=1 folder=9 on=0
[OP] barrier
[OP] mkdir file=2+rank folder=1
[MOTIF] write bytes=100 file=10 folder=2+rank
[OP] rename file=10+rank folder=2+rank new=20+rank new_folder=1
[OP] barrier
[OP] open file=21-rank folder=1 new=0
[OP] read handle=0 bytes=100
[OP] open file=1 directory=yes new=1
[OP] sync handle=1
[OP] rmdir file=3 folder=1 on=1
"""


@pytest.mark.parametrize("mpi", [OPENMPI, SANITIZED], ids=lambda mpi: mpi.name)
def test_folders_nest_are_filled_and_start_afresh(launch, tmp_path, mpi):
    launch(FOLDERS, 2, "--keep-files", "--verify", "--repeats", 2, mpi=mpi)
    (top,) = (tmp_path / "io").glob("motifdeck-io-*")
    left = {str(path.relative_to(top)).replace("job1-", "") for path in top.rglob("*")}
    named = {"folder9", "folder9/file8", *(f"folder9/folder1{end}" for end in ("", "/folder2", "/file20", "/file21"))}
    assert {name for name in left if "entry" not in name} == named
    # The deck names three of the 40 entries itself.
    assert len(left - named) == 37


def test_a_folder_within_itself_is_refused(launch):
    assert "within itself" in launch("[OP] mkdir file=1 folder=2\n[OP] mkdir file=2 folder=1", 1, status=1)


def test_flags_of_the_motifs(launch, tmp_path):
    deck = """
    [MOTIF] write bytes=64KiB transfer=16KiB direct=yes sync=open_data file=0
    [MOTIF] read bytes=64KiB transfer=16KiB direct=yes file=0
    [MOTIF] write bytes=1000 sync=open file=1
    """
    results = launch(deck, 1, "--warmup", 0, "--repeats", 1, before=straced_fully(tmp_path / "strace"))
    assert results["writes_synced"] and not results["reads_cached"]
    if any("refused direct" in note for note in results["notes"]):
        pytest.skip("the temporary folder's file system has no direct I/O")
    calls = by_name(tmp_path)
    assert [calls["file0"][key] for key in ("O_DIRECT", "O_DSYNC", "write", "read")] == [2, 1, 4, 4]
    assert calls["file1"]["O_SYNC"] == 1


def test_direct_accesses_that_no_device_takes_still_move_their_bytes(launch):
    results = launch(
        "[MOTIF] write bytes=999 transfer=333 direct=yes\n[MOTIF] read bytes=999 direct=yes", 1, "--verify"
    )
    assert results["verified"]["file_bytes"] == 2 * 999


@pytest.mark.parametrize(
    ("options", "writes"), [([], 16), (["--hint", "cb_buffer_size=262144"], 4), (["--no-deck-hints"], 1)]
)
def test_hints_reach_the_library_and_can_be_overridden(launch, tmp_path, options, writes):
    deck = """
    [OP] hint key=cb_buffer_size value=64KiB
    [OP] hint key=romio_cb_write word=enable
    [OP] open file=0 new=0 api=mpiio access=write create=yes
    [OP] write handle=0 bytes=512KiB offset=512*rank block=512 stride=1024 collective=yes
    """
    before = (*straced_fully(tmp_path / "strace"), "env", "OMPI_MCA_io=^ompio")
    results = launch(deck, 2, "--warmup", 0, "--repeats", 1, *options, before=before)
    assert by_name(tmp_path)["file0"]["write"] == writes
    assert any("hint" in note for note in results["notes"]) == bool(options)


WORKERS = """
[LOOP] 3
  [OP] open file=rank new=0 access=write create=yes truncate=yes worker=1 gap=20ms
  [OP] write handle=0 bytes=1MiB worker=1
  [OP] close handle=0 worker=1
  [LOOP] 3 index=w
    [OP] open file=rank new=0 worker=2+w
    [OP] read handle=0 bytes=256KiB iterations=4 worker=2+w
    [OP] close handle=0 worker=2+w
    [OP] exit worker=2+w
  [END]
  [OP] barrier
  [OP] join child=2
  [OP] unlink file=rank
[END]
"""


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH, SANITIZED], ids=lambda mpi: mpi.name)
def test_workers_keep_the_order_of_each_file(launch, mpi):
    results = launch(WORKERS, 2, "--verify", "--repeats", 2, mpi=mpi)
    assert (results["jobs"][0]["io"]["bytes_written"], results["jobs"][0]["io"]["bytes_read"]) == (6 * MIB, 18 * MIB)
    assert results["verified"]["file_bytes"] == 24 * MIB


def test_a_worker_runs_beside_its_rank(launch, tmp_path):
    deck = "[OP] stat file=1 missing=yes worker=1 gap=1s\n[OP] stat file=2 missing=yes\n[OP] join\n[OP] mkdir file=3"
    launch(deck, 1, "--warmup", 0, "--repeats", 1, before=("strace", "-f", "-e", "%file", "-o", tmp_path / "calls"))
    calls = (tmp_path / "calls").read_text()
    assert calls.index("job1-file2") < calls.index("job1-file1") < calls.index("job1-folder3")


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        ("[OP] open file=0 new=0\n[OP] read handle=0 bytes=1 worker=1", "cannot share an open file"),
        ("[OP] hint key=cb_nodes\n[MOTIF] write api=mpiio", "either a number"),
    ],
)
def test_refusals(launch, deck, message):
    assert message in launch(deck, 1, status=1)


@pytest.mark.parametrize("keys", ["api=posix", "api=mpiio"])
def test_a_read_that_comes_before_its_data_fails(launch, keys):
    deck = f"""
    [OP] open file=0 new=0 {keys} access=readwrite create=yes
    [OP] recv from=1 on=0
    [OP] write handle=0 bytes=1MiB iterations=8 on=0
    [OP] read handle=0 bytes=1MiB iterations=8 on=1
    [OP] send to=0 on=1
    [OP] close handle=0
    """
    printed = launch(deck, 2, status=1)
    assert "io.deck:5" in printed and "found 0 of its 1048576 bytes" in printed


def test_reads_past_the_end_count_what_they_find(launch):
    deck = "".join(
        f"[MOTIF] write bytes=1000 truncate=yes file={file} {keys}\n[MOTIF] read bytes=3000 file={file} {keys}\n"
        for file, keys in enumerate(["api=posix", "api=stdio", "api=mpiio", "api=mpiio collective=yes"])
    )
    results = launch(deck, 1, "--verify")
    assert results["jobs"][0]["io"]["bytes_read"] == 4000
    assert Counter("past the end" in note for note in results["notes"])[True] == 1


def test_a_file_that_is_updated_in_place_is_an_input(launch):
    deck = """
    [OP] open file=0 new=0 access=readwrite
    [OP] write handle=0 bytes=10
    [OP] read handle=0 bytes=1000
    [OP] write handle=0 bytes=2000 offset=0
    """
    assert launch(deck, 1, "--verify")["jobs"][0]["io"]["bytes_read"] == 1000
