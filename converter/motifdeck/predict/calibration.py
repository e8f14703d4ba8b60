"""A deck that measures a network, and the platform description that its results amount to."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from motifdeck.network.platform import VERSION
from motifdeck_deck import Error

# Below this a message's cost is modelled as time on its two processors, which is where it goes in most MPIs.
EAGER_LIMIT = 65536
SIZES = (0, 64, 256, 512, 1024, 2048, 3072, 4096, 6144, 8192, 16384, 32768, 65535, 65536, 2**18, 2**20, 2**22)
REDUCTION_SIZES = (8, 16384)
WINDOW = 16
REPLAY_OPTIONS = ("--warmup", "1", "--repeats", "5")


def _iterations(size: int) -> int:
    return max(4, min(200, 2**23 // max(size, 1)))


def _lateness_ns(size: int) -> int:
    return 30000 + size


def _exchange(name: str, size: int, gap: str) -> list[str]:
    """Both ends send what they have just computed, as programs do. A pingpong resends what is in cache."""
    return [
        f"  [LOOP] {_iterations(size)}",
        f"    [OP] irecv from=other bytes={size} name={name}",
        f"    [OP] send to=other bytes={size} gap={gap} name={name}",
        f"    [OP] wait name={name}",
        "  [END]",
    ]


def deck_text() -> str:
    lines = ["[DECK] 1", "[JOB_NAME] calibrate", "[PARAMS] last=ranks-1 other=last-rank"]
    for size in SIZES:
        pair, gap_ns = f"peer=last bytes={size}", 5000 + size // 4
        lines += [
            "[MOTIF] barrier",
            f"[MOTIF] pingpong {pair} iterations={_iterations(size)} name=latency_{size}",
            "[IF] rank==0||rank==last",
            *_exchange(f"exchange_{size}", size, str(gap_ns)),
            # A rank that comes late finds its message waiting, and pays only its own overheads.
            *(
                _exchange(f"late_{size}", size, f"{gap_ns}+(rank==0)*{_lateness_ns(size)}")
                if size < EAGER_LIMIT
                else []
            ),
            "[END]",
        ]
        if size >= EAGER_LIMIT:
            lines.append(f"[MOTIF] bandwidth {pair} window={WINDOW} iterations=4 name=bandwidth_{size}")
    for size in REDUCTION_SIZES:
        lines += ["[MOTIF] barrier", f"[MOTIF] allreduce bytes={size} iterations=200 name=allreduce_{size}"]
    return "\n".join(lines) + "\n"


@dataclass
class Measurements:
    """In ns, by message size."""

    one_way: dict[int, float]
    exchange: dict[int, float]
    """Of two opposite messages at once."""
    overheads: dict[int, float]
    """Of both ends together."""
    streamed: dict[int, float]
    """For each message of many."""
    allreduce: dict[int, float]
    ranks: int
    ranks_per_node: int
    hosts: int


def measurements(results: Any, path: Path) -> Measurements:
    try:
        if results["deck_sha256"] != hashlib.sha256(deck_text().encode()).hexdigest():
            raise KeyError
        job = results["jobs"][0]
        if job["ranks"] < 2:
            raise Error("the measuring run had 1 rank; launch it with at least 2")
        motifs = {motif["name"]: motif["mpi_seconds"] for motif in job["motifs"]}

        def each_ns(name: str, size: int, times: int, statistic: str = "mean") -> float:
            return max(1e9 * float(motifs[f"{name}_{size}"][statistic]) / times, 1)

        found = Measurements(
            {size: each_ns("latency", size, 2 * _iterations(size)) for size in SIZES},
            {size: each_ns("exchange", size, _iterations(size)) for size in SIZES},
            {size: each_ns("late", size, _iterations(size), "min") for size in SIZES if size < EAGER_LIMIT},
            {size: each_ns("bandwidth", size, 4 * WINDOW) for size in SIZES if size >= EAGER_LIMIT},
            {size: each_ns("allreduce", size, 200) for size in REDUCTION_SIZES},
            int(job["ranks"]),
            int(job["placement"]["ranks_per_node"]),
            int(results["hosts"]),
        )
    except (KeyError, IndexError, TypeError, ValueError):
        raise Error(f"{path} is not the result of a replay of `motifdeck calibrate --print-deck`") from None
    return found


def _curve(key: str, points: Iterable[tuple[int, float]], unit: str = "") -> str:
    items = [f"{size}:{value:.0f}{unit}" if unit else f"{size}:{value:.4g}" for size, value in points]
    return f"{key} = " + ",\n    ".join(", ".join(items[at : at + 6]) for at in range(0, len(items), 6))


def _short_messages(measured: Measurements) -> tuple[dict[int, float], dict[int, float]]:
    """By size: a lone message's time, and its overheads.

    A pingpong resends what is in cache, so while the processors set the pace, an exchange is more like a program's
    message. Where the network sets it, the late rank still comes before its message, and both it and the exchange
    measure the network. Such a size gets the pingpong's time, and the overheads of the last size that was in time.
    """
    lone, overheads, last = dict(measured.one_way), {}, min(measured.overheads[0], _lateness_ns(0))
    for size, ns in measured.overheads.items():
        if lone[size] + size / _bytes_per_ns(measured) < _lateness_ns(size):
            lone[size], last = max(lone[size], measured.exchange[size]), ns
        overheads[size] = last
    return lone, overheads


def _bytes_per_ns(measured: Measurements) -> float:
    return max(size / ns for size, ns in measured.streamed.items())


def _duplex(measured: Measurements) -> float:
    """From the long sizes: 2 if an exchange takes as long as one message, and 1 if as long as two."""
    ratio = median(measured.exchange[size] / measured.one_way[size] for size in measured.streamed)
    return min(2, 2 / ratio)


def platform_text(measured: Measurements) -> str:
    """Each measured time is split into time on the wire, overheads, and the latency of two links, in that order.

    The wire comes first because it alone is shared: a message that is given less of it than its size needs lets a
    halo's six go faster than the link.
    """
    bytes_per_ns = _bytes_per_ns(measured)
    (lone, overheads), wire, route = _short_messages(measured), {}, {}
    for size, ns in lone.items():
        wire[size] = max(size / bytes_per_ns, min(measured.streamed.get(size, 0), ns))
        left = max(ns - wire[size], 0.5 * lone[0])
        overheads[size] = min(overheads.get(size, 0), 0.95 * left)
        route[size] = left - overheads[size]
    latency = max(route[0] / 2, 1)

    rounds = (measured.ranks - 1).bit_length()
    small, large = REDUCTION_SIZES
    extra = {size: max(0, ns - rounds * lone[size if size in SIZES else 0]) for size, ns in measured.allreduce.items()}
    lines = [
        "# From `motifdeck calibrate`. It cannot see the topology: add `shape`, and `taper` if there is one.",
        f"version = {VERSION}",
        f"bandwidth = {bytes_per_ns:.4g}GB/s",
        f"latency = {latency:.1f}ns",
        f"ranks_per_node = {measured.ranks_per_node if measured.hosts > 1 else 1}",
        f"eager_limit = {EAGER_LIMIT}",
        _curve("overheads", ((size, ns / 2) for size, ns in overheads.items() if size < EAGER_LIMIT), "ns"),
        _curve("latency_factors", ((size, ns / (2 * latency)) for size, ns in route.items())),
        _curve("bandwidth_factors", ((size, size / bytes_per_ns / ns if size else 1) for size, ns in wire.items())),
        f"duplex = {_duplex(measured):.3g}",
        f"reduce_latency = {extra[small]:.0f}ns",
    ]
    if extra[large] > extra[small] + 1:
        lines.append(f"reduce_bandwidth = {large / (extra[large] - extra[small]):.4g}GB/s")
    return "\n".join(lines) + "\n"
