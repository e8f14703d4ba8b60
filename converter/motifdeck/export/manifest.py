"""`export.json`, which says what a simulator's folder holds, so that its results can be read wherever it has run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from motifdeck.export.request import Outcome, Request
from motifdeck.formats.prediction import MANIFEST
from motifdeck.network.topology import Network, parse_shape
from motifdeck.predict.table import Configuration, configuration
from motifdeck_deck import Error

LOG = "output.log"
FORMAT, VERSION = "motifdeck-export", 1


class ListedJob(NamedTuple):
    number: int
    """Its place in the deck."""
    ranks: int
    seats: int
    """With its storage servers."""
    congests: bool


@dataclass
class Manifest:
    configuration: Configuration
    network: Network
    jobs: list[ListedJob]
    notes: list[str]


def write_manifest(request: Request, outcome: Outcome, folder: Path) -> None:
    jobs = [ListedJob(job.index, job.source.ranks, len(job.seats), job.congests)._asdict() for job in request.jobs]
    settings = configuration(request.layout, outcome.simulator)._asdict()
    fields = {"format": FORMAT, "version": VERSION, "configuration": settings, "jobs": jobs, "notes": outcome.notes}
    (folder / MANIFEST).write_text(json.dumps(fields, indent=1) + "\n")
    # With --force, an earlier export's results would otherwise pass for this one's.
    (folder / LOG).touch()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        fields: Any = json.loads(path.read_bytes())
        if fields["format"] == FORMAT and fields["version"] > VERSION:
            raise Error(f"{path} is from a later motifdeck; upgrade to read it")
        settings = Configuration(**fields["configuration"])
        jobs = [
            ListedJob(int(j["number"]), int(j["ranks"]), int(j["seats"]), bool(j["congests"])) for j in fields["jobs"]
        ]
        if all(job.congests for job in jobs) or not settings.bandwidth_bytes_per_s > 0:
            raise ValueError
        return Manifest(settings, parse_shape(settings.shape), jobs, [str(note) for note in fields["notes"]])
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise Error(f"{path} is not as `motifdeck export` wrote it; restore it, or export the deck again") from None
