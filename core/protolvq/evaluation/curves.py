"""The report's curves: ROC, calibration, net benefit, and error against coverage."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes, figure
from protolvq.evaluation.report_types import (
    CalibrationBin,
    CalibrationFigures,
    CoveragePoint,
    Curve,
    NetBenefit,
)
from protolvq.evaluation.roc import Ranking

_CURVE_POINTS = 200


def roc_curve(ranking: Ranking) -> Curve | None:
    if ranking.is_case.all() or not ranking.is_case.any():
        return None
    _, sensitivity, specificity = ranking.curve()
    # Thinned evenly along the curve's length, so that a steep start keeps its shape.
    shown = np.unique(
        np.searchsorted(
            sensitivity + 1 - specificity, np.linspace(0, 2 - 1e-12, _CURVE_POINTS)
        )
    )
    return Curve(
        sensitivity=[0.0, *sensitivity[shown].tolist()],
        specificity=[1.0, *specificity[shown].tolist()],
    )


def calibration_line(
    risks: Floats, events: Bools, weights: Floats | float = 1.0
) -> tuple[float | None, float | None]:
    """Cox's slope, and the intercept at slope 1. Separated or constant scores have no finite slope."""
    if events.all() or not events.any():
        return None, None
    logits = logit(np.clip(risks, 1e-15, 1 - 1e-15))

    def intercept(slope: float) -> float:
        def excess(shift: float) -> float:
            return float((weights * (expit(slope * logits + shift) - events)).sum())

        # At a steep slope the excess is a staircase, on which Brent's method takes many steps.
        bound = 40 * (1 + abs(slope))
        return float(brentq(excess, -bound, bound, maxiter=5000))

    def score(slope: float) -> float:
        return float(
            logits @ (weights * (events - expit(slope * logits + intercept(slope))))
        )

    overlap = (
        logits[events].min() < logits[~events].max()
        and logits[~events].min() < logits[events].max()
    )
    slope = (
        float(brentq(score, -1e3, 1e3, xtol=1e-9, maxiter=5000))
        if overlap and score(-1e3) > 0 > score(1e3)
        else None
    )
    return slope, intercept(1.0)


def calibration(outcomes: Outcomes) -> CalibrationFigures:
    objects, truth, weights, groups = outcomes.weighted_rows
    if outcomes.positive is None:
        risks, events = outcomes.confidence[objects], outcomes.labels[objects] == truth
    else:
        risks, events = (
            outcomes.responsibilities[objects, outcomes.positive],
            truth == outcomes.positive,
        )
    slope, intercept = calibration_line(
        risks, events, 1.0 if weights is None else weights
    )
    count = int(np.clip(len(risks) // 20, 1, 10))
    # Bins of equal expected doubt: with a rare class, equal counts would put nine of ten bins at zero.
    order = np.argsort(risks)
    mass = np.cumsum(np.sqrt(risks * (1 - risks))[order] + 1e-3)
    edges = risks[order][np.searchsorted(mass, mass[-1] * np.arange(1, count) / count)]
    bin_of: Ints = np.searchsorted(edges, risks)
    bins = [
        CalibrationBin(
            n=len(np.unique(objects[rows])),
            predicted=float(risks[rows].mean()),
            observed=figure(intervals.proportion(events, rows, groups, weights)),
        )
        for rows in (bin_of == index for index in np.unique(bin_of))
    ]
    return CalibrationFigures(slope=slope, intercept=intercept, bins=bins)


def net_benefit(outcomes: Outcomes) -> list[NetBenefit]:
    """Vickers and Elkin's decision curve: true positives, less false ones at the threshold's odds."""
    if outcomes.positive is None:
        return []
    objects, truth, weights, _ = outcomes.weighted_rows
    risks, is_case = (
        outcomes.responsibilities[objects, outcomes.positive],
        truth == outcomes.positive,
    )
    points = []
    for threshold in np.arange(1, 100) / 100:
        worth = np.where(is_case, 1, -threshold / (1 - threshold)) * (
            1 if weights is None else weights / weights.mean()
        )
        benefit = float((worth * (risks >= threshold)).mean())
        points.append(
            NetBenefit(
                threshold=float(threshold), model=benefit, treat_all=float(worth.mean())
            )
        )
    return points


def error_coverage(outcomes: Outcomes) -> list[CoveragePoint]:
    wrong = outcomes.labels != outcomes.truth
    points = []
    for below in (0, *np.arange(30, 100, 5) / 100, 0.99):
        if (kept := (outcomes.confidence >= below) & ~outcomes.outlier).any():
            coverage, error = float(kept.mean()), float(wrong[kept].mean())
            points.append(
                CoveragePoint(
                    unclassified_below=float(below), coverage=coverage, error=error
                )
            )
    return points
