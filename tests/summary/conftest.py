import pytest

from summary.summary_support import RING, saved
from support import replay


@pytest.fixture(scope="package")
def replayed(tmp_path_factory):
    """A deck of two jobs and a congestor, and the results of running them alone and together."""
    folder = tmp_path_factory.mktemp("replayed")
    noise = "[JOB_NAME] noise\n[RANKS] 1\n[CONGESTOR]\n[MOTIF] compute time=1ms\n[MOTIF] alltoall bytes=64\n"
    spread = "[JOB_NAME] spread\n[RANKS] 2\n[MOTIF] alltoall bytes=100\n[MOTIF] gatherv bytes=8+src\n"
    deck = saved(folder, f"[JOB_NAME] ring\n[RANKS] 2\n{RING}\n{spread}{noise}")
    replay(deck, 5, "--io-dir", folder, "--alone", "--repeats", 3, "--json", folder / "results.json")
    return deck, folder / "results.json"
