"""Decks of language 1 mean what they did. motifdeck 0.1.0 wrote or shipped these, and its `info` gave the totals."""

import json
from pathlib import Path

import pytest

from motifdeck.bundling.make import make_bundle
from support import info

FOLDER = Path(__file__).with_name("version-1")
TOTALS = json.loads((FOLDER / "info.json").read_text())


@pytest.mark.parametrize("name", TOTALS)
def test_a_deck_of_language_1(name):
    facts = info(FOLDER / name, "--full")
    assert {key: facts[key] for key in TOTALS[name]} == TOTALS[name]
    assert make_bundle(FOLDER / name).files["workload.deck"]
