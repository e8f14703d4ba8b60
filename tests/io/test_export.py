"""IOR and MACSio command lines, as stand-ins for the tools receive them from run.sh."""

import pytest

from motifdeck import Error
from motifdeck.export.run import export
from support import run

DECK = """
[LOOP] 3
  [MOTIF] compute time=2s
  [MOTIF] allreduce bytes=8
  [MOTIF] write api=mpiio layout=shared collective=yes bytes=2MiB transfer=256KiB segments=2 sync=yes
[END]
[MOTIF] read api=mpiio layout=shared bytes=2MiB transfer=1MiB
[MOTIF] write api=stdio files=2 bytes=1001 file=5
[MOTIF] read bytes=64KiB transfer=4KiB order=random file=9
"""


def exported(tmp_path, target, text=DECK):
    (tmp_path / "io.deck").write_text(text)
    notes = export(tmp_path / "io.deck", target, tmp_path / "out", ranks=4).notes
    (tmp_path / "scratch").mkdir()
    lines = run(tmp_path / "out/run.sh", env={"MPIEXEC": "echo mpiexec", "IO_DIR": str(tmp_path / "scratch")}).stdout
    assert not any((tmp_path / "scratch").iterdir())
    words = [[word.rpartition("/")[2] for word in line.split()[1:]] for line in lines.splitlines()]
    return [" ".join(line) for line in words], "\n".join(notes)


def test_ior(tmp_path):
    lines, notes = exported(tmp_path, "ior")
    assert lines == [
        "-n 4 ior -a MPIIO -c -t 262144 -b 1048576 -s 2 -k -o job1-file0 -w -e -i 3 -d 2",
        "-n 4 ior -a MPIIO -t 1048576 -b 2097152 -s 1 -k -o job1-file0 -r",
        "-n 4 ior -a POSIX -F -t 1000 -b 1000 -s 1 -k -o job1-file5 -w",
        "-n 4 ior -a POSIX -F -t 4096 -b 65536 -s 1 -k -o job1-file9 -r -z",
    ]
    for amount in ("12 MPI calls", "stdio interface: 4,004", "only: 4,004", "off by 4 bytes", "262,144 bytes of input"):
        assert amount in notes


def test_macsio(tmp_path):
    lines, notes = exported(tmp_path, "macsio")
    start = "-n 4 macsio --interface hdf5 --parallel_file_mode"
    assert lines == [
        f"{start} SIF 1 --part_size 262144 --avg_num_parts 8 --vars_per_part 1 --num_dumps 3 --compute_time 2",
        f"{start} MIF 2 --part_size 1001 --avg_num_parts 1 --vars_per_part 1 --num_dumps 1 --compute_time 0",
    ]
    assert "8,650,752 bytes of reads" in notes


def test_jobs_run_side_by_side(tmp_path):
    text = "[JOB_NAME] a\n[RANKS] 1\n[MOTIF] write\n[JOB_NAME] b\n[RANKS] 3\n[MOTIF] write"
    assert sorted(line[:4] for line in exported(tmp_path, "ior", text)[0]) == ["-n 1", "-n 3"]


def test_a_deck_without_io_is_refused(tmp_path):
    with pytest.raises(Error, match="no file I/O"):
        exported(tmp_path, "ior", "[MOTIF] barrier")
