import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Ranks, Settings, parse_settings
from motifdeck.network import options as net
from motifdeck.output import Force, new_file

EXAMPLES = """
motifdeck predict run.deck --platform cluster.platform
motifdeck predict run.deck --ranks 128 --taper 1,2,4 --bandwidth 100Gbit/s,200Gbit/s --csv sweep.csv
motifdeck predict mix.deck --topology fattree,dragonfly --placement linear,random
"""


def run(
    deck: Annotated[Path, typer.Argument(metavar="DECK", show_default=False)],
    ranks: Ranks = None,
    settings: Settings = None,
    platform: net.PlatformFile = None,
    topology: net.Topology = None,
    shape: net.Shape = None,
    taper: net.Taper = None,
    bandwidth: net.Bandwidth = None,
    latency: net.Latency = None,
    ranks_per_node: net.RanksPerNode = None,
    compute_speed: net.ComputeSpeed = None,
    placement: net.Placement = None,
    seed: net.Seed = 0,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write the results here.")] = None,
    force: Force = False,
) -> None:
    """Simulate a deck on a described machine. Repeat an option, or list its values with commas, to sweep it."""
    from motifdeck.network.platform import platforms
    from motifdeck.predict.sweep import predict
    from motifdeck.progress import progress_bar

    placements = net.placements(placement)
    machines = platforms(platform, net.given(topology, shape, taper, bandwidth, latency, ranks_per_node, compute_speed))
    with new_file(csv, force) if csv else nullcontext() as staged, progress_bar() as progress:
        prediction = predict(
            deck,
            machines,
            placements,
            ranks=ranks,
            params=parse_settings(settings),
            seed=seed,
            progress=progress,
            announce=lambda text: print(text, file=sys.stderr, flush=True),
        )
        if staged:
            staged.write_text(prediction.csv())
    print(prediction.table(), *prediction.notes, sep="\n")
