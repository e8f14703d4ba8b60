"""The bundle's files, and an archive that depends on nothing but them."""

import gzip
import hashlib
import io
import re
import tarfile
from collections.abc import Iterator
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any

from motifdeck import __version__
from motifdeck.bundling.sanitise import Renaming
from motifdeck.bundling.values import TOKEN
from motifdeck.formats.bundle import DECK, FOLDER
from motifdeck.info_text import headline
from motifdeck.installed import installed
from motifdeck.runs import Run, own_ranks


def _engine_sources() -> Iterator[tuple[str, bytes]]:
    engine = installed("engine")
    for path in engine.rglob("*"):
        if path.suffix in (".cpp", ".hpp", ".h") or path.name == "Makefile":
            yield path.relative_to(engine).as_posix(), path.read_bytes()


def _licence() -> bytes:
    return (distribution("motifdeck").read_text("licenses/LICENSE") or "").encode()


def deck_words(text: str) -> list[str]:
    """Every word of a deck, from its text, leaving out numbers and their units."""
    lines = (line for line in text.splitlines() if re.search("[A-Za-z]", line))
    return sorted({token["name"] for line in lines for token in TOKEN.finditer(line) if token["name"]})


def bundle_files(text: str, run: Run, renaming: Renaming, **facts: Any) -> dict[str, bytes]:
    """`run` is the deck `text` as it goes out: nothing here is worked out from the original."""
    from jinja2 import StrictUndefined, Template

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
        "hdf5": "hdf5" in words,
        "names": [word for word in words if word in made],
        "keywords": [word for word in words if word not in made],
    }
    contents = dict(_engine_sources()) | {DECK: text.encode(), "LICENSE": _licence()}
    for name in ("README.md", "DISCLOSURE.txt"):
        source = (files("motifdeck.bundling") / "templates" / f"{name}.j2").read_text()
        template = Template(source, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
        contents[name] = template.render(facts).encode()
    sums = "".join(f"{hashlib.sha256(contents[name]).hexdigest()}  {name}\n" for name in sorted(contents))
    return contents | {"SHA256SUMS": sums.encode()}


def write_archive(path: Path, contents: dict[str, bytes]) -> None:
    """A new TarInfo has no owner and no time, and the gzip header gets no name or time either."""
    with (
        path.open("wb") as file,
        gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for name in sorted(contents):
            member = tarfile.TarInfo(f"{FOLDER}/{name}")
            member.size = len(contents[name])
            archive.addfile(member, io.BytesIO(contents[name]))
