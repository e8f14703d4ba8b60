"""`motifdeck mix`"""

import re
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.mixing import Member, mix, read_jobs
from motifdeck.output import Force, new_file
from motifdeck.placement import Placement, parse_nodes, read_mapping
from motifdeck.units import aligned
from motifdeck_deck import Deck, Error, parse_ranks

EXAMPLES = """
motifdeck mix halo.deck fft.deck --nodes 64 --placement interleaved -o pair.deck
motifdeck mix halo.deck:48 --congestor io.deck:16 --ranks-per-node 32 -o noisy.deck
motifdeck mix halo.deck fft.deck --map nodes.txt -o mapped.deck
motifdeck mix cg.deck sweep.deck fft.deck --nodes 1024 --fill 16,32,64,128 --seed 7 -o full.deck
"""

MOST_JOBS_LISTED = 40


def _members(argument: str, congestor: bool) -> list[Member]:
    sized = re.fullmatch(r"(.+):(-?[0-9]{1,9})", argument)
    if not sized or Path(argument).exists():
        return read_jobs(argument, congestor=congestor)
    if int(sized[2]) < 1:
        raise typer.BadParameter(f"{argument}: a job has at least 1 node")
    return read_jobs(sized[1], int(sized[2]), congestor=congestor)


def _numbers(text: str, option: str) -> list[int]:
    try:
        return parse_nodes(text)
    except Error as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _listing(deck: Deck) -> str:
    rows = [["job", "ranks", "nodes", ""]]
    ranks = highest = used = 0
    for job in deck.jobs:
        nodes = parse_ranks(job.nodes)
        own = job.ranks or len(nodes) * job.ranks_per_node
        ranks, used, highest = ranks + own, used + len(nodes), max(highest, *nodes)
        shown = job.nodes if len(job.nodes) <= 40 else f"{job.nodes[:37]}..."
        rows.append([job.name + " (congestor)" * job.congestor, str(own), str(len(nodes)), shown])
    more = f"\n... and {len(deck.jobs) - MOST_JOBS_LISTED:,} more" if len(deck.jobs) > MOST_JOBS_LISTED else ""
    widest = max(job.ranks_per_node for job in deck.jobs)
    return (
        f"{aligned(rows[: MOST_JOBS_LISTED + 1])}{more}\n"
        f"The jobs use {ranks:,} ranks on {used:,} nodes. "
        f"Replay with {(highest + 1) * widest} ranks, {widest} on each of {highest + 1} nodes."
    )


def run(
    decks: Annotated[
        list[str], typer.Argument(metavar="DECK[:NODES]...", help="A deck, and how many nodes each of its jobs takes.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The deck to write.")],
    nodes: Annotated[
        str | None, typer.Option(metavar="N|LIST", help="The machine: a number of nodes, or a list such as 0-15,32-47.")
    ] = None,
    ranks_per_node: Annotated[int | None, typer.Option(min=1, help="Default: each job's own, or 1.")] = None,
    placement: Annotated[Placement | None, typer.Option(case_sensitive=False, help="Default: linear.")] = None,
    mapping: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="Lines of `JOB NODES`, in place of --placement.")
    ] = None,
    congestors: Annotated[
        list[str] | None,
        typer.Option("--congestor", metavar="DECK[:NODES]", help="A deck that repeats until the others end."),
    ] = None,
    fill: Annotated[
        str | None, typer.Option(metavar="SIZES", help="Fill the machine with random jobs of these node counts.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seeds the mix and its draws. Default: the first deck's.")
    ] = None,
    force: Force = False,
) -> None:
    """Place several decks' jobs on one machine, as one deck in which they run at once."""
    if mapping and (placement or fill):
        raise typer.BadParameter("it fixes every job's nodes, so leave out --placement and --fill", param_hint="--map")
    if fill and not nodes:
        raise typer.BadParameter("it needs to know the machine; pass --nodes", param_hint="--fill")
    machine: int | list[int] | None = None
    if nodes is not None:
        machine = int(nodes) if re.fullmatch(r"[0-9]{1,18}", nodes.strip()) else _numbers(nodes, "--nodes")
    with new_file(output, force) as staged:
        members = [member for deck in decks for member in _members(deck, False)]
        members += [member for deck in congestors or [] for member in _members(deck, True)]
        mixed = mix(
            members,
            machine,
            ranks_per_node=ranks_per_node,
            placement=read_mapping(mapping) if mapping else placement or Placement.LINEAR,
            fill=_numbers(fill, "--fill") if fill is not None else (),
            seed=seed,
        )
        staged.write_text(mixed.text())
    print(_listing(mixed))
