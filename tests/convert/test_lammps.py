"""A production code through record, convert and replay, with Open MPI's own counters as the witness."""

import shutil

import pytest

from capture.capturing import calls, record, source
from convert.scripted_runs import retimed, structure
from motifdeck_extract import convert
from support import OPENMPI, counted, run, workload

pytestmark = pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")

COLLECTIVES = ("barrier", "bcast", "reduce", "allreduce", "scan")


def collectives(trace, rank):
    """As text, and without communicators, as the replay runs on a copy of the world."""
    return "".join(f"{sorted((e | {'comm': 0}).items())}\n" for e in calls(trace, rank) if e["op"] in COLLECTIVES)


@pytest.mark.parametrize("ranks", [2, 4, 8])
def test_the_replays_of_the_melt_send_what_it_sent(tmp_path, ranks):
    command = workload("lammps_melt", tmp_path / "run", ranks)
    record(tmp_path / "trace", ranks, *command, count=tmp_path / "code", cwd=tmp_path / "run")
    code = counted(tmp_path / "code")
    for name in ("exact", "default"):
        done = convert(source(tmp_path / "trace"), exact=name == "exact")
        assert not done.fallbacks
        (tmp_path / f"{name}.deck").write_text(done.text)
        replayed = tmp_path / f"{name}.trace"
        options = ["--io-dir", tmp_path, "--scale-compute", 0]
        record(replayed, ranks, OPENMPI.replay, tmp_path / f"{name}.deck", *options, count=tmp_path / name)
        # The replay program's own collectives come before and after the deck's.
        assert collectives(tmp_path / "trace", ranks - 1) in collectives(replayed, ranks - 1)
    assert counted(tmp_path / "exact") == code
    assert counted(tmp_path / "default") == {
        pair: (messages, pytest.approx(size, rel=0.01)) for pair, (messages, size) in code.items()
    }
    assert done.motif_bytes >= 0.95 * done.bytes
    if ranks == 4:
        assert len(convert(retimed(source(tmp_path / "trace"))).text.splitlines()) <= 400
    if ranks == 2:
        run(*OPENMPI.launcher(ranks), *workload("lammps_melt", tmp_path / "untraced", ranks), cwd=tmp_path / "untraced")
        assert (tmp_path / "untraced/melt.dump").read_bytes() == (tmp_path / "run/melt.dump").read_bytes()


def test_ten_times_the_steps_of_the_melt_adds_no_structure(tmp_path):
    decks = []
    for steps in (1200, 12000):
        folder = tmp_path / str(steps)
        command = workload("lammps_melt", folder, 4)
        # The smallest box that still needs only nearest neighbours.
        script = (folder / "melt.in").read_text().replace("0 12", "0 4")
        (folder / "melt.in").write_text(script.replace("run 1200", f"run {steps}"))
        record(folder / "trace", 4, *command, cwd=folder)
        decks.append(convert(retimed(source(folder / "trace"))).text)
    assert "[LOOP] 12000" in decks[1]
    assert structure(decks[0]) == structure(decks[1])
