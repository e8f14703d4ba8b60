import pytest

from darshan_logs import SECRET
from motifdeck.formats import open_input
from motifdeck.formats.darshan import prepare
from motifdeck_deck import ParsedDeck


@pytest.fixture
def converted(tmp_path):
    """What `convert` makes of a LogWriter, with a `source` whether that is a deck or events."""

    def convert(log, *others, **options):
        prepared = prepare([open_input(log.write(tmp_path / "run.darshan")), *others], **options)
        if prepared.deck:
            prepared.text = prepared.deck.text()
            assert SECRET not in prepared.text
            prepared.source = ParsedDeck(prepared.text).expand(prepared.deck.jobs[0].ranks)
        return prepared

    return convert
