"""Results hold no events. They are recognised so that they are not taken for a deck with a typing error."""

from pathlib import Path

from motifdeck.formats import Input
from motifdeck.results import is_prediction, is_results
from motifdeck_deck import Error


def recognises(path: Path) -> bool:
    return is_results(path) or is_prediction(path)


def read(path: Path) -> Input:
    raise Error(f"{path} looks like results, not a trace, log or deck; `motifdeck report` shows results")
