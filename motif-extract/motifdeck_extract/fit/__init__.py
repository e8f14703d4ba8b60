"""Runs of one code at several scales to one deck that runs at any scale (docs/scaling.md)."""

from motifdeck_extract.fit.fitting import Fit, fit
from motifdeck_extract.fit.runs import Recording, Totals

__all__ = ["Fit", "Recording", "Totals", "fit"]
