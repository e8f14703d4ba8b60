"""Runs of one code at several scales to one deck that runs at any scale (docs/scaling.md)."""

from motifdeck_extract.fit.fitting import fit
from motifdeck_extract.fit.runs import Recording, Totals
from motifdeck_extract.fit.trust import Fit

__all__ = ["Fit", "Recording", "Totals", "fit"]
