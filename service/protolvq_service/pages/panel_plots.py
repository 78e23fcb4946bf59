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


def panel_sizes(sizes: Sequence[PanelSize]) -> Plot:
    """AUROC against the number of markers, for each number of cases."""
    axes, legend = new_axes("Markers", "AUROC on the inner folds"), []
    for code, cases in enumerate(
        sorted({each.prototypes for each in sizes}, reverse=True)
    ):
        own = [each for each in sizes if each.prototypes == cases]
        axes.plot(
            [each.features for each in own],
            [each.auroc for each in own],
            ".-",
            color=colour(code),
        )
        legend.append(Key(f"{cases} cases", colour(code)))
    for each in (each for each in sizes if each.is_chosen):
        axes.plot(each.features, each.auroc, "o", color=INK, ms=7)
    ticks, lowest = (
        sorted({each.features for each in sizes}),
        min(each.auroc for each in sizes),
    )
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()
    # A span this wide keeps noise from looking like a trend.
    axes.set_ylim(
        min(lowest, max(each.auroc for each in sizes) - 0.1) - 0.01,
        min(max(each.auroc for each in sizes) + 0.03, 1.005),
    )
    return finish(axes, [*legend, Key("chosen", INK, "●")])


def _roots(values: ArrayLike) -> Floats:
    return np.asarray(np.sqrt(np.clip(values, 0, None)))


def class_spectra(model: Model, spectra: Spectra) -> dict[str, Plot]:
    """Each class's mean spectrum, with the peaks that the model reads."""
    plots, is_panel = {}, len(spectra.used) < len(spectra.peaks)
    for code, (name, mean) in enumerate(
        zip(model.classes[:_MOST_CLASSES], spectra.means, strict=False)
    ):
        axes, tint = (
            new_axes("m/z", "Root of intensity", (5.2, 2.4)),
            colour(code, model.positive),
        )
        axes.plot(spectra.mz, roots := _roots(mean), color=tint, lw=0.7)
        top = _roots(spectra.means).max()
        if is_panel:
            near = np.searchsorted(spectra.mz, spectra.used)[:, None] + np.arange(-1, 2)
            axes.plot(
                spectra.used,
                roots[near.clip(0, len(roots) - 1)].max(axis=1) + 0.05 * top,
                "v",
                color=INK,
                ms=2.5,
            )
        axes.set_ylim(0, 1.12 * top)
        plots[name] = finish(
            axes, [Key(name, tint), *[Key("a peak of the panel", INK, "▼")] * is_panel]
        )
    return plots


def beside_cases(
    traces: Sequence[Plain],
    mz: Sequence[float] | None,
    keys: Sequence[Key],
    marked: Sequence[float],
) -> Plot:
    """An object's curve above those of the nearest cases. Of a series, each has its first channel."""
    axes = new_axes("m/z" if mz else "Point in the series", "", (9, 2.3))
    curves = [
        _roots(each["values"])
        if mz
        else np.atleast_2d(np.array(each["values"], float))[0]
        for each in traces
    ]
    span = 1.05 * max(float(np.ptp(curve)) for curve in curves) or 1
    for place, (trace, curve, key) in enumerate(zip(traces, curves, keys, strict=True)):
        points = mz or np.arange(len(curve)) * trace["step"] + 1
        axes.plot(points, curve - curve.min() - place * span, color=key.colour, lw=0.7)
    for mass in marked:
        axes.axvline(mass, color=PALE, lw=1.5, zorder=0)
    axes.set_yticks([])
    return finish(axes, [*keys, *[Key("the peaks listed", PALE, "┃")] * bool(marked)])
