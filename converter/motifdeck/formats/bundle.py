"""A bundle is read as the deck inside it, so that its owner can check exactly what was sent."""

import hashlib
from pathlib import Path

from motifdeck.formats import Input
from motifdeck_deck import Error, ParsedDeck

FOLDER = "motifdeck-bundle"
DECK = "workload.deck"
MAX_DECK_BYTES = 2**31


def recognises(path: Path) -> bool:
    if not path.is_file() or not path.name.lower().endswith((".tar.gz", ".tgz")):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read(path: Path) -> Input:
    import tarfile
    import zlib

    try:
        with tarfile.open(path, "r:gz") as archive:
            member = archive.getmember(f"{FOLDER}/{DECK}")
            file = archive.extractfile(member) if member.isfile() and member.size <= MAX_DECK_BYTES else None
            if file is None:
                raise KeyError(DECK)
            text = file.read()
    except KeyError:
        raise Error(f"{path} is not a bundle, as it holds no {FOLDER}/{DECK}; unpack any other archive first") from None
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise Error(f"{path} is damaged ({error}); make the bundle again") from None
    details = {"deck_sha256": hashlib.sha256(text).hexdigest()}
    return Input(path, "bundle", deck=ParsedDeck(text, f"{path}/{DECK}"), details=details)
