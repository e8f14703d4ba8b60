"""A cut or damaged log is an error: never a crash, a hang or a short deck."""

import gzip
import os
import signal
import sys

import cffi
import numpy as np
import pytest

from darshan_logs import LogWriter, in_turn
from motifdeck import Error
from motifdeck.formats import open_input
from motifdeck_darshan import log as log_module
from support import SHARED, needs_shared, refused, run


def small_log():
    log = LogWriter(2)
    for rank in range(2):
        log.accesses(f"f{rank}", rank, in_turn(20, 4096), dxt=True)
    log.record("STDIO", "notes", 0, OPENS=1, WRITES=3, BYTES_WRITTEN=30)
    return log


@pytest.fixture
def whole(tmp_path):
    return small_log().write(tmp_path / "whole.darshan")


def cuts_are_refused(data, step, path):
    for size in range(0, len(data), step):
        path.write_bytes(data[:size])
        with pytest.raises(Error, match="damaged"):
            open_input(path)


def test_every_cut_is_refused(whole, tmp_path):
    cuts_are_refused(whole.read_bytes(), 11, tmp_path / "cut.darshan")
    assert "copy it again" in refused("info", tmp_path / "cut.darshan")


@needs_shared
def test_cuts_of_real_logs_are_refused(tmp_path):
    for sample in (SHARED / "samples/darshan").glob("*.darshan"):
        cuts_are_refused(sample.read_bytes(), sample.stat().st_size // 23, tmp_path / "cut.darshan")


def test_a_changed_byte_is_refused_or_harmless(whole, tmp_path):
    data, totals, refusals = whole.read_bytes(), open_input(whole).details["io"], 0
    # The header's start, the versions of the modules in use, and the compressed parts.
    places = [*range(0, 240, 5), 1076, 1108, 1112, *range(1328, len(data), 7)]
    for at in places:
        (tmp_path / "bad.darshan").write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        try:
            assert open_input(tmp_path / "bad.darshan").details["io"] == totals
        except Error:
            refusals += 1
    assert refusals > 0.8 * len(places)


def test_a_crash_in_pydarshan_is_an_error(whole, monkeypatch):
    monkeypatch.setattr(log_module, "_fill", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(Error, match="crashes"):
        open_input(whole)


def test_other_formats_are_named(whole, tmp_path):
    path = tmp_path / "other.darshan"
    for data, message in ((gzip.compress(b"2.05"), "Darshan 2"), (b"3.99" + whole.read_bytes()[4:], "'3.99'")):
        path.write_bytes(data)
        with pytest.raises(Error, match=message):
            open_input(path)


def test_a_log_is_known_by_its_contents(whole, tmp_path):
    assert open_input(whole.rename(tmp_path / "renamed")).kind == "darshan"


def test_a_bzip2_log_reads_the_same(whole, tmp_path):
    packed = small_log().write(tmp_path / "packed.darshan", bzip2=True)
    assert list(open_input(packed).source.events(1)) == list(open_input(whole).source.events(1))
    assert open_input(packed).details == open_input(whole).details
    cuts_are_refused(packed.read_bytes(), 97, tmp_path / "cut.darshan")


def test_a_later_librarys_longer_segments_are_read(monkeypatch):
    ffi = cffi.FFI()
    ffi.cdef("""
        struct base { uint64_t id; int64_t rank; };
        struct dxt_file_record { struct base base_rec; int64_t write_count, read_count; };
        typedef struct { int64_t offset, length; double start_time, end_time; uint64_t thread; } segment_info;
    """)
    monkeypatch.setattr(log_module.backend, "ffi", ffi)
    segments = np.array([(0, 10, 1, 2, 77), (10, 20, 3, 4, 77)], "i8,i8,f8,f8,u8")
    record = ffi.from_buffer(np.array([5, 0, 1, 1]).tobytes() + segments.tobytes())
    log = log_module.Log(None, "3.41")
    log_module._add_dxt(log, "DXT_POSIX", [record])
    assert log.dxt["POSIX", 5][0]["read"].tolist() == [(10, 20, 3, 4)]


def test_pydarshan_without_its_library_says_what_to_install(whole, tmp_path):
    (tmp_path / "darshan.py").write_text("raise RuntimeError('Could not find libdarshan-util.so! Is it installed?')")
    program = "from motifdeck.cli import main; main()"
    said = run(sys.executable, "-c", program, "info", whole, env={"PYTHONPATH": str(tmp_path)}, status=1).stderr
    assert "Install darshan-util" in said and "Traceback" not in said
