"""Any deck that the replay accepts, the other commands accept."""

import tempfile
import zlib
from pathlib import Path

from motifdeck.bundling.make import make_bundle
from motifdeck.comparison import compare
from motifdeck.export.run import export
from motifdeck.formats import Input
from motifdeck.info_text import info_text
from motifdeck.runs import open_run, run_of
from motifdeck_deck import ParsedDeck

# Those that take any deck, and write little.
TARGETS = ("flows", "goal", "simgrid", "tracer")


def through_every_command(deck, ranks=None):
    """Take a deck, as a path or as text, through info, its estimate, bundle, compare and export, in this process."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(deck, str):
            (folder / "given.deck").write_text(deck)
            deck = folder / "given.deck"
        run, estimated = open_run(deck, ranks), open_run(deck, ranks)
        estimated.work = 1
        for counted in (run, estimated):
            assert f"{run.ranks:,} rank" in info_text(counted)

        text = make_bundle(deck, ranks, keep_hdf5=True).files["workload.deck"]
        sent = run_of(Input(folder, "bundle", deck=ParsedDeck(text)), [job.ranks for job in run.jobs])
        # Draws depend on line numbers, which a bundle changes, so only what is never drawn must be equal.
        found = {difference.key: difference for difference in compare(run, sent).differences}
        assert not [
            found[key] for key in ("ranks", "p2p.messages", "collectives.calls") if key in found and found[key].beyond
        ]

        # Each deck goes to one format, and many decks to all.
        target = TARGETS[zlib.crc32(text) % len(TARGETS)]
        assert export(deck, target, folder / "export", ranks=run.ranks, announce=lambda message: None).files
