"""What all charts share: colours, style, and becoming SVG."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

# Told apart in grey print, and by readers with any colour vision.
COLOURS = ("#1f6fb2", "#e58a1f", "#2a9d8f", "#8d5fb8", "#c2453d", "#6b7785", "#a3a52b", "#d76fa6")
COMPUTE, MPI, IO = "#b9c4d0", COLOURS[0], COLOURS[1]
INK = "#3b4652"
WIDTH_INCHES = 10.0
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "motifdeck",
    # A name with two dollar signs is not a formula.
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#aab4bf",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid.axis": "y",
    "axes.grid": True,
    "grid.color": "#e6eaee",
    "xtick.color": INK,
    "ytick.color": INK,
    "legend.frameon": False,
}

Arguments = ParamSpec("Arguments")


def chart(draw: Callable[Arguments, Figure | None]) -> Callable[Arguments, Markup | None]:
    """Make a function that draws a figure, or finds nothing to draw, into one that gives SVG for the page."""

    @wraps(draw)
    def to_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Markup | None:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            # The browser draws the text, with its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            drawn = draw(*args, **kwargs)
            if drawn is None:
                return None
            text = io.StringIO()
            drawn.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        svg = text.getvalue()
        return Markup(svg[svg.index("<svg") :])

    return to_svg


def figure(height_inches: float) -> Figure:
    return Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def ticks(show: Callable[[float], str]) -> FuncFormatter:
    return FuncFormatter(lambda value, _: show(value))


def whole_ticks(most: int) -> MaxNLocator:
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def short(name: str, letters: int = 28) -> str:
    return name if len(name) <= letters else name[: letters - 1] + "…"
