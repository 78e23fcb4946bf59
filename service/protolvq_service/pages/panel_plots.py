"""Plots of a panel's sizes, and of a patient's series."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from protolvq.answering.reply import Plain
from protolvq.model.evidence.findings import PanelSize

from protolvq_service.pages.canvas import (
    INK,
    Key,
    Plot,
    across_the_page,
    colour,
    finish,
    new_axes,
)

# An axis this wide keeps noise from looking like a trend.
_SMALLEST_SPAN = 0.1
# Panels with as many markers stand apart by this factor, so that no stroke is hidden.
_APART = 1.05
# In inches, and as a share of a curve's lane.
_SERIES_HEIGHT = 1.9
_ROOM_FOR_TWO_TICKS = 0.35


def panel_sizes(sizes: Sequence[PanelSize]) -> Plot:
    """Draw the figure that chose the size against the number of markers.

    That is the Brier skill. A model that did not store it shows its AUROC.
    """
    has_skill = sizes[0].skill is not None
    figure = "Brier skill" if has_skill else "AUROC"
    axes = new_axes("Markers", f"{figure} on the inner folds")
    legend = []
    shapes = sorted({(size.algorithm, size.prototypes) for size in sizes}, reverse=True)
    for code, shape in enumerate(shapes):
        line = [size for size in sizes if (size.algorithm, size.prototypes) == shape]
        legend.append(_draw_sizes(axes, line, code))
    legend.append(Key("chosen", INK, "□"))

    needed = sizes[-1].needed_skill
    if needed is not None:
        axes.axhline(needed, color=INK, lw=0.8, ls="--")
        legend.append(Key("what a stroke must stay above", INK, "╍"))

    of_panels = {size.features for size in sizes if size.algorithm == "panel"}
    axes.set_xscale("log", base=2)
    axes.set_xticks(sorted(of_panels), [str(tick) for tick in sorted(of_panels)])
    axes.minorticks_off()
    bottom, top = axes.get_ylim()
    axes.set_ylim(min(bottom, top - _SMALLEST_SPAN), top + 0.01)
    return finish(axes, legend)


def _draw_sizes(axes: Axes, line: Sequence[PanelSize], code: int) -> Key:
    """Draw the card, or the panels with one number of cases."""
    is_card = line[0].algorithm == "card"
    tint = colour(code)
    places = [size.features * _APART**code for size in line]
    heights = [size.auroc if size.skill is None else size.skill for size in line]
    axes.plot(places, heights, "s" if is_card else ".-", color=tint, ms=5)
    for size, place, height in zip(line, places, heights, strict=True):
        if size.proven_skill is not None:
            axes.plot([place, place], [height, size.proven_skill], color=tint, lw=0.8)
        if size.is_chosen:
            axes.plot(place, height, "s", color=INK, mfc="none", ms=11)
    if is_card:
        return Key("the card", tint, "■")
    return Key(f"{line[0].prototypes} cases", tint)


def beside_cases(traces: Sequence[Plain], keys: Sequence[Key], channel: int) -> Plot:
    """Draw one channel of a patient's series above those of the nearest cases.

    All are on one scale, and the first one's least and greatest values are written.
    """
    curves = [np.atleast_2d(trace["values"])[channel] for trace in traces]
    tallest = max(float(np.ptp(curve)) for curve in curves)
    lane = 1.05 * tallest if tallest else 1
    lowest = float(curves[0].min())
    highest = float(curves[0].max())
    is_flat = highest - lowest < _ROOM_FOR_TWO_TICKS * lane
    ticks = [lowest] if is_flat else [lowest, highest]

    def at_width(width: float) -> Axes:
        axes = new_axes("Point in the series", "", size=(width, _SERIES_HEIGHT))
        for place, (trace, curve) in enumerate(zip(traces, curves, strict=True)):
            x = np.arange(len(curve)) * trace["step"] + 1
            y = curve - curve.min() + lowest - place * lane
            axes.plot(x, y, color=keys[place].colour, lw=0.7)
        axes.set_yticks(ticks, [f"{tick:.4g}" for tick in ticks])
        return axes

    return across_the_page(at_width, keys)
