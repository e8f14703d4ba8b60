"""OTF2 archives: NAME.otf2 and NAME.def, beside a folder NAME with a .evt and a .def file for each thread."""

from pathlib import Path

from motifdeck.formats import Input
from motifdeck.progress import progress_bar
from motifdeck_deck import Error
from motifdeck_native import importers


def _anchors(path: Path) -> list[Path]:
    if path.is_dir():
        inside = sorted(file for file in path.glob("*.otf2") if file.is_file())
        return inside or [anchor for anchor in [Path(f"{path.absolute()}.otf2")] if anchor.is_file()]
    if path.suffix == ".otf2":
        return [path]
    if path.suffix in (".def", ".evt"):
        return [
            anchor for anchor in (path.with_suffix(".otf2"), Path(f"{path.absolute().parent}.otf2")) if anchor.is_file()
        ]
    return []


def recognises(path: Path) -> bool:
    return bool(_anchors(path))


def read(path: Path) -> Input:
    anchor, *others = _anchors(path)
    if others:
        raise Error(f"{path} holds {len(others) + 1} OTF2 traces; name one, such as {anchor}")
    with progress_bar() as progress:
        return Input(path, "otf2", source=importers.read_otf2(bytes(anchor), progress))
