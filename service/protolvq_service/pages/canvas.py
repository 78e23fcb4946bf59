"""What all plots share: size, colours, and becoming an image inside the page."""

import base64
import io
import warnings
from typing import Any, cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555")
_MARKERS = "o^sDvP"
INK, MUTED = "#1d2733", "#8a94a0"
MOST_IN_A_LEGEND = 8
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
STYLE: Any = {
    # A label such as $x$ is a name, not a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "protolvq",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "legend.frameon": False,
}


def colour(code: int, positive: int | None) -> str:
    """The positive class is always the warm one."""
    return _COLOURS[(code if positive is None else int(code == positive)) % len(_COLOURS)]


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]


def short(name: str, longest: int = 24) -> str:
    """Also keeps out what XML forbids, and the leading underscore that hides a legend's entry."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return " " + text if text.startswith("_") else text


def new_axes(x_label: str, y_label: str, size: tuple[float, float] = (4.4, 3.4)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").add_subplot()
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def legend_above(axes: Axes) -> None:
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.5,
    )


def as_image(axes: Axes) -> str:
    """A data URL. As an image, not inline markup, the SVG cannot affect the page."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context(STYLE):
        # The browser draws the text with its own fonts, so a glyph that matplotlib lacks does not matter.
        warnings.filterwarnings("ignore", "Glyph")
        cast(Figure, axes.figure).savefig(buffer, format="svg", metadata=_NO_METADATA)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
