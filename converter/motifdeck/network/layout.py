"""A deck's jobs, sized and placed on a platform's nodes."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, islice
from math import ceil
from pathlib import Path
from typing import NamedTuple

from motifdeck.estimate import SizedJob
from motifdeck.formats import Input, open_input
from motifdeck.network.platform import Platform
from motifdeck.network.topology import Network
from motifdeck.runs import run_of
from motifdeck_deck import Error, ParsedDeck, parse_ranks

PLACEMENTS = ("deck", "linear", "interleaved", "random")


@dataclass
class Workload:
    deck: ParsedDeck
    jobs: list[SizedJob]
    notes: list[str]


def open_deck(path: Path) -> ParsedDeck:
    opened = open_input(path)
    if opened.deck is None or opened.kind != "deck":
        remedy = "unpack it, and name its deck" if opened.kind == "bundle" else "`motifdeck convert` makes one from it"
        raise Error(f"{path} is not a deck; {remedy}")
    return opened.deck


def open_workload(path: Path, ranks: int | None, params: Mapping[str, str]) -> Workload:
    deck = open_deck(path)
    run = run_of(Input(path, "deck", deck=deck), ranks, params)
    assumed = f"The deck adapts to the launch, and was given {run.ranks} ranks; --ranks chooses another number."
    return Workload(deck, run.jobs, [assumed] if run.ranks_assumed else [])


@dataclass
class Allocation:
    ranks: int
    nodes: list[int]
    ranks_per_node: int
    """The last node may have fewer."""


class Seat(NamedTuple):
    node: int
    core: int


@dataclass
class Layout:
    platform: Platform
    network: Network
    placement: str
    ranks_per_node: int
    """The room on each node."""
    allocations: list[Allocation]
    storage_nodes: list[int]
    switch_ports: int

    @property
    def cores(self) -> int:
        """The room that a simulator needs on each node. A storage node has a server for each job."""
        return max(self.ranks_per_node, len(self.allocations) if self.storage_nodes else 0)

    def seats(self, job: int) -> list[Seat]:
        """Those of a job's ranks, and then of its storage servers."""
        own = self.allocations[job]
        ranks = (Seat(own.nodes[rank // own.ranks_per_node], rank % own.ranks_per_node) for rank in range(own.ranks))
        return [*ranks, *(Seat(node, job) for node in self.storage_nodes)]

    def link_bandwidth(self, node: int) -> float:
        """Of a node's own link."""
        own = self.platform.node_link_bandwidth
        return min(self.platform.storage_bandwidth or own, own) if node in self.storage_nodes else own

    @property
    def switches(self) -> int:
        return self.network.switches(self.switch_ports)

    @property
    def cost(self) -> float:
        return self.switches * self.platform.switch_cost + self.network.cables * self.platform.cable_cost


def _allocation(job: SizedJob, platform: Platform, keeps_nodes: bool) -> Allocation:
    """With no nodes yet, unless they are the deck's."""
    if keeps_nodes and job.model.nodes:
        nodes = parse_ranks(job.model.nodes)
        per_node = job.model.ranks_per_node or ceil(job.ranks / len(nodes))
        if platform.ranks_per_node and per_node > platform.ranks_per_node:
            raise Error(
                f"the platform is too small: job {job.model.name} has {per_node} ranks on each node, and a node holds "
                f"{platform.ranks_per_node}; raise --ranks-per-node, or pass --placement linear"
            )
        if len(nodes) * per_node < job.ranks:
            raise Error(f"job {job.model.name} has {job.ranks} ranks, more than its [NID_LIST] and [NUM_CORES] hold")
        return Allocation(job.ranks, nodes[: ceil(job.ranks / per_node)], per_node)
    return Allocation(job.ranks, [], min(job.ranks, platform.ranks_per_node or job.model.ranks_per_node or 1))


def lay_out(jobs: list[SizedJob], platform: Platform, placement: str = "deck", seed: int = 0) -> Layout:
    allocations = [_allocation(job, platform, placement == "deck") for job in jobs]
    taken = {node for allocation in allocations for node in allocation.nodes}
    if len(taken) < sum(len(allocation.nodes) for allocation in allocations):
        raise Error("two jobs share a node, which no simulator allows; change a [NID_LIST], or pass --placement linear")
    wanted = [0 if a.nodes else ceil(a.ranks / a.ranks_per_node) for a in allocations]
    listed = [node for node in platform.storage_nodes if node >= 0]
    needed = max(len(taken) + sum(wanted) + len(platform.storage_nodes), max([*taken, *listed], default=0) + 1)
    if platform.storage_nodes and not listed:
        needed = max(needed, max(taken, default=0) + 1 + len(platform.storage_nodes))
    network = platform.network(needed)
    if network.nodes < needed:
        raise Error(
            f"the platform is too small: the {network.name} {network.shape} has {network.nodes:,} nodes, and the "
            f"deck needs {needed:,}{' with the storage' if platform.storage_nodes else ''}; enlarge the shape or leave "
            "it out, or raise --ranks-per-node"
        )
    storage = [node % network.nodes for node in platform.storage_nodes]
    if shared := taken.intersection(storage):
        raise Error(
            f"node {min(shared)} is in a [NID_LIST] and is a storage node; move one, or pass --placement linear"
        )
    kept_free = taken.union(storage)
    free = list(islice((node for node in count() if node not in kept_free), sum(wanted)))
    if placement == "random":
        drawn = random.Random(seed).sample(range(network.nodes), len(free) + len(storage))
        free = [node for node in drawn if node not in kept_free][: len(free)]
    turns = [(index, turn) for index, nodes in enumerate(wanted) for turn in range(nodes)]
    if placement == "interleaved":
        turns.sort(key=lambda each: each[1])
    for (index, _), node in zip(turns, free, strict=True):
        allocations[index].nodes.append(node)
    room = platform.ranks_per_node or max(allocation.ranks_per_node for allocation in allocations)
    how = "linear" if placement == "deck" and not taken else placement
    return Layout(platform, network, how, room, allocations, storage, platform.switch_ports(needed))
