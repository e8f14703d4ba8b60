"""Predictions hold no events. They are recognised so that they are not taken for a deck with a typing error."""

import re
from pathlib import Path

from motifdeck.formats import Input
from motifdeck_deck import Error

MANIFEST = "export.json"
KEPT_CSV = "prediction.csv"
_SOME_COLUMNS = {
    "topology",
    "shape",
    "taper",
    "latency_ns",
    "placement",
    "job",
    "ranks",
    "seconds",
    "congestion_impact",
}


def header(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(4096).lstrip().partition("\n")[0]


def recognises(path: Path) -> bool:
    """A CSV from `predict`, even after a spreadsheet has saved it; the folder of `predict --keep`; or an export's."""
    if path.is_dir():
        return (path / MANIFEST).is_file() or (path / KEPT_CSV).is_file()
    if not path.is_file() or (first := header(path)).startswith(("#", "[", "{")):
        return False
    return len(_SOME_COLUMNS.intersection(re.findall(r"\w+", first.lower()))) >= 2


def read(path: Path) -> Input:
    raise Error(f"{path} is a prediction or an export, not a trace, log or deck; `motifdeck report` shows its results")
