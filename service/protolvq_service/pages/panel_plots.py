"""Plots of a panel's sizes, and of a patient's series."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Floats
from protolvq.model.evidence.findings import PanelSize

from protolvq_service.pages.canvas import INK, Key, Plot, colour, finish, new_axes

# An axis this wide keeps noise from looking like a trend.
_SMALLEST_SPAN = 0.1
# Panels with as many markers stand apart by this factor, so that no stroke is hidden.
_APART = 1.05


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


def beside_cases(traces: Sequence[Plain], keys: Sequence[Key]) -> Plot:
    """Draw the first channel of a patient's series above those of the nearest cases."""
    axes = new_axes("Point in the series", "", size=(9, 2.3))
    curves = [_first_channel(trace["values"]) for trace in traces]
    tallest = max(float(np.ptp(curve)) for curve in curves)
    lane = 1.05 * tallest if tallest else 1
    for place, (trace, curve, key) in enumerate(zip(traces, curves, keys, strict=True)):
        x = np.arange(len(curve)) * trace["step"] + 1
        y = curve - curve.min() - place * lane
        axes.plot(x, y, color=key.colour, lw=0.7)
    axes.set_yticks([])
    return finish(axes, keys)


def _first_channel(series: ArrayLike) -> Floats:
    channels = np.atleast_2d(np.array(series, float))
    return np.asarray(channels[0])
