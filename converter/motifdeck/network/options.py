"""The options that describe a platform. `predict` takes several values of each, and `export` one."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Texts = list[str] | None
PlatformFile = Annotated[Path | None, _option("--platform", "FILE", "A platform description, which options override.")]
Topology = Annotated[Texts, _option("--topology", "NAME", "fattree (default), dragonfly or torus.")]
Shape = Annotated[Texts, _option("--shape", "SHAPE", "18,18:4, 4:8:2:9 or 8x8x4. By default it fits the deck.")]
Taper = Annotated[Texts, _option("--taper", "FACTOR", "Divides the links up from a fat tree's leaves.")]
Bandwidth = Annotated[Texts, _option("--bandwidth", "RATE", "Of a link: 12.5GB/s (default), or 100Gbit/s.")]
Latency = Annotated[Texts, _option("--latency", "TIME", "Of a link and its switch: 500ns by default.")]
RanksPerNode = Annotated[Texts, _option("--ranks-per-node", "N", "By default the deck's [NUM_CORES], or 1.")]
ComputeSpeed = Annotated[Texts, _option("--compute-speed", "FACTOR", "2 halves the deck's compute times.")]
Placement = Annotated[Texts, _option("--placement", "HOW", "deck (default), linear, interleaved or random.")]
Seed = Annotated[int, _option("--seed", "N", "For random placement.")]


def choice(text: str, choices: Collection[str], option: str) -> str:
    if (word := text.strip().lower()) not in choices:
        raise typer.BadParameter(f"choose from {', '.join(choices)}, not {text!r}", param_hint=option)
    return word


def placements(texts: Texts) -> list[str]:
    from motifdeck.network.layout import PLACEMENTS

    return [*dict.fromkeys(choice(word, PLACEMENTS, "--placement") for word in ",".join(texts or ["deck"]).split(","))]


def given(*values: Texts) -> dict[str, Texts]:
    """The options from Topology to ComputeSpeed, in that order, by their keys in a platform."""
    keys = ("topology", "shape", "taper", "bandwidth", "latency", "ranks_per_node", "compute_speed")
    return dict(zip(keys, values, strict=True))
