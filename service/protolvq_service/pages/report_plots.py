"""Plots of a report's figures."""

import numpy as np
from matplotlib.axes import Axes
from protolvq.evaluation.report_types import Report

from protolvq_service.pages.canvas import INK, MOST_IN_A_LEGEND, MUTED, colour, legend_above, new_axes, short

_UNIT = (-0.02, 1.02)


def _positive(report: Report) -> int | None:
    return None if report.positive_class is None else report.classes.index(report.positive_class)


def roc(report: Report) -> Axes:
    axes, positive = new_axes("1 - specificity", "Sensitivity"), _positive(report)
    axes.plot([0, 1], [0, 1], ":", color=MUTED)
    for code, name in enumerate(report.classes):
        figures = report.per_class[name]
        if figures.roc is None or positive not in (None, code):
            continue
        axes.plot(
            1 - np.array(figures.roc.specificity),
            figures.roc.sensitivity,
            color=colour(code, positive),
            label=short(name),
        )
        if figures.specificity.value is not None and figures.sensitivity.value is not None:
            style = (INK, 7, "operating point") if positive is not None else (colour(code, None), 4, None)
            axes.plot(
                1 - figures.specificity.value,
                figures.sensitivity.value,
                "o",
                color=style[0],
                ms=style[1],
                label=style[2],
            )
    axes.set(xlim=_UNIT, ylim=_UNIT)
    if len(report.classes) <= MOST_IN_A_LEGEND:
        axes.legend(loc="lower right")
    return axes


def calibration(report: Report) -> Axes:
    subject = "positive" if report.positive_class is not None else "right"
    axes = new_axes(f"Stated probability of being {subject}", f"Share that were {subject}")
    axes.plot([0, 1], [0, 1], ":", color=MUTED)
    bins = report.calibration.bins
    value, low, high = np.array(
        [(each.observed.value, each.observed.low, each.observed.high) for each in bins], float
    ).T
    axes.errorbar(
        [each.predicted for each in bins],
        value,
        (value - low, high - value),
        fmt="o",
        color=colour(0, None),
        lw=1,
        ms=4,
    )
    axes.set(xlim=_UNIT, ylim=_UNIT)
    return axes


def scores(report: Report) -> Axes:
    positive, below = _positive(report), report.unclassified_below
    subject = "its own class" if report.positive_class is None else short(report.positive_class)
    axes = new_axes(f"Probability given to {subject}", "Share of the class")
    for code, name in enumerate(report.classes):
        counts, tint = np.array(report.per_class[name].histogram), colour(code, positive)
        shares, edges = counts / max(counts.sum(), 1), np.linspace(0, 1, len(counts) + 1)
        axes.stairs(
            shares,
            edges,
            color=tint,
            label=short(name, 16) if len(report.classes) <= MOST_IN_A_LEGEND else None,
        )
        axes.stairs(shares, edges, color=tint, fill=True, alpha=0.4 / len(report.classes))
    band = (0.0, below)
    if (cut := report.threshold) is not None:
        axes.axvline(cut, color=INK, lw=1, label="threshold")
        low, high = (share * cut / (share * cut + (1 - share) * (1 - cut)) for share in (1 - below, below))
        band = (min(low, high), high) if below > 0.5 else (cut, cut)
    axes.axvspan(
        *band,
        color=MUTED,
        alpha=0.25,
        lw=0,
        label="unclassified" if cut is not None else "unclassified or wrong",
    )
    axes.set(xlim=(0, 1))
    legend_above(axes)
    return axes


def decision_curve(report: Report) -> Axes:
    axes = new_axes("Risk at which one would act", "Net benefit")
    threshold, model, treat_all = np.array(
        [(each.threshold, each.model, each.treat_all) for each in report.net_benefit]
    ).T
    axes.plot(threshold, model, color=colour(1, None), label="use the model")
    axes.plot(threshold, treat_all, "--", color=MUTED, label="act on all")
    axes.axhline(0, color=INK, lw=0.8, label="act on none")
    top = max(model.max(), treat_all.max(), 0.005)
    axes.set(xlim=(0, 1), ylim=(-0.15 * top, 1.1 * top))
    legend_above(axes)
    return axes


def error_coverage(report: Report) -> Axes:
    axes = new_axes("Share of objects classified", "Share of those that were wrong")
    points = report.error_coverage
    axes.plot(
        [each.coverage for each in points],
        [each.error for each in points],
        ".-",
        color=colour(0, None),
        label="other settings",
    )
    if (accuracy := report.classified_only.accuracy.value) is not None:
        axes.plot(1 - report.unclassified_rate, 1 - accuracy, "o", color=INK, ms=7, label="this model")
    axes.set(xlim=_UNIT, ylim=(0, 1.15 * max([0.01, *(each.error for each in points)])))
    legend_above(axes)
    return axes
