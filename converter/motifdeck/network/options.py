"""The options that describe a platform. `predict` takes several values of each, and `export` one."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Texts = list[str] | None
PlatformFile = Annotated[Path | None, _option("--platform", "FILE", "A platform description, which options override.")]
Topology = Annotated[Texts, _option("--topology", "NAME", "fattree (default), dragonfly, torus or hyperx.")]
Shape = Annotated[Texts, _option("--shape", "SHAPE", "18,18:4, 4:8:2:9, 8x8x4, 8x8:4. By default it fits the deck.")]
Taper = Annotated[Texts, _option("--taper", "FACTOR", "Divides the links up from a fat tree's leaves.")]
Bandwidth = Annotated[Texts, _option("--bandwidth", "RATE", "Of a link: 12.5GB/s (default), or 100Gbit/s.")]
Latency = Annotated[Texts, _option("--latency", "TIME", "Of a link and its switch: 500ns by default.")]
RanksPerNode = Annotated[Texts, _option("--ranks-per-node", "N", "By default the deck's [NUM_CORES], or 1.")]
ComputeSpeed = Annotated[Texts, _option("--compute-speed", "FACTOR", "2 halves the deck's compute times.")]
Routing = Annotated[Texts, _option("--routing", "HOW", "static (default), adaptive, greedy, multipath or optimal.")]
Elephant = Annotated[Texts, _option("--elephant", "SIZE", "Larger flows are elephants, which get routes of their own.")]
Injection = Annotated[Texts, _option("--injection-bandwidth", "RATE", "Of a node's own link, if it differs.")]
Radix = Annotated[Texts, _option("--radix", "PORTS", "Of every switch. It also sets the shape, if none is given.")]
SwitchCost = Annotated[Texts, _option("--switch-cost", "PRICE", "1 by default.")]
CableCost = Annotated[Texts, _option("--cable-cost", "PRICE", "0.02 by default.")]
StorageNodes = Annotated[Texts, _option("--storage-nodes", "NODES", "Where I/O goes: 60-63, or 'last 4'.")]
StorageBandwidth = Annotated[Texts, _option("--storage-bandwidth", "RATE", "Of each storage node.")]
Placement = Annotated[Texts, _option("--placement", "HOW", "deck (default), linear, interleaved or random.")]
Seed = Annotated[int, _option("--seed", "N", "For random placement.")]
SCHEDULERS = ("fcfs", "fcfs-full", "round-robin", "priority")
Scheduler = Annotated[
    str, _option("--scheduler", "POLICY", f"tracer, codes: the NIC's, one of {', '.join(SCHEDULERS)}.")
]


def choice(text: str, choices: Collection[str], option: str) -> str:
    if (word := text.strip().lower()) not in choices:
        raise typer.BadParameter(f"choose from {', '.join(choices)}, not {text!r}", param_hint=option)
    return word


def placements(texts: Texts) -> list[str]:
    from motifdeck.network.layout import PLACEMENTS

    return [*dict.fromkeys(choice(word, PLACEMENTS, "--placement") for word in ",".join(texts or ["deck"]).split(","))]


def given(parameters: Mapping[str, Any]) -> dict[str, Texts]:
    """Those of a command's parameters that are named after a platform's keys."""
    from motifdeck.network.platform import KEYS

    return {key: parameters[key] for key in KEYS if key in parameters}
