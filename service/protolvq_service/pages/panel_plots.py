"""Plots of a panel's sizes, and of spectra."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Floats
from protolvq.measures.description import Spectra
from protolvq.model.evidence.findings import PanelSize
from protolvq.model.rule import Model

from protolvq_service.pages.canvas import INK, PALE, Key, Plot, colour, finish, new_axes

_MOST_CLASSES = 12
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


def _roots(intensities: ArrayLike) -> Floats:
    """Give square roots, on which small peaks stay visible beside large ones."""
    return np.asarray(np.sqrt(np.clip(intensities, 0, None)))


def class_spectra(model: Model, spectra: Spectra) -> dict[str, Plot]:
    """Draw each class's mean spectrum, with the peaks that a panel reads."""
    is_panel = len(spectra.used) < len(spectra.peaks)
    top = _roots(spectra.means).max()
    classes = zip(model.classes[:_MOST_CLASSES], spectra.means, strict=False)
    plots = {}
    for code, (name, mean) in enumerate(classes):
        axes = new_axes("m/z", "Root of intensity", size=(5.2, 2.4))
        tint = colour(code, model.positive)
        roots = _roots(mean)
        axes.plot(spectra.mz, roots, color=tint, lw=0.7)
        legend = [Key(name, tint)]
        if is_panel:
            above_peaks = _peak_heights(spectra, roots) + 0.05 * top
            axes.plot(spectra.used, above_peaks, "v", color=INK, ms=2.5)
            legend.append(Key("a peak that the model reads", INK, "▼"))
        axes.set_ylim(0, 1.12 * top)
        plots[name] = finish(axes, legend)
    return plots


def _peak_heights(spectra: Spectra, curve: Floats) -> Floats:
    """Give a curve's height at each used peak: the highest of three points there."""
    places = np.searchsorted(spectra.mz, spectra.used)
    around = (places[:, None] + np.arange(-1, 2)).clip(0, len(curve) - 1)
    return np.asarray(curve[around].max(axis=1))


def beside_cases(
    traces: Sequence[Plain],
    mz: Sequence[float] | None,
    keys: Sequence[Key],
    marked: Sequence[float],
) -> Plot:
    """Draw an object's curve above those of the nearest cases, or of class means.

    With `mz` they are spectra, in which the masses `marked` are shaded. Otherwise they
    are series, and each shows its first channel.
    """
    axes = new_axes("m/z" if mz else "Point in the series", "", size=(9, 2.3))
    as_curve = _roots if mz else _first_channel
    curves = [as_curve(trace["values"]) for trace in traces]
    tallest = max(float(np.ptp(curve)) for curve in curves)
    lane = 1.05 * tallest if tallest else 1
    for place, (trace, curve, key) in enumerate(zip(traces, curves, keys, strict=True)):
        x = mz if mz else np.arange(len(curve)) * trace["step"] + 1
        y = curve - curve.min() - place * lane
        axes.plot(x, y, color=key.colour, lw=0.7)
    for mass in marked:
        axes.axvline(mass, color=PALE, lw=1.5, zorder=0)
    axes.set_yticks([])

    legend = list(keys)
    if marked:
        legend.append(Key("the peaks listed", PALE, "┃"))
    return finish(axes, legend)


def _first_channel(series: ArrayLike) -> Floats:
    channels = np.atleast_2d(np.array(series, float))
    return np.asarray(channels[0])
