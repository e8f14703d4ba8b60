"""The decks in examples/decks run, and move what their parameters say."""

import json

import pytest

from support import ROOT, replay

DECKS = ROOT / "examples/decks"


def results(deck, ranks, folder, *args):
    replay(DECKS / f"{deck}.deck", ranks, "--io-dir", folder, "--json", folder / "results.json", *args)
    return {job["name"]: job for job in json.loads((folder / "results.json").read_text())["jobs"]}


@pytest.mark.parametrize(
    ("deck", "kind", "bytes_a_step"),
    [
        # On 2x2 ranks, eight messages cross a half of the domain's side.
        ("cg", "p2p", 8 * 1000 * 8),
        # Each octant sends four of those, with 64 planes, 6 angles and 4 groups.
        ("sweep", "p2p", 8 * 4 * 32 * 64 * 6 * 4 * 8),
        # Eight faces in each of two halos, and four edges in the first.
        ("hydro", "p2p", (2 * 8 * 48 * 96 + 4 * 96) * 3 * 8),
        # The whole field in each of four transposes, and the energy.
        ("fft3d", "collectives", 4 * 128**3 * 16 + 4 * 8),
    ],
)
def test_one_code(deck, kind, bytes_a_step, tmp_path):
    (job,) = results(deck, 4, tmp_path, "--set", "steps=2").values()
    assert job[kind]["bytes"] == 2 * bytes_a_step


def test_the_mix_gives_each_code_its_congestion_impact(tmp_path):
    jobs = results("mix", 16, tmp_path, "--set", "steps=20", "--alone")
    assert len(jobs) == 8
    assert [name for name, job in jobs.items() if job["congestor"]] == ["alltoall_congestor", "io_congestor"]
    assert jobs["hydro"]["io"]["bytes_written"] == 2 * 2**20
    assert jobs["io_congestor"]["io"]["bytes_written"] > 0
    assert jobs["halo"]["congestion_impact"]["median"] > 0


def test_each_congestor_meets_a_halo_job(tmp_path):
    for name, noise in ((0, "collectives"), (1, "io")):
        folder = tmp_path / noise
        folder.mkdir()
        jobs = results("congestion", 4, folder, "--set", "steps=5", "--set", f"io={name}", "--alone")
        assert jobs["halo"]["congestion_impact"]["median"] > 0
        assert (jobs["noise"]["io"]["bytes_written"] > 0) == (noise == "io")
        assert (jobs["noise"]["collectives"]["bytes"] > 0) == (noise == "collectives")
