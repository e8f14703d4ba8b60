"""`motifdeck bundle`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from motifdeck.deck_options import Ranks, percentage
from motifdeck.output import Force, new_file
from motifdeck.progress import progress_bar
from motifdeck.units import aligned

EXAMPLES = """
motifdeck bundle run.deck -o vendor.tar.gz
motifdeck bundle run.deck -o vendor.tar.gz --round 10%
"""


def run(
    deck: Annotated[Path, typer.Argument(metavar="DECK", help="The deck to hand over.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.tar.gz", help="The archive to write.")],
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your private key to the new names.  [default: FILE.private-key.json]"),
    ] = None,
    rounding: Annotated[
        float | None,
        typer.Option("--round", parser=percentage, metavar="PERCENT", help="Round sizes, counts and times this far."),
    ] = None,
    keep_hdf5: Annotated[bool, typer.Option("--keep-hdf5", help="Keep HDF5, which otherwise becomes MPI-IO.")] = False,
    ranks: Ranks = None,
    force: Force = False,
) -> None:
    """Pack a deck, with no word of yours left in it, and the replay program's source for a vendor."""
    from motifdeck.bundling.archive import write_archive
    from motifdeck.bundling.make import make_bundle

    if rounding is not None and not 1e-6 <= rounding <= 0.5:
        raise typer.BadParameter("choose from 0.0001% to 50%", param_hint="--round")
    key = key or output.parent / (output.name.removesuffix(".tgz").removesuffix(".tar.gz") + ".private-key.json")
    if len({path.resolve() for path in (deck, output, key)}) < 3:
        raise typer.BadParameter("the deck, the archive and the key must be three different files")
    with new_file(output, force) as archive, new_file(key, force) as key_file, progress_bar() as progress:
        bundle = make_bundle(deck, ranks, keep_hdf5, rounding, progress)
        write_archive(archive, bundle.files)
        key_file.touch(mode=0o600)
        key_file.write_text(json.dumps(bundle.key, indent=2) + "\n")
    print(bundle.files["DISCLOSURE.txt"].decode())
    if bundle.rounding_cost:
        rows = [difference.cells() for difference in bundle.rounding_cost.differences]
        print("What rounding costs (not in the bundle):\n")
        print(aligned([["", "deck", "bundle", "difference"], *rows], "  ") + "\n")
    if bundle.left_exact:
        print(f"{len(bundle.left_exact)} of the deck's values could not be rounded; the sheet above lists them.")
    if bundle.renaming.hdf5_lines:
        print("HDF5 became MPI-IO, so that the vendor needs no HDF5; --keep-hdf5 keeps it.")
    print(f"Wrote {output}, for the vendor, and {key}, which stays with you.")
