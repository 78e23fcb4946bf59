"""Plots of a report's figures."""

import numpy as np
from matplotlib.axes import Axes
from protolvq.evaluation.report_types import Report

from protolvq_service.pages.canvas import (
    COOL,
    INK,
    MUTED,
    PALE,
    UNIT,
    WARM,
    Key,
    Plot,
    colour,
    finish,
    new_axes,
)

# With more classes, only the hardest few get a colour of their own.
_MOST_CURVES = 5
_HARDEST_NAMED = 3
_FALSE_ALARMS = "False alarms (1 - specificity)"


def report_plots(report: Report) -> dict[str, Plot]:
    """Draw every plot that this report has the figures for."""
    plots = {
        "calibration": calibration(report),
        "scores": scores(report),
        "error_coverage": error_coverage(report),
    }
    if report.auroc.value is not None:
        plots["roc"] = roc(report)
    if report.net_benefit:
        plots["decision_curve"] = decision_curve(report)
    if report.by_measurements:
        plots["by_measurements"] = by_measurements(report)
    return plots


def _add_diagonal(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], ":", color=MUTED)


def _curve_colours(report: Report) -> dict[str, str]:
    """Choose the classes whose curves get a colour. Of many, those are the hardest."""
    if report.positive_class is not None:
        return {report.positive_class: WARM}
    if len(report.classes) <= _MOST_CURVES:
        return {name: colour(code) for code, name in enumerate(report.classes)}
    aurocs = {
        name: figures.auroc.value
        for name, figures in report.per_class.items()
        if figures.auroc.value is not None
    }
    hardest = sorted(aurocs, key=aurocs.__getitem__)[:_HARDEST_NAMED]
    return {name: colour(rank) for rank, name in enumerate(hardest)}


def roc(report: Report) -> Plot:
    """Draw sensitivity against specificity at every cut."""
    axes = new_axes(_FALSE_ALARMS, "Sensitivity")
    _add_diagonal(axes)
    colours = _curve_colours(report)
    for name, figures in report.per_class.items():
        if figures.roc is None or report.positive_class not in (None, name):
            continue
        false_alarms = 1 - np.array(figures.roc.specificity)
        hits = figures.roc.sensitivity
        if name in colours:
            axes.plot(false_alarms, hits, color=colours[name], lw=1.6, zorder=3)
        else:
            axes.plot(false_alarms, hits, color=PALE, lw=0.9, zorder=2)

    legend = [Key(name, tint) for name, tint in colours.items()]
    sensitivity = report.sensitivity.value
    specificity = report.specificity.value
    if report.positive_class is None:
        if len(colours) < len(report.classes):
            legend.append(Key("other classes", PALE))
    elif specificity is not None and sensitivity is not None:
        axes.plot(1 - specificity, sensitivity, "o", color=INK, ms=7, zorder=4)
        legend.append(Key("the figures above", INK, "●"))
    axes.set(xlim=UNIT, ylim=UNIT)
    return finish(axes, [*legend, Key("chance", MUTED, "╍")])


def calibration(report: Report) -> Plot:
    """Draw what happened against what was stated."""
    subject = "positive" if report.positive_class is not None else "right"
    axes = new_axes(
        f"Stated probability of being {subject}", f"Share that were {subject}"
    )
    _add_diagonal(axes)
    bins = report.calibration.bins
    stated = [group.predicted for group in bins]
    observed = [group.observed for group in bins]
    figures = [(figure.value, figure.low, figure.high) for figure in observed]
    value, low, high = np.array(figures, float).T
    axes.vlines(stated, low, high, color=COOL, lw=1)
    axes.plot(stated, value, "o", color=COOL, ms=4)
    axes.set(xlim=UNIT, ylim=UNIT)
    legend = [Key("observed, with its range", COOL, "●"), Key("ideal", MUTED, "╍")]
    return finish(axes, legend)


def scores(report: Report) -> Plot:
    """Draw a histogram of the probabilities in each class, or in all if many."""
    if report.positive_class is None:
        positive = None
        subject = "the true class"
    else:
        positive = report.classes.index(report.positive_class)
        subject = "the positive class"
    histograms = {
        name: np.array(report.per_class[name].histogram) for name in report.classes
    }
    if len(histograms) > _MOST_CURVES:
        histograms = {"all classes together": np.sum(list(histograms.values()), axis=0)}

    axes = new_axes(f"Probability given to {subject}", "Share of objects")
    legend = []
    for code, (name, counts) in enumerate(histograms.items()):
        shares = counts / max(counts.sum(), 1)
        edges = np.linspace(0, 1, len(counts) + 1)
        tint = colour(code, positive)
        axes.stairs(shares, edges, color=tint)
        axes.stairs(shares, edges, color=tint, fill=True, alpha=0.4 / len(histograms))
        legend.append(Key(name, tint))

    if report.threshold is None:
        band = (0.0, report.unclassified_below)
        legend.append(Key("unclassified or wrong", PALE, "■"))
    else:
        axes.axvline(report.threshold, color=INK, lw=1, clip_on=False)
        band = _unclassified_band(report.threshold, report.unclassified_below)
        legend += [Key("threshold", INK, "┃"), Key("unclassified", PALE, "■")]
    axes.axvspan(*band, color=PALE, lw=0, zorder=0)
    axes.set(xlim=(0, 1))
    return finish(axes, legend)


def _unclassified_band(threshold: float, least: float) -> tuple[float, float]:
    """Give the probabilities around a threshold whose confidence is below `least`.

    A confidence c in the positive class stands for the probability whose odds are
    odds(c) * odds(threshold).
    """
    if least <= 0.5:
        return threshold, threshold

    def probability(confidence: float) -> float:
        positive = confidence * threshold
        negative = (1 - confidence) * (1 - threshold)
        return positive / (positive + negative)

    low = probability(1 - least)
    high = probability(least)
    return min(low, high), high


def decision_curve(report: Report) -> Plot:
    """Draw the net benefit at each risk at which one would act."""
    axes = new_axes("Risk at which one would act", "Net benefit")
    points = report.net_benefit
    risks = np.array([point.threshold for point in points])
    by_model = np.array([point.model for point in points])
    treating_all = np.array([point.treat_all for point in points])
    axes.plot(risks, by_model, color=WARM)
    axes.plot(risks, treating_all, "--", color=MUTED)
    axes.axhline(0, color=INK, lw=0.8)
    top = max(by_model.max(), treating_all.max(), 0.005)
    axes.set(xlim=(0, 1), ylim=(-0.15 * top, 1.1 * top))
    legend = [
        Key("use the model", WARM),
        Key("act on all", MUTED, "╍"),
        Key("act on none", INK),
    ]
    return finish(axes, legend)


def error_coverage(report: Report) -> Plot:
    """Draw the error that remains as more objects are left unclassified."""
    axes = new_axes("Share of objects classified", "Share of those that were wrong")
    coverages = [point.coverage for point in report.error_coverage]
    errors = [point.error for point in report.error_coverage]
    axes.plot(coverages, errors, ".-", color=COOL)
    accuracy = report.classified_only.accuracy.value
    if accuracy is not None:
        coverage = 1 - report.unclassified_rate
        axes.plot(coverage, 1 - accuracy, "o", color=INK, ms=7, clip_on=False)
    top = max([0.01, *errors])
    axes.set(xlim=UNIT, ylim=(0, 1.15 * top))
    return finish(axes, [Key("other settings", COOL), Key("this model", INK, "●")])


def by_measurements(report: Report) -> Plot:
    """Draw accuracy against the number of prototypes measured."""
    axes = new_axes("Prototypes measured", "Share of objects")
    steps = report.by_measurements or ()
    measured = [step.measured for step in steps]
    axes.plot(measured, [step.accuracy for step in steps], ".-", color=WARM)
    axes.plot(measured, [step.settled for step in steps], "--", color=COOL)
    axes.locator_params(axis="x", integer=True)
    axes.set(ylim=UNIT)
    return finish(axes, [Key("labelled rightly", WARM), Key("settled", COOL, "╍")])


def compared_roc(reports: list[Report]) -> Plot | None:
    """Draw each version's ROC curve, with a dot at its threshold.

    None unless all have one.
    """
    axes = new_axes(_FALSE_ALARMS, "Sensitivity", size=(4.4, 3.7))
    _add_diagonal(axes)
    legend = []
    for code, report in enumerate(reports):
        if report.positive_class is None:
            return None
        curve = report.per_class[report.positive_class].roc
        if curve is None:
            return None
        tint = colour(code)
        axes.plot(1 - np.array(curve.specificity), curve.sensitivity, color=tint)
        specificity = report.specificity.value or 0
        sensitivity = report.sensitivity.value or 0
        axes.plot(1 - specificity, sensitivity, "o", color=tint)
        legend.append(Key(str(report.model), tint))
    axes.set(xlim=UNIT, ylim=UNIT)
    return finish(axes, legend)
