"""Which nodes of a machine each job gets."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from os import PathLike
from pathlib import Path

from motifdeck_deck import Error, parse_ranks


class Placement(str, Enum):
    LINEAR = "linear"
    INTERLEAVED = "interleaved"
    RANDOM = "random"


def place(sizes: Sequence[int], machine: Sequence[int], placement: Placement, draws: random.Random) -> list[list[int]]:
    """The nodes of jobs of these sizes, in rank order. They must fit."""
    owners = [job for job, size in enumerate(sizes) for _ in range(size)]
    if placement is Placement.INTERLEAVED:
        # Each job's nodes are spread evenly, so that a small job meets a large one along all its length.
        turns = sorted((turn / size, job) for job, size in enumerate(sizes) for turn in range(size))
        owners = [job for _, job in turns]
    elif placement is Placement.RANDOM:
        machine = draws.sample(machine, len(owners))
    placed: list[list[int]] = [[] for _ in sizes]
    for job, node in zip(owners, machine, strict=False):
        placed[job].append(node)
    return placed


def parse_nodes(text: str) -> list[int]:
    """A list such as 0,2,4-5, in which spaces may stand for commas."""
    return parse_ranks(re.sub(r"[\s,]+", ",", re.sub(r"\s*([-:])\s*", r"\1", text)).strip(","))


def read_mapping(path: str | PathLike[str]) -> dict[str, list[int]]:
    """A file of lines `JOB NODES`, such as `halo 0,2,4-5`."""
    mapping: dict[str, list[int]] = {}
    owners: dict[int, str] = {}
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split(maxsplit=1)
        if not words:
            continue
        try:
            name = words[0].lower().removesuffix(":")
            if len(words) == 1:
                raise Error("a line is a job's name and its nodes, such as `halo 0,2,4-5`")
            if name in mapping:
                raise Error(f"{name!r} already has a line; put all its nodes on one")
            mapping[name] = parse_nodes(words[1])
            claim(owners, name, mapping[name])
        except Error as error:
            raise Error(f"{path}:{number}: {error}") from None
    return mapping


def claim(owners: dict[int, str], job: str, nodes: Iterable[int]) -> None:
    for node in nodes:
        if node in owners:
            raise Error(f"node {node} of {job!r} already belongs to {owners[node]!r}; give each node once")
        owners[node] = job


def mapped(
    names: Sequence[str], mapping: Mapping[str, Sequence[int]], machine: Sequence[int] | None
) -> list[list[int]]:
    """The nodes of each named job, checked against the other jobs and the machine."""
    by_name = {name.lower(): list(nodes) for name, nodes in mapping.items()}
    wanted = [name.lower() for name in names]
    for name in by_name.keys() - wanted:
        raise Error(f"the mapping names {name!r}, but the jobs are {', '.join(names)}")
    owners: dict[int, str] = {}
    for name in wanted:
        if not by_name.get(name):
            raise Error(f"the mapping gives no nodes to {name!r}; add a line such as `{name} 0-3`")
        claim(owners, name, by_name[name])
    if machine is not None and (outside := owners.keys() - machine):
        raise Error(f"the mapping gives {owners[min(outside)]!r} node {min(outside)}, which --nodes does not have")
    return [by_name[name] for name in wanted]
