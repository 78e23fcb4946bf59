"""What all plots share: size, colours, a legend, and becoming an image in the page.

No name that a user chose is drawn into an image: names stand in the legend, which is
the page's own text.
"""

import base64
import io
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#6b4c9a",
    "#555555",
)
# Steps of 7 keep neighbouring classes from getting shades of one hue.
_FURTHER_COLOURS = tuple(
    to_hex(mpl.colormaps["tab20b"](index * 7 % 20)) for index in range(20)
)
COOL = _COLOURS[0]
WARM = _COLOURS[1]
INK = "#1d2733"
MUTED = "#8a94a0"
PALE = "#d8dde3"
MOST_COLOURS = len(_COLOURS)
# The limits of an axis from 0 to 1, with room for what lies on its ends.
UNIT = (-0.02, 1.02)
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "protolvq",
    # A plot of the usual size shows this as about 11 pixels on a phone.
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
}
# A plot across the page is drawn twice, at these widths in inches and in smaller type.
PAGE_WIDTH = 9.0
_PHONE_WIDTH = 3.7
_ACROSS: Any = {"font.size": 9.5}
Sign = Literal["━", "╍", "┃", "●", "▲", "■", "◆", "▼", "✚", "☆", "□"]
_MARKERS: tuple[tuple[str, Sign], ...] = (
    ("o", "●"),
    ("^", "▲"),
    ("s", "■"),
    ("D", "◆"),
    ("v", "▼"),
    ("P", "✚"),
)


class Key(NamedTuple):
    """An entry of a legend. The page sets it as text, so a long name wraps."""

    name: str
    colour: str
    sign: Sign = "━"


class Plot(NamedTuple):
    """A finished plot.

    `image` is a data URL. Unlike inline markup, such an SVG cannot affect the page.
    A plot for the page's whole width has a `narrow_image` too, which a phone shows.
    """

    image: str
    legend: list[Key]
    narrow_image: str | None = None


def colour(code: int, positive: int | None = None) -> str:
    """Give a class's colour. The positive class is always the warm one."""
    if positive is not None:
        return WARM if code == positive else COOL
    palette = _COLOURS + _FURTHER_COLOURS
    return palette[code % len(palette)]


def marker(code: int) -> tuple[str, Sign]:
    """Give a class's marker, for matplotlib and for the legend."""
    return _MARKERS[code % len(_MARKERS)]


def new_axes(
    x_label: str, y_label: str, size: tuple[float, float] = (4.4, 3.2)
) -> Axes:
    """Start a plot. The usual size stays legible at the width of a phone."""
    axes = Figure(figsize=size, layout="constrained").add_subplot()
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def finish(axes: Axes, legend: Iterable[Key] = ()) -> Plot:
    """Draw the plot."""
    buffer = io.BytesIO()
    cast(Figure, axes.figure).savefig(buffer, format="svg", metadata=_NO_METADATA)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return Plot("data:image/svg+xml;base64," + encoded, list(legend))


def across_the_page(draw: Callable[[float], Axes], legend: Iterable[Key]) -> Plot:
    """Draw a plot for a page and for a phone. `draw` takes the width in inches."""
    with mpl.rc_context(_ACROSS):
        wide = finish(draw(PAGE_WIDTH))
        narrow = finish(draw(_PHONE_WIDTH))
    return Plot(wide.image, list(legend), narrow_image=narrow.image)
