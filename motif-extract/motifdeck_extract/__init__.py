"""From events to a deck: loops, ranks that act alike, motifs, and formulas."""

from motifdeck_extract.conversion import Conversion, CriticalPath, convert, critical_path, tidy

__all__ = ["Conversion", "CriticalPath", "convert", "critical_path", "tidy"]
