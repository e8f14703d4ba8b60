import sys
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Ranks, Settings, parse_settings
from motifdeck.export.targets import NAMES
from motifdeck.network import options as net
from motifdeck.output import Force

EXAMPLES = """
motifdeck export run.deck --to ember -o sst --ranks 4096 --shape 18,18:18,18:13
motifdeck export mix.deck --to tracer -o tracer --platform cluster.platform --scheduler round-robin
motifdeck export run.deck --to flows -o flows --by nodes --ranks-per-node 32 --elephant 100MB
"""

SCHEDULERS = ("fcfs", "fcfs-full", "round-robin", "priority")


def run(
    deck: Annotated[Path, typer.Argument(metavar="DECK", show_default=False)],
    to: Annotated[str, typer.Option("--to", metavar="FORMAT", help=f"One of {', '.join(NAMES)}.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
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
    congestor_rounds: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="How many times a congestor runs.")
    ] = 1,
    trace: Annotated[bool, typer.Option("--trace", help="ember: write traces even where Ember has motifs.")] = False,
    scheduler: Annotated[
        str, typer.Option(metavar="POLICY", help=f"tracer, codes: the NIC's policy, one of {', '.join(SCHEDULERS)}.")
    ] = "fcfs",
    by: Annotated[str, typer.Option(metavar="ENDS", help="flows: between ranks or nodes.")] = "ranks",
    elephant: Annotated[str, typer.Option(metavar="SIZE", help="flows: larger flows are elephants.")] = "10MB",
    force: Force = False,
) -> None:
    """Write a deck as input for a simulator, viewer or I/O benchmark."""
    from motifdeck.export.request import Options
    from motifdeck.export.run import export
    from motifdeck.network import quantities
    from motifdeck.network.platform import platforms
    from motifdeck.progress import progress_bar
    from motifdeck.units import format_bytes

    target = net.choice(to, NAMES, "--to")
    try:
        elephant_bytes = quantities.size(elephant)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--elephant") from None
    options = Options(
        net.choice(scheduler, SCHEDULERS, "--scheduler"),
        net.choice(by, ("ranks", "nodes"), "--by"),
        elephant_bytes,
        congestor_rounds,
        trace,
    )
    placements = net.placements(placement)
    machines = platforms(platform, net.given(topology, shape, taper, bandwidth, latency, ranks_per_node, compute_speed))
    if len(machines) * len(placements) > 1:
        raise typer.BadParameter("an export has one platform and one placement; only `predict` takes several values")
    with progress_bar() as progress:
        outcome = export(
            deck,
            target,
            output,
            ranks=ranks,
            params=parse_settings(settings),
            platform=machines[0],
            placement=placements[0],
            seed=seed,
            options=options,
            force=force,
            progress=progress,
            announce=lambda text: print(text, file=sys.stderr, flush=True),
        )
    size = sum(outcome.files.values())
    start = f"; start it with {output / 'run.sh'}" if "run.sh" in outcome.files else ""
    print(f"Wrote {output} ({format_bytes(size)}){start}", *outcome.notes, sep="\n")
