"""Record an MPI program, turn it into a short sanitised deck, and replay or simulate it anywhere."""

from importlib import import_module
from typing import TYPE_CHECKING

from motifdeck_deck import Error

if TYPE_CHECKING:
    from motifdeck.runs import open_run
    from motifdeck.summary import summarise
    from motifdeck.tables import Tables, load

    __version__: str

# Imported on first use, so that the command starts quickly.
_MODULE_OF = {"Tables": "tables", "load": "tables", "open_run": "runs", "summarise": "summary"}

__all__ = ["Error", "Tables", "__version__", "load", "open_run", "summarise"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
