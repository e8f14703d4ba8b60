"""Replaying file I/O: what reaches the disk, and what is left there."""

import lzma
from pathlib import Path

import pytest

from capture.capturing import record
from file_calls import bytes_by_file, file_calls, straced, timed
from support import MPICH, OPENMPI, SANITIZED, motifdeck

HERE = Path(__file__).parent
MIB = 1 << 20


def faulty_disk(fault):
    shim = OPENMPI.compile(HERE / "faulty_disk.c", "-shared", "-fPIC")
    return "env", f"LD_PRELOAD={shim}", f"DISK_FAULT={fault}"


EVERY_WAY = "".join(
    f"""
    [MOTIF] write api={api} {keys} bytes=3000 transfer=700 segments=2 file={number}00
    [MOTIF] barrier
    [MOTIF] read api={api} {keys} bytes=3000 transfer=700 segments=2 file={number}00
    [MOTIF] read api={api} {keys} bytes=3000 transfer=1000 order=random file={number}50
    """
    for number, (api, keys) in enumerate(
        [(api, layout) for api in ("posix", "stdio", "mpiio", "hdf5") for layout in ("", "layout=shared", "files=2")]
        + [(api, "layout=shared collective=yes") for api in ("mpiio", "hdf5")],
        start=1,
    )
)


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH, SANITIZED], ids=lambda mpi: mpi.name)
def test_every_interface_and_layout_reads_back_what_it_wrote(launch, mpi):
    results = launch(EVERY_WAY, 3, "--verify", "--sync-writes", mpi=mpi)
    each = 14 * 3 * 3000
    assert (results["jobs"][0]["io"]["bytes_written"], results["jobs"][0]["io"]["bytes_read"]) == (each, 2 * each)
    assert results["verified"]["file_bytes"] == 3 * each
    assert results["writes_synced"] and results["reads_cached"]
    assert any("HDF5" in note for note in results["notes"]) == (mpi is MPICH)


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_recorded_calls_replay_and_verify(launch, tmp_path, mpi):
    for program, written in (("mpiio_calls.c", 2 * 1320), ("posix_calls.c", 2 * 243)):
        trace = tmp_path / f"{program}.trace"
        record(trace, 2, OPENMPI.compile(HERE / program), cwd=tmp_path)
        motifdeck("convert", trace, "-o", trace / "deck")
        results = launch((trace / "deck").read_text(), 2, "--verify", "--repeats", 2, mpi=mpi)
        assert results["jobs"][0]["io"]["bytes_written"] == written
        assert results["verified"]["file_bytes"] > 0


def test_inputs_are_made_first_and_each_pass_starts_afresh(launch, tmp_path):
    deck = """
    [MOTIF] read layout=shared bytes=1MiB transfer=64KiB file=100
    [MOTIF] read bytes=4096 offset=1TB file=200
    [OP] open file=rank new=0 access=write create=yes append=yes
    [OP] write handle=0 bytes=1000
    """
    results = launch(deck, 2, "--repeats", 3, "--warmup", 0, "--keep-files", before=straced(tmp_path / "strace"))
    assert results["reads_cached"] is False and results["writes_synced"] is False
    calls = file_calls(tmp_path / "strace", tmp_path / "io")
    assert sum(bytes_by_file(timed(calls), "read").values()) == 3 * 2 * (MIB + 4096)
    assert sorted(bytes_by_file(calls, "write").values()) == [3000, 3000, 4096, 4096, 2 * MIB]
    kept = sorted(file.stat().st_size for file in (tmp_path / "io").glob("motifdeck-io-*/*"))
    assert kept == [1000, 1000, 2 * MIB, 10**12 + 4096, 10**12 + 4096]


def test_data_does_not_compress_and_no_existing_file_is_touched(launch, tmp_path):
    deck = "[MOTIF] write bytes=200kB transfer=4KiB\n[MOTIF] MPIIO -s 100000 -m 16 -f IO_DIR/out.dat\n"
    launch(deck + "[MOTIF] MPIIO -s 50000 -f out.dat -n MPI_File_iwrite_all", 2, "--keep-files")
    contents = {file.read_bytes() for file in (tmp_path / "io").glob("motifdeck-io-*/*")}
    assert sorted(map(len, contents)) == [100_000, 200_000, 200_000, 200_000]
    assert all(len(lzma.compress(data, preset=1)) > len(data) for data in contents)


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        ("[MOTIF] MPIIO -f IO_DIR/../elsewhere.dat", "io.deck:1: the file"),
        ("[LOOP] 100000\n[MOTIF] write bytes=1TB transfer=100GB file=i*ranks\n[END]", "files need"),
    ],
)
def test_refusals(launch, deck, message):
    assert launch(deck, 2, status=1).count(message) == 1


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ("corrupt", ["--verify"], "byte 1000 of file 0 is not what was written"),
        ("full", [], "No space left"),
    ],
)
def test_faults_are_named_and_leave_nothing(launch, fault, options, message):
    printed = launch("\n[MOTIF] write layout=shared bytes=1000", 2, *options, before=faulty_disk(fault), status=1)
    assert message in printed and "io.deck:2" in printed


def test_a_stall_or_a_signal_leaves_nothing(launch):
    # The check before the run cannot look this far.
    deck = "[MOTIF] write\n[OP] poll count=0 iterations=600000\n[OP] recv from=1-rank\n[OP] send to=1-rank"
    assert "stalled" in launch(deck, 2, "--stall-timeout", "0.5", status=1)
    launch("[MOTIF] write layout=shared", 2, before=faulty_disk("interrupt"), status=None)
