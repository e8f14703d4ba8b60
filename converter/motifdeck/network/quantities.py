"""A platform's numbers, as people type them. Each raises ValueError with the remedy."""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_NUMBER = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*(\S*)\s*")
_MOST = 1e18

Curve = tuple[tuple[int, float], ...]
"""Values at rising message sizes, with straight lines between them."""


def _amount(text: str, units: Mapping[str, float], example: str) -> float:
    found = _NUMBER.fullmatch(text)
    if not found or found[2].lower() not in units or (value := float(found[1]) * units[found[2].lower()]) > _MOST:
        raise ValueError(f"write {example}, not {text.strip()!r}")
    return value


def positive(text: str) -> float:
    if not 1e-6 <= (value := _amount(text, {"": 1, "x": 1}, "a number above 0")) <= 1e9:
        raise ValueError(f"write a number between 1e-6 and 1e9, not {text.strip()!r}")
    return value


def price(text: str) -> float:
    return _amount(text, {"": 1}, "a price with no unit, such as 20000")


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,7}", text.strip()) or int(text) < 1:
        raise ValueError(f"write a whole number from 1 up, not {text.strip()!r}")
    return int(text)


def nanoseconds(text: str) -> float:
    units = {"ps": 1e-3, "ns": 1, "us": 1e3, "\N{MICRO SIGN}s": 1e3, "ms": 1e6, "s": 1e9}
    return _amount(text, units, "a time with its unit, such as 500ns or 1.2us")


def size(text: str) -> int:
    units = {"": 1} | {f"{prefix}b": factor for prefix, factor in _PREFIXES.items()}
    return round(_amount(text, units, "a size such as 4096, 64KiB or 10MB"))


def bytes_per_second(text: str) -> float:
    """Here alone letter case matters: a byte is B, and a bit is b."""
    found = re.search(r"([kmgt]i?)?(b)(/s|ps)\s*$", text, re.IGNORECASE)
    if found and (found[0].strip().isupper() if found[3].lower() == "ps" else found[0].strip().islower()) and found[1]:
        raise ValueError(f"{text.strip()!r} could be bytes or bits; write GB/s or Gbit/s")
    short = 1 if found and found[2] == "B" else 1 / 8
    kinds = {"b/s": short, "bps": short, "bit/s": 1 / 8, "byte/s": 1}
    units = {prefix + kind: factor * share for prefix, factor in _PREFIXES.items() for kind, share in kinds.items()}
    if (value := _amount(text, units, "a bandwidth with its unit, such as 12.5GB/s or 100Gbit/s")) < 1:
        raise ValueError("a bandwidth must be at least 1B/s")
    return value


def curve(parse_value: Callable[[str], float]) -> Callable[[str], Curve]:
    def parse(text: str) -> Curve:
        pairs = [item.partition(":") for item in text.split(",")]
        points = tuple((size(at), parse_value(value)) for at, _, value in pairs)
        if any(a[0] >= b[0] for a, b in pairwise(points)):
            raise ValueError("list SIZE:VALUE pairs in order of size")
        return points

    return parse


def value_at(points: Curve, at: float, default: float) -> float:
    if not points:
        return default
    for (low, first), (high, second) in pairwise(points):
        if low <= at < high:
            return first + (second - first) * (at - low) / (high - low)
    return points[0][1] if at < points[0][0] else points[-1][1]
