"""The description of a machine (docs/predicting.md), from a file and from options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from motifdeck.network import quantities
from motifdeck.network.quantities import Curve
from motifdeck.network.topology import KINDS, SHAPE_FORMS, FatTree, Network, parse_shape, parse_topology
from motifdeck_deck import Error

VERSION = 1
MOST_FILE_BYTES = 2**20


@dataclass(frozen=True)
class Platform:
    topology: str = "fattree"
    shape: Network | None = None
    """None for the smallest that holds the deck."""
    taper: float = 1
    bandwidth: float = 12.5e9
    """Of a link in each direction, in bytes a second."""
    latency: float = 500
    """Of a link and the switch after it. Like every time here, in ns."""
    ranks_per_node: int = 0
    """0 leaves it to the deck."""
    compute_speed: float = 1
    node_bandwidth: float = 10e9
    node_latency: float = 300
    eager_limit: int = 16384
    overheads: Curve = ()
    latency_factors: Curve = ()
    bandwidth_factors: Curve = ()
    reduce_latency: float = 0
    reduce_bandwidth: float = float("inf")

    def network(self, nodes: int) -> Network:
        network = self.shape or KINDS[self.topology].holding(nodes)
        return network.tapered(self.taper) if isinstance(network, FatTree) else network

    @property
    def overhead_ns(self) -> float:
        """What the shortest message costs each end."""
        return quantities.value_at(self.overheads, 0, 0)


def _version(text: str) -> int:
    if quantities.count(text) > VERSION:
        raise ValueError("this file is from a later motifdeck; upgrade to read it")
    return VERSION


def _eager_limit(text: str) -> int:
    if not 1 <= (limit := quantities.size(text)) <= 2**24:
        raise ValueError("write a size from 1B to 16MiB")
    return limit


def _latency(text: str) -> float:
    if not 1 <= (latency := quantities.nanoseconds(text)) <= 1e9:
        raise ValueError("write a time from 1ns to 1s")
    return latency


PARSERS: dict[str, Callable[[str], Any]] = {
    "version": _version,
    "topology": parse_topology,
    "shape": parse_shape,
    "taper": quantities.positive,
    "bandwidth": quantities.bytes_per_second,
    "latency": _latency,
    "ranks_per_node": quantities.count,
    "compute_speed": quantities.positive,
    "node_bandwidth": quantities.bytes_per_second,
    "node_latency": _latency,
    "eager_limit": _eager_limit,
    "overheads": quantities.curve(quantities.nanoseconds),
    "latency_factors": quantities.curve(quantities.positive),
    "bandwidth_factors": quantities.curve(quantities.positive),
    "reduce_latency": quantities.nanoseconds,
    "reduce_bandwidth": quantities.bytes_per_second,
}


def _parse(key: str, text: str, place: str) -> Any:
    try:
        return PARSERS[key](text)
    except ValueError as error:
        raise Error(f"{place}: {error}") from None


def _entries(path: Path) -> dict[str, tuple[int, str]]:
    """Each key's line and text. A value that ends in a comma goes on in the next line."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MOST_FILE_BYTES + 1)
    if len(text) > MOST_FILE_BYTES or "\0" in text:
        raise Error(f"{path} is not a platform description, which is UTF-8 text of at most 1 MiB")
    entries: dict[str, tuple[int, str]] = {}
    key = ""
    for number, whole_line in enumerate(text.split("\n"), 1):
        if not (line := whole_line.partition("#")[0].strip()):
            continue
        if key and "=" not in line and entries[key][1].endswith(","):
            entries[key] = (entries[key][0], entries[key][1] + line)
            continue
        name, equals, value = line.partition("=")
        key = name.strip().lower().replace("-", "_")
        if not equals:
            raise Error(f"{path}:{number}: write KEY = VALUE, such as bandwidth = 12.5GB/s")
        if key not in PARSERS:
            near = get_close_matches(key[:40], PARSERS, 1)
            remedy = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(PARSERS)}"
            raise Error(f"{path}:{number}: a platform has no key {key[:40]!r}; {remedy}")
        if key in entries:
            raise Error(f"{path}:{number}: {key} is already on line {entries[key][0]}; keep one")
        entries[key] = (number, value.strip().strip("\"'"))
        if key == "version":
            _parse(key, entries[key][1], f"{path}:{number}")
    return entries


def read_platform(path: Path) -> Platform:
    entries = _entries(path)
    values = {key: _parse(key, text, f"{path}:{line}: {key}") for key, (line, text) in entries.items()}
    values.pop("version", None)
    if (shape := values.get("shape")) and values.setdefault("topology", shape.name) != shape.name:
        raise Error(f"{path}:{entries['shape'][0]}: {_mismatch(shape, [values['topology']])}")
    platform = Platform(**values)
    if platform.taper != 1 and platform.topology != "fattree":
        raise Error(f"{path}:{entries['taper'][0]}: only a fat tree has a taper; remove the line")
    return platform


def _mismatch(shape: Network, topologies: Sequence[str]) -> str:
    return f"{shape.shape} is the shape of a {shape.name}; for a {topologies[0]}, write {SHAPE_FORMS[topologies[0]]}"


def platforms(file: Path | None, options: Mapping[str, Sequence[str] | None]) -> list[Platform]:
    """Every combination of the options' values, laid over the file. Commas part values, except in a shape."""
    base = read_platform(file) if file else Platform()
    swept = {
        key: [
            _parse(key, item, "--" + key.replace("_", "-"))
            for text in texts
            for item in ([text] if key == "shape" else text.split(","))
        ]
        for key, texts in options.items()
        if texts
    }
    topologies = swept.pop("topology", [])
    shapes = swept.pop("shape", [])
    for shape in shapes:
        if topologies and shape.name not in topologies:
            raise Error(f"--shape: {_mismatch(shape, topologies)}")
    networks: list[tuple[str, Network | None]] = [(shape.name, shape) for shape in shapes]
    for name in topologies or ([] if shapes else [base.topology]):
        if all(shape.name != name for shape in shapes):
            networks.append((name, base.shape if name == base.topology else None))
    if any(taper != 1 for taper in swept.get("taper", [])) and all(name != "fattree" for name, _ in networks):
        raise Error("--taper: only a fat tree has a taper")
    found = (
        replace(base, topology=name, shape=shape, **dict(zip(swept, values, strict=True)))
        for (name, shape), *values in product(networks, *swept.values())
    )
    return list(dict.fromkeys(p if p.topology == "fattree" else replace(p, taper=1) for p in found))
