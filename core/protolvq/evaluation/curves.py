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
from protolvq.evaluation.roc import Estimate, Ranking

_MOST_ROC_POINTS = 200
# A ROC curve goes 1 up and 1 across. This is a little less, so that rounding cannot put
# the last point beyond its end.
_ROC_LENGTH = 2 - 1e-12

# Risks stay this far from 0 and 1, so that their logits are finite.
_EDGE = 1e-15
# Clipped logits lie within this.
_LARGEST_LOGIT = 40
# The calibration slope is looked for between minus and plus this, to this precision.
_STEEPEST_SLOPE = 1e3
_SLOPE_TOLERANCE = 1e-9
# At a steep slope the sums are staircases, on which Brent's method takes many steps.
_MOST_ITERATIONS = 5000

_ROWS_PER_BIN = 20
_MOST_BINS = 10
# What a row adds to its bin's size, even if its risk is 0 or 1.
_SMALLEST_ROW_SIZE = 1e-3

_DECISION_THRESHOLDS = np.arange(1, 100) / 100
# The values of `unclassified_below` at which the error is given.
_CONFIDENCE_CUTS = (0, *np.arange(30, 100, 5) / 100, 0.99)


def roc_curve(ranking: Ranking) -> Curve | None:
    """Give the points to draw. None without both cases and controls."""
    if not ranking.has_both_classes:
        return None
    sensitivity, specificity = ranking.curve()
    # Thinned evenly along the curve's length, so that a steep start keeps its shape.
    lengths = sensitivity + 1 - specificity
    even_lengths = np.linspace(0, _ROC_LENGTH, _MOST_ROC_POINTS)
    shown = np.unique(np.searchsorted(lengths, even_lengths))
    return Curve(
        sensitivity=[0.0, *sensitivity[shown].tolist()],
        specificity=[1.0, *specificity[shown].tolist()],
    )


def calibration_line(
    risks: Floats, events: Bools, weights: Floats | float = 1.0
) -> tuple[float | None, float | None]:
    """Give Cox's (1958) calibration slope, and the intercept at slope 1.

    Both come from the logistic regression

        logit P(event) = intercept + slope * logit(risk)

    Separated or constant risks have no finite slope. Without both events and others,
    there is no intercept either.
    """
    if events.all() or not events.any():
        return None, None
    logits = _logits(risks)

    def gradient(slope: float) -> float:
        """Give the log likelihood's derivative in the slope, at the best intercept."""
        expected = _recalibrated(logits, slope, events, weights)
        return float(logits @ (weights * (events - expected)))

    slope = None
    overlap = _ranges_overlap(logits[events], logits[~events])
    if overlap and gradient(-_STEEPEST_SLOPE) > 0 > gradient(_STEEPEST_SLOPE):
        root = brentq(
            gradient,
            -_STEEPEST_SLOPE,
            _STEEPEST_SLOPE,
            xtol=_SLOPE_TOLERANCE,
            maxiter=_MOST_ITERATIONS,
        )
        slope = float(root)
    return slope, _best_intercept(logits, 1.0, events, weights)


def _logits(risks: Floats) -> Floats:
    return np.asarray(logit(np.clip(risks, _EDGE, 1 - _EDGE)))


def _best_intercept(
    logits: Floats, slope: float, events: Bools, weights: Floats | float
) -> float:
    """Find the intercept at which as many events are expected as there are."""

    def excess_events(intercept: float) -> float:
        expected = expit(slope * logits + intercept)
        return float((weights * (expected - events)).sum())

    bound = _LARGEST_LOGIT * (1 + abs(slope))
    return float(brentq(excess_events, -bound, bound, maxiter=_MOST_ITERATIONS))


def _recalibrated(
    logits: Floats, slope: float, events: Bools, weights: Floats | float
) -> Floats:
    """Give the risks on the line with this slope and its best intercept."""
    intercept = _best_intercept(logits, slope, events, weights)
    return np.asarray(expit(slope * logits + intercept))


def calibration_estimates(
    risks: Floats, events: Bools, groups: Ints | None, weights: Floats | None
) -> tuple[Estimate, Estimate]:
    """Give the slope and the intercept of `calibration_line`, with their intervals."""
    row_weights = 1.0 if weights is None else weights
    slope, intercept = calibration_line(risks, events, row_weights)
    logits = _logits(risks)
    ones = np.ones((len(risks), 1))

    def estimate(value: float | None, at_slope: float, regressors: Floats) -> Estimate:
        if value is None:
            return Estimate(None)
        fitted = _recalibrated(logits, at_slope, events, row_weights)
        margin = intervals.logistic_margin(regressors, fitted, events, groups, weights)
        if margin is None:
            return Estimate(value)
        return Estimate(value, value - margin, value + margin)

    of_slope = estimate(slope, slope or 0.0, np.column_stack([ones, logits]))
    of_intercept = estimate(intercept, 1.0, ones)
    return of_slope, of_intercept


def _ranges_overlap(first: Floats, second: Floats) -> bool:
    return bool(first.min() < second.max() and second.min() < first.max())


def calibration(outcomes: Outcomes) -> CalibrationFigures:
    """Set predicted risks against what was observed.

    The risk is the positive class's responsibility or, with more classes, the label's.
    """
    objects, truth, weights, groups = outcomes.weighted_rows
    if outcomes.positive is None:
        risks = outcomes.confidence[objects]
        events = outcomes.labels[objects] == truth
    else:
        risks = outcomes.responsibilities[objects, outcomes.positive]
        events = truth == outcomes.positive
    slope, intercept = calibration_estimates(risks, events, groups, weights)

    bin_of = _calibration_bins(risks)
    bins = []
    for index in np.unique(bin_of):
        rows = bin_of == index
        of_rows = None if weights is None else weights[rows]
        observed = intervals.proportion(events, rows, groups, weights)
        calibration_bin = CalibrationBin(
            n=len(np.unique(objects[rows])),
            predicted=float(np.average(risks[rows], weights=of_rows)),
            observed=figure(observed),
        )
        bins.append(calibration_bin)
    return CalibrationFigures(
        slope=slope.value,
        intercept=intercept.value,
        slope_interval=figure(slope),
        intercept_interval=figure(intercept),
        bins=bins,
    )


def _calibration_bins(risks: Floats) -> Ints:
    """Give each risk's bin, such that all bins have the same sum of sqrt(p (1 - p)).

    With a rare class, bins of equal counts would put nine of ten at zero.
    """
    n_bins = int(np.clip(len(risks) // _ROWS_PER_BIN, 1, _MOST_BINS))
    order = np.argsort(risks)
    deviations = np.sqrt(risks * (1 - risks))
    running_size = np.cumsum(deviations[order] + _SMALLEST_ROW_SIZE)
    size_at_edges = running_size[-1] * np.arange(1, n_bins) / n_bins
    edges = risks[order][np.searchsorted(running_size, size_at_edges)]
    return np.searchsorted(edges, risks)


def net_benefit(outcomes: Outcomes) -> list[NetBenefit]:
    """Give Vickers and Elkin's (2006) decision curve, where there are two classes.

    At threshold t, the net benefit is (true positives - false ones * t / (1 - t)) / n.
    """
    if outcomes.positive is None:
        return []
    objects, truth, weights, _ = outcomes.weighted_rows
    risks = outcomes.responsibilities[objects, outcomes.positive]
    is_case = truth == outcomes.positive
    relative_weights = 1 if weights is None else weights / weights.mean()

    points = []
    for threshold in _DECISION_THRESHOLDS:
        odds = threshold / (1 - threshold)
        gain_if_treated = np.where(is_case, 1, -odds) * relative_weights
        gains = np.where(risks >= threshold, gain_if_treated, 0)
        point = NetBenefit(
            threshold=float(threshold),
            model=float(gains.mean()),
            treat_all=float(gain_if_treated.mean()),
        )
        points.append(point)
    return points


def error_coverage(outcomes: Outcomes) -> list[CoveragePoint]:
    """Give the error among the classified objects, as more are left unclassified."""
    is_wrong = outcomes.labels != outcomes.truth
    points = []
    for unclassified_below in _CONFIDENCE_CUTS:
        classified = outcomes.classified(unclassified_below)
        counts = outcomes.counts[classified]
        if not counts.any():
            continue
        point = CoveragePoint(
            unclassified_below=float(unclassified_below),
            coverage=float(classified.mean()),
            error=float(np.average(is_wrong[classified], weights=counts)),
        )
        points.append(point)
    return points
