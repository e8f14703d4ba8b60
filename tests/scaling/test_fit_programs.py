"""A deck fitted on small runs, replayed on 64 ranks, against a real run there. Open MPI counts both."""

import pytest

from capture.capturing import record
from support import OPENMPI, ROOT, counted, counting, motifdeck, replay, run, workload

PROGRAMS = {
    "cg2d": (240, [6, 9, 12, 16]),
    "faces3d": (48, [8, 12, 27]),
    "box26": (48, [8, 18, 27]),
    "wavefront": (48, [6, 9, 12, 16]),
    "pencil_fft": (24, [6, 12, 16]),
}


def real_and_replayed(folder, traces, command, cwd=None):
    report = motifdeck("fit", *traces, "-o", folder / "fitted.deck").stdout
    assert "may be off by" in report and len(report.splitlines()) <= 30
    run(*OPENMPI.launcher(64), *counting(folder / "real"), *command, cwd=cwd, timeout=400)
    options = ("--scale-compute", 0, "--io-dir", folder)
    replay(folder / "fitted.deck", 64, *options, count=folder / "replayed", timeout=400)
    return counted(folder / "real"), counted(folder / "replayed")


@pytest.mark.parametrize("name", PROGRAMS)
def test_plain_programs(name, tmp_path):
    cells, counts = PROGRAMS[name]
    command = [OPENMPI.compile(ROOT / "tests/scaling/programs" / f"{name}.c"), cells, 4]
    for ranks in counts:
        record(tmp_path / f"trace{ranks}", ranks, *command)
    real, replayed = real_and_replayed(tmp_path, [tmp_path / f"trace{ranks}" for ranks in counts], command)
    assert len(real) > 200
    assert replayed == {pair: (messages, pytest.approx(size, rel=0.01)) for pair, (messages, size) in real.items()}


def test_gromacs_gives_a_deck_although_its_grid_changes(tmp_path):
    command = workload("gromacs_water", tmp_path, 1)
    for ranks in (4, 8, 12):
        record(tmp_path / f"trace{ranks}", ranks, *command, "-nsteps", 60, cwd=tmp_path)
    assert "The grid changes" in motifdeck("fit", *tmp_path.glob("trace*"), "-o", tmp_path / "any.deck").stdout


def test_lammps(tmp_path):
    command = workload("lammps_melt", tmp_path, 1)
    script = (tmp_path / "melt.in").read_text()
    # A box in which a 64th is still wider than the cut-off, for fewer steps.
    for old, new in [("0 12 " * 2 + "0 12", "0 14 " * 2 + "0 14"), ("1200", "100"), ("200", "50"), ("300", "50")]:
        script = script.replace(old, new)
    (tmp_path / "melt.in").write_text(script)
    counts = [8, 12, 18, 27]
    for ranks in counts:
        record(tmp_path / f"trace{ranks}", ranks, *command, cwd=tmp_path)
    real, replayed = real_and_replayed(tmp_path, [tmp_path / f"trace{n}" for n in counts], command, tmp_path)
    assert replayed.keys() == real.keys()
    assert sum(size for _, size in replayed.values()) == pytest.approx(sum(size for _, size in real.values()), rel=0.1)
