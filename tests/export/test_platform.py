"""Platform descriptions, shapes and placement."""

from dataclasses import replace
from pathlib import Path

import pytest

from export.export_support import JOBS, deck_file, machines
from motifdeck import Error
from motifdeck.network.layout import lay_out, open_workload
from motifdeck.network.platform import Platform, platforms, read_platform
from motifdeck.network.topology import KINDS, parse_shape


@pytest.mark.parametrize(
    ("options", "shape", "nodes", "switches", "cables"),
    [
        ({"shape": "18,18:4"}, "18,18:4", 72, 4 + 2, 72 + 72),
        ({"shape": "18,18:4", "taper": 2}, "18,9:4", 72, 4 + 1, 72 + 36),
        ({"shape": "2,2:2,2:4"}, "2,2:2,2:4", 16, 8 + 8 + 4, 3 * 16),
        ({"shape": "64,64:4"}, "64,64:4", 256, 4 + 2, 512),
        ({"shape": "18,18:15", "radix": 36}, "18,18:15", 270, 15 + 8, 540),
        ({"shape": "4x3:2"}, "4x3:2", 24, 12, 24 + 12 * 5 // 2),
        ({"shape": "4x3", "topology": "HyperX"}, "4x3:1", 12, 12, 12 + 12 * 5 // 2),
        ({"shape": "12"}, "12", 12, 1, 12),
        ({"shape": "2:4:1:9"}, "2:4:1:9", 72, 36, 72 + 9 * 6 + 36),
        ({"shape": " 4 X 3x3"}, "4x3x3", 36, 36, 36 + 3 * 36),
    ],
)
def test_counts(options, shape, nodes, switches, cables):
    [machine] = machines(**options)
    network = machine.network(1)
    counted = network.switches(machine.switch_ports(1))
    assert (network.shape, network.nodes, counted, network.cables) == (shape, nodes, switches, cables)


def test_a_larger_radix_needs_fewer_switches_and_a_taper_uses_the_ports_that_it_frees(tmp_path):
    jobs = open_workload(deck_file(tmp_path, "[MOTIF] barrier"), 256, {}).jobs
    layouts = [lay_out(jobs, each) for each in machines(radix="16,32,128", switch_cost=1000, cable_cost=10)]
    assert [(each.network.shape, each.switches) for each in layouts] == [
        ("8,8:8,8:4", 80),
        ("16,16:16", 24),
        ("64,64:4", 6),
    ]
    assert layouts[2].cost == 6 * 1000 + 512 * 10
    assert lay_out(jobs, machines(radix=48, taper=2)[0]).network.shape == "32,16:8"
    with pytest.raises(Error, match="switches of 36 ports, and the radix is 32"):
        lay_out(jobs, machines(radix=32, shape="18,18:18")[0])


def test_a_file_of_the_first_release_opens_whole():
    platform = read_platform(Path(__file__).with_name("release1.platform"))
    assert replace(platform, overheads=(), latency_factors=(), bandwidth_factors=()) == Platform(
        shape=parse_shape("4,4:2"),
        taper=2,
        bandwidth=23.84e6,
        latency=868.2,
        ranks_per_node=1,
        compute_speed=1.5,
        node_bandwidth=8e9,
        node_latency=250,
        eager_limit=65536,
        reduce_bandwidth=26.19e6,
    )
    assert [(len(curve), curve[-1]) for curve in (platform.overheads, platform.latency_factors)] == [
        (13, (65535, 3183199)),
        (17, (4194304, 99740)),
    ]
    assert platform.bandwidth_factors[1] == (64, 1.621)


def test_storage_nodes_are_kept_from_the_jobs(tmp_path):
    jobs = open_workload(deck_file(tmp_path, "[MOTIF] barrier"), 6, {}).jobs
    for placement in ("linear", "random"):
        layout = lay_out(jobs, machines(shape="4,4:2", storage_nodes="0,5")[0], placement)
        assert sorted(layout.allocations[0].nodes) == [1, 2, 3, 4, 6, 7]
    assert lay_out(jobs, machines(storage_nodes="Last 2")[0]).storage_nodes == [6, 7]
    with pytest.raises(Error, match="needs 9 with the storage"):
        lay_out(jobs, machines(shape="4,4:2", storage_nodes="last 3")[0])
    with pytest.raises(Error, match=r"node 4 is in a \[NID_LIST\] and is a storage node"):
        lay_out(open_workload(JOBS, None, {}).jobs, machines(storage_nodes="4")[0])


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_default_shape_holds_the_nodes_without_much_waste(kind):
    for nodes in (1, 2, 16, 17, 100, 512, 513, 8192, 8193, 10**6):
        network = kind.holding(nodes)
        assert nodes <= network.nodes <= 2 * nodes + 8
        assert parse_shape(network.shape) == network


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "18,18"}, "is not a shape"),
        ({"shape": "18:4"}, "is not a shape"),
        ({"shape": "4x0x2"}, "has a 0"),
        ({"shape": "9999x9999x99999999999999"}, "too large"),
        ({"shape": "4x4", "topology": "Fat-Tree"}, "is the shape of a torus"),
        ({"topology": "ring"}, "write fattree, dragonfly, torus"),
        ({"topology": "torus", "taper": 2}, "only a fat tree"),
        ({"topology": "torus", "routing": "optimal"}, "only for a fat tree"),
        ({"routing": "best"}, "one of static"),
        ({"storage_nodes": "some"}, "write nodes such as"),
        ({"storage_bandwidth": "1GB/s"}, "no place"),
        ({"radix": 1}, "from 4 to"),
        ({"taper": 0}, "--taper"),
        ({"bandwidth": "100gb/s"}, "bytes or bits"),
        ({"bandwidth": "100"}, "with its unit"),
        ({"bandwidth": "nanGB/s"}, "with its unit"),
        ({"latency": "-1us"}, "with its unit"),
        ({"ranks_per_node": "1.5"}, "whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(Error, match=message):
        machines(**options)


def test_bandwidths():
    for text in ("12.5GB/s", "12.5 GBps", "100Gb/s", "100Gbps", "100 GBIT/S", "12500MB/s", "12.5GB/S", "1e11bit/s"):
        assert machines(bandwidth=text)[0].bandwidth == 12.5e9


def test_a_file_as_people_save_it(tmp_path):
    path = tmp_path / "a.platform"
    text = "\ufeffShape\t= 4X4\r\n\r\n# note\r\nLATENCY = 1.5 US # a hop\r\nOverheads = 0:1us,\r\n  1KiB:2us\r\n"
    path.write_bytes(text.encode())
    assert read_platform(path) == Platform("torus", parse_shape("4x4"), latency=1500, overheads=((0, 1e3), (1024, 2e3)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nbandwith = 1GB/s", ":2: .*did you mean bandwidth"),
        ("latency 1us", ":1: write KEY = VALUE"),
        ("taper=2\ntaper=4", ":2: taper is already on line 1"),
        ("topology=torus\nshape=4,4:4", ":2: .*shape of a fattree"),
        ("version=3\nnew=1", ":1: .*later motifdeck"),
        ("overheads=8:1us,4:1us", "in order of size"),
        ("", "describes nothing"),
        ("# later\r\n\r\nversion = 1", "describes nothing"),
        ("\0", "not a platform"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(Error, match=message):
        read_platform(tmp_path / "a")


def test_a_sweep_is_every_combination_over_the_file(tmp_path):
    (tmp_path / "a").write_text("shape=4,4:4\nlatency=1us")
    found = platforms(tmp_path / "a", {"topology": ["fattree,torus"], "taper": ["1", "2,4"], "bandwidth": None})
    assert [p.network(16).shape for p in found] == ["4,4:4", "4,2:4", "4,1:4", "3x3x2"]
    assert {p.latency for p in found} == {1000}


def test_placement(tmp_path):
    jobs = open_workload(JOBS, None, {}).jobs

    def nodes(placement, seed=0, **options):
        return [each.nodes for each in lay_out(jobs, machines(**options)[0], placement, seed).allocations]

    assert nodes("deck") == [[6, 4, 0, 1], [8, 9, 10, 11], [2, 3, 20]]
    assert nodes("linear") == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10]]
    assert nodes("linear", ranks_per_node=4) == [[0, 1], [2], [3]]
    assert nodes("interleaved") == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8]]
    assert nodes("random") == nodes("random") != nodes("random", 1)
    assert len({node for own in nodes("random") for node in own}) == 11
    with pytest.raises(Error, match="too small: the fattree 4,4:4 has 16 nodes, and the deck needs 21"):
        nodes("deck", shape="4,4:4")
    with pytest.raises(Error, match="too small: job halo has 2 ranks on each node"):
        nodes("deck", ranks_per_node=1)

    text = "[JOB_NAME] a\n[MOTIF] barrier\n[JOB_NAME] b\n[NID_LIST] 1\n[MOTIF] barrier"
    jobs = open_workload(deck_file(tmp_path, text), 4, {}).jobs
    assert nodes("deck") == [[0, 2, 3], [1]]
