"""Record an MPI program, turn it into a short sanitised deck, and replay or simulate it anywhere."""

from importlib.metadata import version

from motifdeck_deck import Error

__version__ = version("motifdeck")
__all__ = ["Error", "__version__"]
