import pytest

from motifdeck_deck import ParsedDeck


@pytest.fixture
def without_deck_check(monkeypatch):
    """Lets a short deck stand for one whose fault lies beyond what the check reaches in its bounded time."""
    expand = ParsedDeck.expand
    monkeypatch.setattr(ParsedDeck, "expand", lambda *args, **options: expand(*args, **options | {"check": False}))
