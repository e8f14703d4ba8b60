import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Settings, parse_settings
from motifdeck.network import options as net
from motifdeck.output import Force, new_file, new_folder, refuse_input

EXAMPLES = """
motifdeck predict run.deck --platform cluster.platform
motifdeck predict run.deck --ranks 128 --taper 1,2,4 --bandwidth 100Gbit/s,200Gbit/s --csv sweep.csv
motifdeck predict mix.deck --topology fattree,dragonfly --placement linear,random
motifdeck predict run.deck --simulator sst --processes 8 --routing static,optimal --set n=256,512 --keep study
"""
SIMULATORS = ("simgrid", "sst", "tracer", "codes")


def _sizes(texts: list[str]) -> list[int]:
    words = [word.strip() for text in texts for word in text.split(",")]
    if not all(word.isdecimal() and len(word) < 9 and 1 <= int(word) <= 2**24 for word in words):
        raise typer.BadParameter(f"write whole numbers from 1 to {2**24}", param_hint="--ranks")
    return list(dict.fromkeys(map(int, words)))


def run(
    context: typer.Context,
    deck: Annotated[Path, typer.Argument(metavar="DECK", show_default=False)],
    ranks: Annotated[
        list[str] | None, typer.Option("--ranks", metavar="N", help="For a deck that adapts: the launch's size.")
    ] = None,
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
    simulator: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(SIMULATORS)}.")] = "simgrid",
    processes: Annotated[
        int, typer.Option(min=1, metavar="N", help="sst, tracer, codes: run in parallel over MPI.")
    ] = 1,
    scheduler: net.Scheduler = "fcfs",
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the simulator's files, for `report` to draw its links.")
    ] = None,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write the results here.")] = None,
    force: Force = False,
) -> None:
    """Simulate a deck on a described machine. Repeat an option, or list its values with commas, to sweep it."""
    from motifdeck.export.request import Options
    from motifdeck.network.layout import open_deck
    from motifdeck.network.platform import platforms
    from motifdeck.predict.sweep import predict, swept_params
    from motifdeck.progress import progress_bar

    simulator = net.choice("sst" if simulator.lower() == "ember" else simulator, SIMULATORS, "--simulator")
    options = Options(net.choice(scheduler, net.SCHEDULERS, "--scheduler"))
    if options.scheduler != "fcfs" and simulator not in ("tracer", "codes"):
        raise typer.BadParameter("only --simulator tracer and codes have a choice of policy", param_hint="--scheduler")
    pairs = [pair for setting in settings or [] for pair in parse_settings([setting]).items()]
    if csv:
        refuse_input(csv, [deck, *([platform] if platform else [])])
    placements = net.placements(placement)
    machines = platforms(platform, net.given(context.params))
    with (
        new_file(csv, force) if csv else nullcontext() as staged,
        new_folder(keep, force) if keep else nullcontext() as kept,
        progress_bar() as progress,
    ):
        prediction = predict(
            deck,
            machines,
            placements,
            ranks=_sizes(ranks) if ranks else None,
            params=swept_params(open_deck(deck), pairs) if pairs else None,
            seed=seed,
            simulator=simulator,
            processes=processes,
            options=options,
            keep=kept,
            progress=progress,
            announce=lambda text: print(text, file=sys.stderr, flush=True),
        )
        if staged:
            staged.write_text(prediction.csv(), "utf-8")
    print(prediction.table(), *prediction.notes, sep="\n")
