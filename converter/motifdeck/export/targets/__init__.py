"""The registry. Each file here is one format, named as in `--to`, with `write(request, folder) -> Outcome`."""

from __future__ import annotations

import importlib
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motifdeck.export.request import Outcome, Request

NAMES = [found.name for found in pkgutil.iter_modules(__path__)]


def write(target: str, request: Request, folder: Path) -> Outcome:
    outcome: Outcome = importlib.import_module(f"{__name__}.{target}").write(request, folder)
    return outcome
