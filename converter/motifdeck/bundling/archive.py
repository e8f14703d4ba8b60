"""The bundle's files, and an archive that depends on nothing but them."""

import gzip
import hashlib
import io
import re
import tarfile
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from motifdeck import __version__
from motifdeck.bundling.sanitise import NEUTRAL_NAMES, Renaming
from motifdeck.formats.bundle import DECK, FOLDER
from motifdeck.info_text import headline, trust_lines
from motifdeck.installed import installed
from motifdeck.notes import RECORDING_NOTES, SENTENCES, explained, note_number
from motifdeck.runs import Run, own_ranks

# On a table of a million rows, level 9 takes four times as long to save 7%.
COMPRESSION = 3


@cache
def _common_files() -> dict[str, bytes]:
    """Those that are the same in every bundle."""
    engine = installed("engine")
    sources = (path for path in engine.rglob("*") if path.suffix in (".cpp", ".hpp", ".h") or path.name == "Makefile")
    licence = distribution("motifdeck").read_text("licenses/LICENSE") or ""
    return {path.relative_to(engine).as_posix(): path.read_bytes() for path in sources} | {"LICENSE": licence.encode()}


@cache
def _template(name: str) -> Template:
    source = (files("motifdeck.bundling") / "templates" / f"{name}.j2").read_text()
    return Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True).from_string(source)


def deck_words(text: str) -> list[str]:
    """Every word but numbers and their units. It is read from the text, as a witness to what sanitising left."""
    return sorted(set(re.findall(r"[A-Za-z_\x80-\U0010ffff](?<![\w.].)\w*", text)))


def left_out(notes: Mapping[str, str]) -> Iterator[str]:
    yield from explained({name: note_number(text) for name, text in notes.items()})
    if others := [f"{name}={text}" for name, text in notes.items() if name not in (*SENTENCES, *RECORDING_NOTES)]:
        yield f"These were left out or assumed when the deck was made: {', '.join(others)}."


def bundle_files(text: str, run: Run, renaming: Renaming, **facts: Any) -> dict[str, bytes]:
    """`run` is the deck `text` as it goes out: nothing here is worked out from the original."""
    words = deck_words(text)
    made = {new for names in renaming.names.values() for new in names.values()}
    facts |= {
        "version": __version__,
        "deck": DECK,
        "sha256": hashlib.sha256(text.encode()).hexdigest(),
        "ranks": run.ranks,
        "adapts": not all(own_ranks(job.model) for job in run.jobs),
        "jobs": [job.model for job in run.jobs],
        "info": run.facts,
        "totals": headline(run.facts),
        "trust": {job["name"]: trust_lines(job["fit"], job["ranks"]) for job in run.facts["jobs"] if job["fit"]},
        "left_out": [sentence for job in run.jobs for sentence in left_out(job.model.notes)],
        "neutral": NEUTRAL_NAMES,
        "hdf5": "hdf5" in words,
        "names": [word for word in words if word in made],
        "keywords": [word for word in words if word not in made],
    }
    contents = _common_files() | {DECK: text.encode()}
    contents |= {name: _template(name).render(facts).encode() for name in ("README.md", "DISCLOSURE.txt")}
    sums = "".join(f"{hashlib.sha256(contents[name]).hexdigest()}  {name}\n" for name in sorted(contents))
    return contents | {"SHA256SUMS": sums.encode()}


def write_archive(path: Path, contents: dict[str, bytes]) -> None:
    """A new TarInfo has no owner and no time, and the gzip header gets no name or time either."""
    with (
        path.open("wb") as file,
        gzip.GzipFile(filename="", mode="wb", compresslevel=COMPRESSION, fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for name in sorted(contents):
            member = tarfile.TarInfo(f"{FOLDER}/{name}")
            member.size = len(contents[name])
            archive.addfile(member, io.BytesIO(contents[name]))
