import json
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from motifdeck import Error
from motifdeck.output import Force, new_file

EXAMPLES = """
motifdeck calibrate -o cluster.platform -- mpirun -n 2 --map-by node
motifdeck calibrate --print-deck > calibrate.deck
motifdeck calibrate --results calibrate.json -o cluster.platform
"""


def _measure(launcher: list[str], folder: Path) -> Path:
    from motifdeck.predict.calibration import REPLAY_OPTIONS, deck_text

    replay = shutil.which("motifdeck-replay", path=sysconfig.get_path("scripts")) or "motifdeck-replay"
    deck, results = folder.resolve() / "calibrate.deck", folder.resolve() / "calibrate.json"
    deck.write_text(deck_text())
    status = subprocess.run([*launcher, replay, deck, *REPLAY_OPTIONS, "--quiet", "--json", results]).returncode
    if status != 0 or not results.exists():
        raise Error(f"the measuring run failed (exit status {status}); it needs a launcher for at least 2 ranks")
    return results


def run(
    launcher: Annotated[
        list[str] | None, typer.Argument(metavar="-- LAUNCHER...", help="Starts 2 or more ranks.", show_default=False)
    ] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")] = None,
    print_deck: Annotated[bool, typer.Option("--print-deck", help="Print the deck, to replay it by hand.")] = False,
    results: Annotated[Path | None, typer.Option(metavar="FILE", help="Use the --json file of that replay.")] = None,
    force: Force = False,
) -> None:
    """Measure a machine's network, and write a platform description for `predict` and `export`."""
    from motifdeck.predict.calibration import deck_text, measurements, platform_text
    from motifdeck.units import format_decimal_bytes, format_seconds

    if print_deck:
        print(deck_text(), end="")
        return
    if output is None or bool(launcher) == bool(results):
        raise typer.BadParameter("give -o FILE, and either `-- mpirun -n 2` or --results FILE")
    with new_file(output, force) as staged:
        # The output's folder is likelier than /tmp to be one that rank 0 can see.
        path = results or _measure(launcher or [], staged.parent)
        try:
            measured = measurements(json.loads(path.read_bytes()), path)
        except (ValueError, RecursionError):
            raise Error(f"{path} is not JSON; name the file that motifdeck-replay --json wrote") from None
        staged.write_text(platform_text(measured))
    bandwidth = format_decimal_bytes(1e9 * max(size / ns for size, ns in measured.streamed.items()))
    print(f"Wrote {output}: {format_seconds(measured.one_way[0] / 1e9)} for an empty message, and {bandwidth}/s.")
    if measured.hosts == 1:
        print("All ranks were on one host, so each counts as a node.")
