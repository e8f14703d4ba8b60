"""The description of a machine (docs/predicting.md), from a file and from options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from motifdeck.network import quantities
from motifdeck.network.quantities import Curve
from motifdeck.network.topology import KINDS, SHAPE_FORMS, FatTree, Network, parse_shape, parse_topology, shape_for
from motifdeck.units import format_bytes, format_decimal_bytes, format_seconds
from motifdeck_deck import Error, format_ranks, parse_ranks

VERSION = 2
MOST_FILE_BYTES = 2**20
MOST_STORAGE_NODES = 4096
ROUTINGS = ("static", "adaptive", "greedy", "multipath", "optimal")
# Their values have commas of their own, so only repeating the option sweeps them.
WHOLE_KEYS = ("shape", "storage_nodes")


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
    """Here and below, 0 is a value that is not given."""
    compute_speed: float = 1
    routing: str = "static"
    elephant: int = 0
    paths: int = 2
    injection_bandwidth: float = 0
    packet_size: int = 2048
    buffer_size: int = 0
    radix: int = 0
    switch_cost: float = 1
    cable_cost: float = 0.02
    storage_nodes: tuple[int, ...] = ()
    """Negative ones count from the network's end."""
    storage_bandwidth: float = 0
    stripe_size: int = 2**20
    node_bandwidth: float = 10e9
    node_latency: float = 300
    eager_limit: int = 16384
    overheads: Curve = ()
    latency_factors: Curve = ()
    bandwidth_factors: Curve = ()
    duplex: float = 2
    reduce_latency: float = 0
    reduce_bandwidth: float = float("inf")

    def network(self, nodes: int) -> Network:
        if self.topology == "fattree" and self.radix and not self.shape:
            return FatTree.holding(nodes, self.radix, self.taper)
        network = self.shape or KINDS[self.topology].holding(nodes, self.radix)
        network = network.tapered(self.taper) if isinstance(network, FatTree) else network
        if self.radix and network.ports > self.radix:
            raise Error(
                f"the {network.name} {network.shape} has switches of {network.ports} ports, and the radix is "
                f"{self.radix}; raise --radix, or choose another shape"
            )
        return network

    def switch_ports(self, nodes: int) -> int:
        """Those at which switches are counted. A taper leaves ports free, and does not bring in smaller switches."""
        return self.radix or max(self.network(nodes).ports, replace(self, taper=1).network(nodes).ports)

    @property
    def node_link_bandwidth(self) -> float:
        return self.injection_bandwidth or self.bandwidth

    @property
    def buffer_bytes(self) -> int:
        """By default twice what a link carries while a credit comes back, so that buffers do not limit a lone flow."""
        in_flight = 2e-9 * self.latency * max(self.bandwidth, self.injection_bandwidth) + 2 * self.packet_size
        return self.buffer_size or max(65536, 2 * round(in_flight))

    def described(self) -> dict[str, str]:
        """Each key that has a value, as people read it."""
        values = {key: getattr(self, key) for key in KEYS}
        given = {key: value for key, value in values.items() if value and value != float("inf")}
        return {key: KEYS[key].show(value) for key, value in given.items()}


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


def _packet_size(text: str) -> int:
    if not 256 <= (size := quantities.size(text)) <= 65536 or size % 64:
        raise ValueError("write a multiple of 64B from 256B to 64KiB")
    return size


def _block_size(text: str) -> int:
    if not 1024 <= (size := quantities.size(text)) <= 2**30:
        raise ValueError("write a size from 1KiB to 1GiB")
    return size


def _radix(text: str) -> int:
    if not 4 <= (ports := quantities.count(text)) <= 4096:
        raise ValueError("write a switch's number of ports, from 4 to 4096")
    return ports


def _routing(text: str) -> str:
    if (word := text.strip().lower()) not in ROUTINGS:
        raise ValueError(f"write one of {', '.join(ROUTINGS)}, not {text.strip()!r}")
    return word


def _duplex(text: str) -> float:
    if (factor := quantities.positive(text)) > 2:
        raise ValueError("write a number of at most 2")
    return factor


def _storage_nodes(text: str) -> tuple[int, ...]:
    words = "".join(text.lower().split())
    try:
        nodes = range(-quantities.count(words[4:].lstrip(":")), 0) if words.startswith("last") else parse_ranks(words)
    except (Error, ValueError):
        raise ValueError(f"write nodes such as 0,16-19, or `last 4`, not {text.strip()!r}") from None
    if not 1 <= len(nodes) <= MOST_STORAGE_NODES or len(set(nodes)) < len(nodes):
        raise ValueError(f"list from 1 to {MOST_STORAGE_NODES:,} nodes, each once")
    return tuple(nodes)


def _show_time(ns: float) -> str:
    return format_seconds(ns / 1e9)


def _show_curve(show: Callable[[float], str]) -> Callable[[Curve], str]:
    return lambda points: ", ".join(f"{size}: {show(value)}" for size, value in points)


class Key(NamedTuple):
    parse: Callable[[str], Any]
    show: Callable[[Any], str] = "{:g}".format


_RATE = Key(quantities.bytes_per_second, lambda rate: f"{format_decimal_bytes(rate)}/s")
_FACTORS = Key(quantities.curve(quantities.positive), _show_curve("{:g}".format))
KEYS = {
    "topology": Key(parse_topology, str),
    "shape": Key(parse_shape, lambda network: network.shape),
    "taper": Key(quantities.positive),
    "bandwidth": _RATE,
    "latency": Key(_latency, _show_time),
    "ranks_per_node": Key(quantities.count),
    "compute_speed": Key(quantities.positive),
    "routing": Key(_routing, str),
    "elephant": Key(lambda text: max(quantities.size(text), 1), format_decimal_bytes),
    "paths": Key(quantities.count),
    "injection_bandwidth": _RATE,
    "packet_size": Key(_packet_size, format_bytes),
    "buffer_size": Key(_block_size, format_bytes),
    "radix": Key(_radix),
    "switch_cost": Key(quantities.price),
    "cable_cost": Key(quantities.price),
    "storage_nodes": Key(_storage_nodes, lambda nodes: f"last {len(nodes)}" if nodes[0] < 0 else format_ranks(nodes)),
    "storage_bandwidth": _RATE,
    "stripe_size": Key(_block_size, format_bytes),
    "node_bandwidth": _RATE,
    "node_latency": Key(_latency, _show_time),
    "eager_limit": Key(_eager_limit, format_bytes),
    "overheads": Key(quantities.curve(quantities.nanoseconds), _show_curve(_show_time)),
    "latency_factors": _FACTORS,
    "bandwidth_factors": _FACTORS,
    "duplex": Key(_duplex),
    "reduce_latency": Key(quantities.nanoseconds, _show_time),
    "reduce_bandwidth": _RATE,
}
PARSERS: dict[str, Callable[[str], Any]] = {"version": _version} | {name: key.parse for name, key in KEYS.items()}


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
    if not values:
        raise Error(f"{path} describes nothing; write lines such as bandwidth = 12.5GB/s, or leave --platform out")
    if "shape" in values:
        values["shape"] = shape_for(values["shape"], [values.get("topology", "")])
    if (shape := values.get("shape")) and values.setdefault("topology", shape.name) != shape.name:
        raise Error(f"{path}:{entries['shape'][0]}: {_mismatch(shape, [values['topology']])}")
    platform = Platform(**values)
    if platform.taper != 1 and platform.topology != "fattree":
        raise Error(f"{path}:{entries['taper'][0]}: only a fat tree has a taper; remove the line")
    return platform


def _mismatch(shape: Network, topologies: Sequence[str]) -> str:
    return f"{shape.shape} is the shape of a {shape.name}; for a {topologies[0]}, write {SHAPE_FORMS[topologies[0]]}"


def platforms(file: Path | None, options: Mapping[str, Sequence[str] | None]) -> list[Platform]:
    """Every combination of the options' values, laid over the file. Commas part values, except in WHOLE_KEYS."""
    base = read_platform(file) if file else Platform()
    swept = {
        key: [
            _parse(key, item, "--" + key.replace("_", "-"))
            for text in texts
            for item in ([text] if key in WHOLE_KEYS else text.split(","))
        ]
        for key, texts in options.items()
        if texts
    }
    topologies = swept.pop("topology", [])
    shapes = [shape_for(shape, topologies) for shape in swept.pop("shape", [])]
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
    return [*map(_checked, dict.fromkeys(p if p.topology == "fattree" else replace(p, taper=1) for p in found))]


def _checked(platform: Platform) -> Platform:
    if platform.routing not in ("static", "adaptive") and platform.topology != "fattree":
        raise Error(f"{platform.routing} routes are computed only for a fat tree, not for a {platform.topology}")
    if platform.storage_bandwidth and not platform.storage_nodes:
        raise Error("the storage has a bandwidth and no place; add storage nodes, such as --storage-nodes 'last 4'")
    if platform.buffer_bytes < 2 * platform.packet_size:
        raise Error("buffer_size must hold two packets; raise it, or lower packet_size")
    return platform
