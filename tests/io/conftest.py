import json

import pytest

from support import OPENMPI, run


@pytest.fixture
def launch(tmp_path):
    """Replays a deck's text. Nothing but one file of the user's may be left in --io-dir."""
    io_dir = tmp_path / "io"
    io_dir.mkdir()
    (io_dir / "out.dat").write_text("mine")

    def replay(text, ranks, *options, mpi=OPENMPI, before=(), status=0):
        deck, results = tmp_path / "io.deck", tmp_path / "results.json"
        deck.write_text(text.replace("IO_DIR", str(io_dir)))
        results.unlink(missing_ok=True)
        command = (mpi.replay, deck, "--io-dir", io_dir, "--json", results, *options)
        done = run(*mpi.launcher(ranks), *before, *command, status=status, timeout=90)
        assert (io_dir / "out.dat").read_text() == "mine"
        assert len(list(io_dir.iterdir())) == 1 + ("--keep-files" in options)
        return done.stderr if status != 0 else json.loads(results.read_text())

    return replay
