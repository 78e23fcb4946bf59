"""Plots of a report's figures."""

import numpy as np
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

_MOST_CURVES = 5
_HARDEST_NAMED = 3


def _positive(report: Report) -> int | None:
    return (
        None
        if report.positive_class is None
        else report.classes.index(report.positive_class)
    )


def _named_curves(report: Report) -> dict[str, str]:
    """The classes whose curves get a colour. Of many, those are the hardest."""
    if report.positive_class is not None:
        return {report.positive_class: WARM}
    if len(report.classes) <= _MOST_CURVES:
        return {name: colour(code) for code, name in enumerate(report.classes)}
    areas = {
        name: each.auroc.value
        for name, each in report.per_class.items()
        if each.auroc.value is not None
    }
    return {
        name: colour(rank)
        for rank, name in enumerate(
            sorted(areas, key=areas.__getitem__)[:_HARDEST_NAMED]
        )
    }


def roc(report: Report) -> Plot:
    """Sensitivity against specificity at every cut."""
    axes, named = (
        new_axes("False alarms (1 - specificity)", "Sensitivity"),
        _named_curves(report),
    )
    axes.plot([0, 1], [0, 1], ":", color=MUTED)
    legend = [Key(name, tint) for name, tint in named.items()]
    for name, figures in report.per_class.items():
        if figures.roc is None or report.positive_class not in (None, name):
            continue
        style = (named[name], 1.6, 3) if name in named else (PALE, 0.9, 2)
        alarms = 1 - np.array(figures.roc.specificity)
        axes.plot(
            alarms,
            figures.roc.sensitivity,
            color=style[0],
            lw=style[1],
            zorder=style[2],
        )
    if report.positive_class is None:
        legend += (
            [Key("other classes", PALE)] if len(named) < len(report.classes) else []
        )
    elif report.specificity.value is not None and report.sensitivity.value is not None:
        axes.plot(
            1 - report.specificity.value,
            report.sensitivity.value,
            "o",
            color=INK,
            ms=7,
            zorder=4,
        )
        legend.append(Key("the figures above", INK, "●"))
    axes.set(xlim=UNIT, ylim=UNIT)
    return finish(axes, [*legend, Key("chance", MUTED, "╍")])


def calibration(report: Report) -> Plot:
    """What happened against what was stated."""
    subject = "positive" if report.positive_class is not None else "right"
    axes = new_axes(
        f"Stated probability of being {subject}", f"Share that were {subject}"
    )
    axes.plot([0, 1], [0, 1], ":", color=MUTED)
    bins = report.calibration.bins
    stated = [each.predicted for each in bins]
    value, low, high = np.array(
        [(each.observed.value, each.observed.low, each.observed.high) for each in bins],
        float,
    ).T
    axes.vlines(stated, low, high, color=COOL, lw=1)
    axes.plot(stated, value, "o", color=COOL, ms=4)
    axes.set(xlim=UNIT, ylim=UNIT)
    return finish(
        axes, [Key("observed, with its range", COOL, "●"), Key("ideal", MUTED, "╍")]
    )


def scores(report: Report) -> Plot:
    """How the probabilities are spread in each class, or in all together where there are many."""
    positive, below = _positive(report), report.unclassified_below
    subject = "the true class" if positive is None else "the positive class"
    histograms = {
        name: np.array(report.per_class[name].histogram) for name in report.classes
    }
    if len(histograms) > _MOST_CURVES:
        histograms = {"all classes together": np.sum(list(histograms.values()), axis=0)}
    axes, legend = new_axes(f"Probability given to {subject}", "Share of objects"), []
    for code, (name, counts) in enumerate(histograms.items()):
        shares, edges, tint = (
            counts / max(counts.sum(), 1),
            np.linspace(0, 1, len(counts) + 1),
            colour(code, positive),
        )
        axes.stairs(shares, edges, color=tint)
        axes.stairs(shares, edges, color=tint, fill=True, alpha=0.4 / len(histograms))
        legend.append(Key(name, tint))
    band = (0.0, below)
    if (cut := report.threshold) is not None:
        axes.axvline(cut, color=INK, lw=1, clip_on=False)
        legend.append(Key("threshold", INK, "┃"))
        low, high = (
            share * cut / (share * cut + (1 - share) * (1 - cut))
            for share in (1 - below, below)
        )
        band = (min(low, high), high) if below > 0.5 else (cut, cut)
    axes.axvspan(*band, color=PALE, lw=0, zorder=0)
    axes.set(xlim=(0, 1))
    return finish(
        axes,
        [
            *legend,
            Key(
                "unclassified" if cut is not None else "unclassified or wrong",
                PALE,
                "■",
            ),
        ],
    )


def decision_curve(report: Report) -> Plot:
    """Net benefit at each risk at which one would act."""
    axes = new_axes("Risk at which one would act", "Net benefit")
    threshold, model, treat_all = np.array(
        [(each.threshold, each.model, each.treat_all) for each in report.net_benefit]
    ).T
    axes.plot(threshold, model, color=WARM)
    axes.plot(threshold, treat_all, "--", color=MUTED)
    axes.axhline(0, color=INK, lw=0.8)
    top = max(model.max(), treat_all.max(), 0.005)
    axes.set(xlim=(0, 1), ylim=(-0.15 * top, 1.1 * top))
    return finish(
        axes,
        [
            Key("use the model", WARM),
            Key("act on all", MUTED, "╍"),
            Key("act on none", INK),
        ],
    )


def error_coverage(report: Report) -> Plot:
    """The error that remains as more objects are left unclassified."""
    axes = new_axes("Share of objects classified", "Share of those that were wrong")
    points = report.error_coverage
    axes.plot(
        [each.coverage for each in points],
        [each.error for each in points],
        ".-",
        color=COOL,
    )
    if (accuracy := report.classified_only.accuracy.value) is not None:
        axes.plot(
            1 - report.unclassified_rate,
            1 - accuracy,
            "o",
            color=INK,
            ms=7,
            clip_on=False,
        )
    axes.set(xlim=UNIT, ylim=(0, 1.15 * max([0.01, *(each.error for each in points)])))
    return finish(axes, [Key("other settings", COOL), Key("this model", INK, "●")])


def by_measurements(report: Report) -> Plot:
    """Accuracy against the number of prototypes measured."""
    axes = new_axes("Prototypes measured", "Share of objects")
    measured, accuracy, settled = np.array(
        [
            (each.measured, each.accuracy, each.settled)
            for each in report.by_measurements or ()
        ]
    ).T
    axes.plot(measured, accuracy, ".-", color=WARM)
    axes.plot(measured, settled, "--", color=COOL)
    axes.locator_params(axis="x", integer=True)
    axes.set(ylim=UNIT)
    return finish(axes, [Key("labelled rightly", WARM), Key("settled", COOL, "╍")])


def compared_roc(reports: list[Report]) -> Plot | None:
    """Each version's ROC curve, with a dot at its threshold. None unless all have one."""
    axes, legend = (
        new_axes("False alarms (1 - specificity)", "Sensitivity", (5.2, 4.0)),
        [],
    )
    axes.plot([0, 1], [0, 1], ":", color=MUTED)
    for code, report in enumerate(reports):
        if (
            report.positive_class is None
            or (curve := report.per_class[report.positive_class].roc) is None
        ):
            return None
        axes.plot(
            1 - np.array(curve.specificity), curve.sensitivity, color=colour(code)
        )
        axes.plot(
            1 - (report.specificity.value or 0),
            report.sensitivity.value or 0,
            "o",
            color=colour(code),
        )
        legend.append(Key(str(report.model), colour(code)))
    axes.set(xlim=UNIT, ylim=UNIT)
    return finish(axes, legend)


def report_plots(report: Report) -> dict[str, Plot]:
    """Draw every plot that this report has the figures for."""
    drawn = [calibration, scores, error_coverage]
    drawn += [roc] if report.auroc.value is not None else []
    drawn += [decision_curve] if report.net_benefit else []
    drawn += [by_measurements] if report.by_measurements else []
    return {plot.__name__: plot(report) for plot in drawn}
