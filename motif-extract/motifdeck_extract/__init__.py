"""From events to a deck: loops, ranks that act alike, motifs, and formulas."""

from motifdeck_extract.conversion import Conversion, convert, tidy

__all__ = ["Conversion", "convert", "tidy"]
