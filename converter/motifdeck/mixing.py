"""Several jobs, sized and placed on one machine as one deck."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from os import PathLike
from pathlib import Path

from motifdeck.placement import Placement, mapped, place
from motifdeck_deck import Deck, Error, Job, ParsedDeck, format_ranks, parse_ranks

MOST_NODES = 1 << 24
MOST_JOBS = 100_000


@dataclass(frozen=True)
class Member:
    """A job that is to be part of a mix."""

    job: Job
    nodes: int = 0
    """How many it takes; 0 leaves that to the job itself, and then to the mix."""
    seed: int = 0
    origin: tuple[ParsedDeck, int] | None = field(default=None, repr=False)
    """The file that it came from and its place there, for messages with the right line."""


def read_jobs(path: str | PathLike[str], nodes: int = 0, *, congestor: bool = False) -> list[Member]:
    """Each job of a deck file."""
    from motifdeck.formats import open_input

    opened = open_input(Path(path))
    if opened.deck is None or opened.kind not in ("deck", "bundle"):
        raise Error(f"{path} is not a deck; make one from it with `motifdeck convert`")
    deck = opened.deck.model()
    return [
        Member(replace(job, congestor=job.congestor or congestor), nodes, deck.seed, (opened.deck, index))
        for index, job in enumerate(deck.jobs)
    ]


class _Sizing:
    """What a member says about its size, and which sizes it can run at."""

    def __init__(self, member: Member, ranks_per_node: int | None) -> None:
        self.job = job = member.job
        self.ranks_per_node = ranks_per_node or job.ranks_per_node or 1
        self._deck, self._index = member.origin or (ParsedDeck(Deck([job]).text(), f"job {job.name}"), 0)
        self._checked: set[int] = set()
        # A job that lists its nodes keeps their number, but not their names.
        listed = len(parse_ranks(job.nodes)) if job.nodes else 0
        self.nodes = member.nodes or self._nodes_for(job.ranks) or listed
        """0 if it is open."""
        if member.nodes < 0:
            raise Error(f"{job.name} cannot have {member.nodes} nodes")

    def _nodes_for(self, ranks: int) -> int:
        return -(-ranks // self.ranks_per_node)

    def check(self, nodes: int) -> None:
        if nodes in self._checked:
            return
        job = self.job
        if job.ranks and nodes != self._nodes_for(job.ranks):
            raise Error(
                f"{self._deck.file}:{job.line or 1}: {job.name} runs on exactly {job.ranks} ranks, which is "
                f"{self._nodes_for(job.ranks)} nodes of {self.ranks_per_node} and not {nodes}; change its nodes or "
                "--ranks-per-node, or use a deck from `motifdeck fit`"
            )
        self._deck.expand(job.ranks or nodes * self.ranks_per_node, self._index)
        self._checked.add(nodes)

    def among(self, sizes: Iterable[int]) -> list[int]:
        """The sizes that it can run at, which must be at least one."""
        usable, errors = [], []
        for nodes in sizes:
            try:
                self.check(nodes)
                usable.append(nodes)
            except Error as error:
                errors.append(error)
        if not usable:
            raise errors[0]
        return usable


_Sized = tuple[_Sizing, int]


def _too_small(needed: int, machine: int) -> Error:
    return Error(f"these jobs need {needed} nodes, and the machine has {machine}; raise --nodes or shrink a job")


def _share(members: list[_Sizing], machine: int | None) -> list[_Sized]:
    """Jobs whose size is open share evenly what the others leave."""
    taken = sum(member.nodes for member in members)
    adapting = [member for member in members if not member.nodes]
    if machine is None:
        if adapting:
            raise Error(f"{adapting[0].job.name} has no size of its own; pass --nodes, or name its deck as DECK:NODES")
        machine = taken
    if taken + len(adapting) > machine:
        raise _too_small(taken + len(adapting), machine)
    shares = (((machine - taken) + k) // len(adapting) for k in reversed(range(len(adapting))))
    return [(member, member.nodes or next(shares)) for member in members]


def _reachable(choices: list[list[int]], pool: set[int], machine: int) -> list[str]:
    """Character n of item k is 1 if one size from each choice from k on, and any from the pool, can add up to n."""
    all_bits = (2 << machine) - 1
    totals = [1]
    for size in pool:
        while size <= machine:
            totals[0] = (totals[0] | totals[0] << size) & all_bits
            size *= 2
    for sizes in reversed(choices):
        totals.insert(0, reduce(or_, (totals[0] << size for size in sizes if size <= machine)) & all_bits)
    return [f"{bits:0{machine + 1}b}"[::-1] for bits in totals]


def _fill(members: list[_Sizing], machine: int, sizes: Sequence[int], draws: random.Random) -> list[_Sized]:
    """Every job once, and then more of those that are not congestors, to as many nodes as the sizes allow."""
    if min(sizes) < 1:
        raise Error("a size to fill with is at least 1 node")
    choices = [(member, [member.nodes] if member.nodes else member.among(sorted(set(sizes)))) for member in members]
    pool = [(member, size) for member, usable in choices if not member.job.congestor for size in usable]
    least = sum(usable[0] for _, usable in choices)
    if least > machine:
        raise _too_small(least, machine)

    totals = _reachable([usable for _, usable in choices], {size for _, size in pool}, machine)
    left = totals[0].rindex("1")
    jobs: list[_Sized] = []
    while left:
        if len(jobs) == MOST_JOBS:
            raise Error(f"that mix has more than {MOST_JOBS:,} jobs; fill with larger sizes")
        options, rest = pool, totals[-1]
        if len(jobs) < len(choices):
            member, usable = choices[len(jobs)]
            options, rest = [(member, size) for size in usable], totals[len(jobs) + 1]
        jobs.append(draws.choice([job for job in options if job[1] <= left and rest[left - job[1]] == "1"]))
        left -= jobs[-1][1]
    draws.shuffle(jobs)
    return jobs


def _names(jobs: Sequence[Job]) -> list[str]:
    """A job that was never named is called by its place, and copies of a name are numbered."""
    wanted = [f"job{k}" if re.fullmatch(r"job\d+", job.name, re.I) else job.name for k, job in enumerate(jobs, 1)]
    taken = {name.lower() for name in wanted}
    copies: Counter[str] = Counter()
    names = []
    for name in wanted:
        key = name.lower()
        copies[key] += 1
        if copies[key] > 1:
            while f"{key}_{copies[key]}" in taken:
                copies[key] += 1
            name = f"{name}_{copies[key]}"
        names.append(name)
    return names


def _machine(nodes: int | Iterable[int] | None) -> Sequence[int] | None:
    if nodes is None:
        return None
    machine = range(min(nodes, MOST_NODES + 1)) if isinstance(nodes, int) else list(nodes)
    if not 1 <= len(machine) <= MOST_NODES:
        raise Error(f"a machine has 1 to {MOST_NODES:,} nodes")
    if isinstance(machine, list) and (min(machine) < 0 or len(set(machine)) < len(machine)):
        raise Error("a machine's nodes are numbered from 0, and each comes once")
    return machine


def mix(
    jobs: Iterable[Job | Member],
    nodes: int | Iterable[int] | None = None,
    *,
    ranks_per_node: int | None = None,
    placement: Placement | str | Mapping[str, Sequence[int]] = Placement.LINEAR,
    fill: Sequence[int] = (),
    seed: int | None = None,
) -> Deck:
    """One deck in which the jobs run at once. The arguments are the options of `motifdeck mix`."""
    given = [job if isinstance(job, Member) else Member(job) for job in jobs]
    if all(member.job.congestor for member in given):
        raise Error("a mix needs a job that is not a congestor, as congestors run until the others end")
    if ranks_per_node is not None and ranks_per_node < 1:
        raise Error("a node has at least 1 rank")
    seed = given[0].seed if seed is None else seed
    if not 0 <= seed < 1 << 63:
        raise Error("a seed is a whole number from 0 to 2^63-1")
    members = [_Sizing(member, ranks_per_node) for member in given]
    machine = _machine(nodes)
    draws = random.Random(seed)

    if isinstance(placement, Mapping):
        if fill:
            raise Error("a mapping fixes every job's size, so it cannot go with --fill")
        placed = mapped(_names([member.job for member in members]), placement, machine)
        sized = [(member, len(own)) for member, own in zip(members, placed, strict=True)]
        for member, own in zip(given, placed, strict=True):
            if member.nodes not in (0, len(own)):
                raise Error(f"{member.job.name} is to have {member.nodes} nodes, but the mapping gives it {len(own)}")
    else:
        if placement not in list(Placement):
            raise Error(f"there is no placement {placement!r}; choose linear, interleaved or random, or give a mapping")
        if not fill:
            sized = _share(members, len(machine) if machine else None)
        elif machine:
            sized = _fill(members, len(machine), fill, draws)
        else:
            raise Error("--fill needs to know the machine; pass --nodes")
        sizes = [size for _, size in sized]
        placed = place(sizes, machine or _machine(sum(sizes)) or [], Placement(placement), draws)

    deck = Deck(seed=seed)
    for (sizing, size), name, own in zip(sized, _names([each.job for each, _ in sized]), placed, strict=True):
        sizing.check(size)
        deck.jobs.append(replace(sizing.job, name=name, nodes=format_ranks(own), ranks_per_node=sizing.ranks_per_node))
    return deck
