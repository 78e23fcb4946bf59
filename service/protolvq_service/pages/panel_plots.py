"""Plots of a panel's sizes, and of spectra."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Floats
from protolvq.measures.description import Spectra
from protolvq.model.evidence.findings import PanelSize
from protolvq.model.rule import Model

from protolvq_service.pages.canvas import INK, PALE, Key, Plot, colour, finish, new_axes

_MOST_CLASSES = 12
# An axis of AUROC this wide keeps noise from looking like a trend.
_SMALLEST_AUROC_SPAN = 0.1


def panel_sizes(sizes: Sequence[PanelSize]) -> Plot:
    """Draw AUROC against the number of markers, for each number of cases."""
    axes = new_axes("Markers", "AUROC on the inner folds")
    legend = []
    case_counts = sorted({size.prototypes for size in sizes}, reverse=True)
    for code, n_cases in enumerate(case_counts):
        line = [size for size in sizes if size.prototypes == n_cases]
        n_markers = [size.features for size in line]
        aurocs = [size.auroc for size in line]
        axes.plot(n_markers, aurocs, ".-", color=colour(code))
        legend.append(Key(f"{n_cases} cases", colour(code)))
    for size in sizes:
        if size.is_chosen:
            axes.plot(size.features, size.auroc, "o", color=INK, ms=7)

    ticks = sorted({size.features for size in sizes})
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()

    lowest = min(size.auroc for size in sizes)
    highest = max(size.auroc for size in sizes)
    bottom = min(lowest, highest - _SMALLEST_AUROC_SPAN)
    axes.set_ylim(bottom - 0.01, min(highest + 0.03, 1.005))
    return finish(axes, [*legend, Key("chosen", INK, "●")])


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
            legend.append(Key("a peak of the panel", INK, "▼"))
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
    """Draw an object's curve above those of the nearest cases.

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
