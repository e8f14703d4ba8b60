"""Runs of one code at several scales to one deck that runs at any scale (docs/scaling.md)."""

from motifdeck_extract.fit.fitting import Recording, fit
from motifdeck_extract.fit.means import Totals
from motifdeck_extract.fit.report import Fit

__all__ = ["Fit", "Recording", "Totals", "fit"]
