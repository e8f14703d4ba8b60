"""What the wrappers record of each kind of file call."""

from collections import Counter
from pathlib import Path

import pytest

from capture.capturing import calls, record, source
from motifdeck import summarise
from support import MPICH, OPENMPI, SANITIZED

HERE = Path(__file__).parent
FORTIFIED = ("-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")
BUILDS = [pytest.param(OPENMPI, FORTIFIED, id="fortified"), pytest.param(SANITIZED, (), id="sanitized")]


def told(trace, rank):
    """A rank's events as short sentences, with files by name."""
    names, sentences = source(trace), []
    for event in calls(trace, rank):
        for key in ("file", "made") if event["op"] == "rename" else {"file"} & set(event):
            event[key] = Path(names.file_name(event[key])).name.rstrip("0123456789")
        shown = ("op", "file", "api", "access", "bytes", *["made"] * (event["op"] == "rename"))
        words = [str(event[key]) for key in shown if key in event]
        words += [f"{key}={event[key]}" for key in ("offset", "block", "stride") if key in event]
        sentences.append(" ".join(words + [key for key, value in event.items() if value is True]))
    return sentences


@pytest.mark.parametrize(("mpi", "flags"), BUILDS)
def test_posix_calls(tmp_path, mpi, flags):
    record(tmp_path / "trace", 2, mpi.compile(HERE / "posix_calls.c", *flags), mpi=mpi, cwd=tmp_path)
    assert told(tmp_path / "trace", 1) == [
        *("open early write create", "write 5", "barrier", "write 7", "close"),
        *("open own readwrite create truncate", "write 100", "write 30", "write 4", "write 50 offset=1000", "write 30"),
        *("write 6 offset=134", "sync", "resize 1070", "barrier", "read 20 offset=1050", "close"),
        *("rename own moved", "open moved", "read 8 offset=16", "read 30 offset=0", "close", "unlink moved"),
        *("stat moved missing", "stat moved missing"),
        *("open log write create append", "write 11", "close"),
    ]
    opened = [[event["file"] for event in calls(tmp_path / "trace", rank) if event["op"] == "open"] for rank in (0, 1)]
    assert [first == second for first, second in zip(*opened, strict=True)] == [False, False, False, True]


@pytest.mark.parametrize(("mpi", "flags"), BUILDS)
def test_runs_of_small_stdio_calls_fold_and_stay_in_order(tmp_path, mpi, flags):
    record(tmp_path / "trace", 2, mpi.compile(HERE / "stdio_calls.c", *flags), mpi=mpi, cwd=tmp_path)
    run = " block=4096 stride=4096"
    assert told(tmp_path / "trace", 1) == [
        "open text stdio write create truncate",
        *[f"write 200000{run}", "barrier"] * 3,
        *("sync local", "write 10000", f"write 50{run}", "close"),
        *("open text stdio", f"read 30{run}", f"read 60 offset=609990{run}", "close"),
    ]
    assert (tmp_path / "text1").stat().st_size == 610050


@pytest.mark.parametrize("mpi", [OPENMPI, MPICH, SANITIZED], ids=lambda mpi: mpi.name)
def test_mpiio_is_recorded_once(tmp_path, mpi):
    record(tmp_path / "trace", 2, mpi.compile(HERE / "mpiio_calls.c"), mpi=mpi, cwd=tmp_path)
    assert told(tmp_path / "trace", 1) == [
        "open shared.dat mpiio readwrite create",
        *("write 400 offset=1000 collective", "write 200", "write 400", "wait"),
        *("write 320 offset=2032 block=32 stride=64 collective", "sync", "read 64 offset=2096 block=32 stride=64"),
        *("close", "comm_group", "open shared.dat mpiio", "read 16 offset=16 collective", "read 40 offset=2600"),
        *("close", "barrier"),
    ]
    assert told(tmp_path / "trace", 0)[-1] == "unlink shared.dat"


def test_fortran_units_and_mpiio(tmp_path):
    record(tmp_path / "trace", 2, OPENMPI.compile(HERE / "units.f90"), cwd=tmp_path)
    summary = summarise(source(tmp_path / "trace"))
    assert summary.io["write"].bytes == 2 * (10000 + 40000 + 800)
    assert told(tmp_path / "trace", 1)[-2:] == ["write 800 offset=800 collective", "close"]


def test_io_can_be_left_out(tmp_path):
    program = OPENMPI.compile(HERE / "mpiio_calls.c")
    record(tmp_path / "trace", 2, program, settings={"MOTIFDECK_IO": "no"}, cwd=tmp_path)
    assert told(tmp_path / "trace", 1) == ["barrier"]


@pytest.mark.parametrize("early_reads", [0, pytest.param(1_600_000, marks=pytest.mark.slow)])
def test_every_read_of_unruly_workers_is_kept_or_counted(tmp_path, early_reads):
    record(tmp_path / "trace", 1, OPENMPI.compile(HERE / "unruly_workers.c"), early_reads, cwd=tmp_path)
    trace = source(tmp_path / "trace")
    reads = Counter(event.get("worker", 0) for event in trace.events(0) if event["op"] == "read")
    lost = trace.omitted.get("unrecorded_file_calls", 0)
    assert trace.complete and (lost > 0) == (early_reads > 0)
    assert reads.pop(0, 0) + lost == early_reads
    assert reads.total() == early_reads // 4 + 10 + 300
