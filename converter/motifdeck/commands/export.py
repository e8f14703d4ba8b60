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


def run(
    context: typer.Context,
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
    routing: net.Routing = None,
    elephant: net.Elephant = None,
    injection_bandwidth: net.Injection = None,
    radix: net.Radix = None,
    switch_cost: net.SwitchCost = None,
    cable_cost: net.CableCost = None,
    storage_nodes: net.StorageNodes = None,
    storage_bandwidth: net.StorageBandwidth = None,
    placement: net.Placement = None,
    seed: net.Seed = 0,
    congestor_rounds: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, metavar="N", help="Where a congestor cannot wait for the others: its rounds."),
    ] = None,
    scheduler: net.Scheduler = "fcfs",
    # Every export for Ember now has the deck's exact events, which is what this asked for.
    trace: Annotated[bool, typer.Option("--trace", hidden=True)] = False,
    by: Annotated[str, typer.Option(metavar="ENDS", help="flows: between ranks or nodes.")] = "ranks",
    force: Force = False,
) -> None:
    """Write a deck as input for a simulator, viewer or I/O benchmark."""
    from motifdeck.export.request import Options
    from motifdeck.export.run import export
    from motifdeck.network.platform import platforms
    from motifdeck.progress import progress_bar
    from motifdeck.units import format_bytes

    target = net.choice(to, NAMES, "--to")
    scheduler, by = net.choice(scheduler, net.SCHEDULERS, "--scheduler"), net.choice(by, ("ranks", "nodes"), "--by")
    options = Options(scheduler, by, congestor_rounds or 0)
    placements = net.placements(placement)
    machines = platforms(platform, net.given(context.params))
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
