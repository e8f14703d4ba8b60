"""Outputs appear whole or not at all, and replace nothing without --force."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from motifdeck_deck import Error

Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]


def refuse_input(path: Path, inputs: Iterable[Path]) -> None:
    """Not even --force replaces an input, or a file in one."""
    if path.exists() and any(path.resolve().is_relative_to(given.resolve()) for given in inputs):
        raise Error(f"{path} is part of the input; choose another name for the output")


@contextmanager
def _staging(path: Path, force: bool) -> Iterator[Path]:
    if os.path.lexists(path) and not force:
        raise Error(f"{path} exists; choose another name, or pass --force to replace it")
    if not path.parent.is_dir():
        raise Error(f"cannot write {path}: there is no folder {path.parent}")
    with tempfile.TemporaryDirectory(prefix=".motifdeck-", dir=path.parent) as folder:
        yield Path(folder)


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` if the block ends well. Enter it before any long work."""
    if path.is_dir():
        raise Error(f"{path} is a folder; name a file to write")
    with _staging(path, force) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


@contextmanager
def new_folder(path: Path, force: bool) -> Iterator[Path]:
    """Yield a folder to fill. With `force`, its entries replace those of the same name in `path`; others stay."""
    path = path.resolve()
    with _staging(path, force or (path.is_dir() and not any(path.iterdir()))) as folder:
        staged = folder / "new"
        staged.mkdir()
        yield staged
        if not path.exists():
            staged.rename(path)
            return
        for entry in staged.iterdir():
            old = path / entry.name
            if old.is_dir() and not old.is_symlink():
                shutil.rmtree(old)
            entry.replace(old)
