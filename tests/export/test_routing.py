"""Routes through a fat tree."""

import random
import runpy
from collections import Counter

import pytest

from export.export_support import exported, machines, needs_simgrid, rows
from motifdeck.network.routing import routes_through
from motifdeck.network.topology import parse_shape
from support import ROOT

PERMUTATION = "[RANKS] 16\n[MOTIF] permutation bytes=16MiB"


def loads(shape, routing, flows, **platform):
    routes = routes_through(parse_shape(shape), machines(routing=routing, **platform)[0], flows)
    found = Counter()
    for pair, size in flows.items():
        for link in routes.route(*pair):
            found[link] += size
    return found


def permutation(nodes, seed):
    return dict.fromkeys(enumerate(random.Random(seed).sample(range(nodes), nodes)), 1)


@pytest.mark.parametrize("shape", ["4,4:4", "5,5:7", "3,3:3,3:6", "2,2:2,2:2,2:4"])
def test_optimal_routes_of_a_permutation_share_no_link(shape):
    for seed in range(20):
        assert max(loads(shape, "optimal", permutation(parse_shape(shape).nodes, seed)).values()) == 1


def test_greedy_routes_fall_between():
    busiest = [
        sum(max(loads("8,8:8", how, permutation(64, seed)).values()) for seed in range(20))
        for how in ("optimal", "greedy", "static")
    ]
    assert busiest[0] < busiest[1] < busiest[2]


def test_optimal_routes_of_uneven_flows_are_never_the_worst():
    draws = random.Random(0)
    for _ in range(20):
        flows = {(draws.randrange(24), draws.randrange(24)): draws.randrange(1, 1000) for _ in range(60)}
        optimal, *others = (max(loads("6,3:4", how, flows).values()) for how in ("optimal", "greedy", "static"))
        assert optimal <= min(others)


def test_only_elephants_leave_their_usual_routes():
    # All three would climb by port 0.
    flows = {(0, 4): 1000, (1, 8): 900, (2, 12): 5}
    assert loads("4,4:4", "greedy", flows)["level0-up/0.0.0"] == 5
    assert loads("4,4:4", "greedy", flows, elephant=950)["level0-up/0.0.0"] == 905


def test_the_flows_export_lists_the_routes(tmp_path):
    out, notes = exported(tmp_path, PERMUTATION, "flows", {"shape": "4,4:4", "routing": "multipath"})
    title, *lines = (out / "routes.csv").read_text().splitlines()
    assert (title, notes) == ("level,group,switch,destination,port_up", "")
    assert set(Counter(line.rpartition(",")[0] for line in lines).values()) == {2}
    assert (
        "No flow"
        in exported(tmp_path, PERMUTATION, "flows", {"shape": "4,4:4", "routing": "greedy", "elephant": "1GB"})[1]
    )


@needs_simgrid
def test_optimal_routes_halve_a_permutations_time(tmp_path):
    static, optimal = rows(tmp_path, PERMUTATION, shape="4,4:4", routing="static,optimal")
    assert optimal.seconds == pytest.approx(2**24 / 12.5e9, rel=0.01)
    assert optimal.seconds / static.seconds == pytest.approx(0.5, rel=0.01)


@needs_simgrid
def test_the_routing_study():
    seconds = {
        row.routing: row.seconds for row in runpy.run_path(str(ROOT / "examples/routing/study.py"))["study"]().rows
    }
    assert seconds["optimal"] == pytest.approx(seconds["adaptive"], rel=0.001)
    assert seconds["optimal"] <= min(seconds.values()) * 1.001 and seconds["static"] > 1.4 * seconds["greedy"]
