"""`calibrate`: a real run gives a platform, and a platform gives back the measurements that it came from."""

import json

import pytest

from export.export_support import deck_file, needs_simgrid, rows
from motifdeck.network.platform import read_platform
from motifdeck.predict.calibration import EAGER_LIMIT, SIZES, Measurements, platform_text
from motifdeck.predict.sweep import predict
from support import OPENMPI, motifdeck, refused


def test_a_real_run_gives_a_platform(tmp_path):
    path = tmp_path / "here.platform"
    assert "one host" in motifdeck("calibrate", "-o", path, "--", *OPENMPI.launcher(2)).stdout
    platform = read_platform(path)
    assert [size for size, _ in platform.latency_factors] == list(SIZES)
    assert platform.overheads[0][1] > 0
    assert [entry.name for entry in tmp_path.iterdir()] == [path.name]


def test_bad_runs_and_results_are_refused(tmp_path):
    out, results = tmp_path / "a.platform", tmp_path / "results.json"
    assert "measuring run failed" in refused("calibrate", "-o", out, "--", "false")
    results.write_text(json.dumps({"deck_sha256": "another"}))
    assert "is not the result of" in refused("calibrate", "-o", out, "--results", results)
    assert not out.exists()


@needs_simgrid
def test_predict_gives_back_what_was_measured(tmp_path):
    def one_way_ns(size):
        return 2000 + size / 2 + (4000 if size >= 4096 else 0)

    measured = Measurements(
        one_way={size: one_way_ns(size) for size in SIZES},
        exchange={size: one_way_ns(size) for size in SIZES},
        overheads={size: 0.6 * one_way_ns(size) for size in SIZES if size < EAGER_LIMIT},
        streamed={size: 1000 + size / 4 for size in SIZES if size >= EAGER_LIMIT},
        allreduce={8: 2500, 16384: one_way_ns(16384) + 2000},
        ranks=2,
        ranks_per_node=2,
        hosts=1,
    )
    (tmp_path / "a.platform").write_text(platform_text(measured))
    sizes = (0, 100, 3000, 5000, 40000, 100_000, 3_000_000)
    lines = [f"pingpong bytes={size}" for size in sizes] + ["allreduce bytes=8"]
    deck = "".join(f"[JOB_NAME] j{k}\n[RANKS] 2\n[MOTIF] {line} iterations=50\n" for k, line in enumerate(lines))
    found = predict(deck_file(tmp_path, deck), [read_platform(tmp_path / "a.platform")]).rows
    expected = [2 * one_way_ns(size) for size in sizes] + [2500]
    assert [1e9 * row.seconds_alone / 50 for row in found] == pytest.approx(expected, rel=0.06)


@needs_simgrid
def test_a_slow_networks_time_is_on_its_wires(tmp_path):
    """As on the testbed, where the late rank waits for the wire, and opposite long messages go in turn."""

    def one_way_ns(size):
        return 20000 + 40 * size

    long = [size for size in SIZES if size >= EAGER_LIMIT]
    measured = Measurements(
        one_way={size: one_way_ns(size) for size in SIZES},
        exchange={size: one_way_ns(size) * (2 if size >= EAGER_LIMIT - 1 else 1) for size in SIZES},
        overheads={size: max(15000, 39 * size - 10000) for size in SIZES if size < EAGER_LIMIT},
        streamed={size: 40 * size for size in long},
        allreduce={8: one_way_ns(0), 16384: one_way_ns(16384)},
        ranks=2,
        ranks_per_node=1,
        hosts=2,
    )
    (tmp_path / "a.platform").write_text(platform_text(measured))
    assert read_platform(tmp_path / "a.platform").overheads[-1] == (EAGER_LIMIT - 1, 7500)
    for line, messages in (
        ("[MOTIF] incast bytes=50000", 3 * 50000),
        ("[OP] sendrecv to=xor(rank,1) from=xor(rank,1) bytes=1MB", 2e6),
        ("[OP] sendrecv to=(rank+1)%4 from=(rank-1)%4 bytes=1MB", 1e6),
    ):
        [row] = rows(tmp_path, line, ranks=4, file=tmp_path / "a.platform")
        assert row.seconds == pytest.approx(40e-9 * messages, rel=0.03)
