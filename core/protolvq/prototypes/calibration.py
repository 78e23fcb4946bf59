"""Turns evidence into probabilities, and learns how far ordinary objects lie.

Calibration is a multinomial logistic regression with an offset for each class, and one
slope for each table of logits. With one table this is Platt scaling (Platt, 1999):

    p_c = softmax(sum_k slope_k * table_kc + offset_c)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.model.rule import Calibration
from protolvq.runtime.compiling import compiled_exactly

# In logits per standard deviation of the evidence. The floor keeps gamma positive, and
# so the ranking.
_SMALLEST_SLOPE = 0.01
_STARTING_SLOPE = 0.5
# Precisions of the normal priors. With the last, the offsets are as good as free.
_SLOPE_PENALTY = 0.01
_OFFSET_PENALTY = 1e-3
_NO_PENALTY = 1e-9
_MOST_NEWTON_STEPS = 50
_MOST_HALVINGS = 50


class Fitted(NamedTuple):
    """A calibration, and its mean loss on the objects that it was fitted to."""

    calibration: Calibration
    loss: float


class LogitFit(NamedTuple):
    """A slope for each table, an offset for each class, and the mean loss."""

    slopes: Floats
    offsets: Floats
    loss: float


class _Problem(NamedTuple):
    """A penalised regression, whose parameters are the offsets and then the slopes.

    Attributes
    ----------
    tables : ndarray
        Tables x objects x classes, standardised.
    weights : ndarray
        One for each object.
    observed : ndarray
        For each parameter, its regressor summed over the targets.
    prior, precision : ndarray
        For each parameter, the mean and the inverse variance of its normal prior.
    """

    tables: Floats
    weights: Floats
    observed: Floats
    prior: Floats
    precision: Floats


@compiled_exactly
def _loss(problem: _Problem, point: Floats) -> tuple[float, Floats, Floats]:
    """Give the penalised negative log likelihood, its gradient and its Hessian.

    With x_ic for the regressors of object i and class c, and E for the mean over the
    classes under that object's softmax, apart from the prior:

        loss     = sum_i weight_i ln sum_c exp(point . x_ic) - point . observed
        gradient = sum_i weight_i E[x] - observed
        Hessian  = sum_i weight_i (E[x x'] - E[x] E[x]')
    """
    tables = problem.tables
    weights = problem.weights
    n_tables, n_objects, n_classes = tables.shape
    from_prior = point - problem.prior
    loss = (problem.precision * from_prior**2 / 2 - point * problem.observed).sum()
    gradient = problem.precision * from_prior - problem.observed
    hessian = np.diag(problem.precision)

    # Row i ends as E[x] times the root of the weight. On the way, its first entries
    # hold the logits and then the probabilities, which saves an array for each object.
    expected = np.zeros((n_objects, len(point)))
    for i in range(n_objects):
        row = expected[i]
        largest = -np.inf
        for c in range(n_classes):
            row[c] = point[c]
            for k in range(n_tables):
                row[c] += point[n_classes + k] * tables[k, i, c]
            largest = max(largest, row[c])

        total = 0.0
        for c in range(n_classes):
            row[c] = 1.0 if row[c] == largest else np.exp(row[c] - largest)
            total += row[c]
        loss += weights[i] * (largest + np.log(total))

        for c in range(n_classes):
            row[c] /= total
            hessian[c, c] += weights[i] * row[c]
            for k in range(n_tables):
                term = row[c] * tables[k, i, c]
                row[n_classes + k] += term
                hessian[c, n_classes + k] += weights[i] * term
                hessian[n_classes + k, c] += weights[i] * term
                for other in range(n_tables):
                    product = weights[i] * term * tables[other, i, c]
                    hessian[n_classes + k, n_classes + other] += product

        root_of_weight = np.sqrt(weights[i])
        for p in range(len(point)):
            gradient[p] += weights[i] * row[p]
            row[p] *= root_of_weight
    return loss, gradient, hessian - np.dot(expected.T, expected)


@compiled_exactly
def _newton(problem: _Problem, point: Floats, free: Floats) -> tuple[Floats, float]:
    """Minimise the loss by Newton's method, halving each step until it is no worse.

    Only the parameters at which `free` is 1 move. Gives the last point and its loss.
    """
    loss, gradient, hessian = _loss(problem, point)
    for _ in range(_MOST_NEWTON_STEPS):
        # A fixed parameter gets the identity's row and column, and no gradient.
        for a in range(len(free)):
            for b in range(len(free)):
                if not (free[a] and free[b]):
                    hessian[a, b] = 1.0 if a == b else 0.0
        # numba takes five seconds longer to compile `solve`.
        step = np.dot(np.linalg.inv(hessian), gradient * free)
        expected_gain = np.dot(step, gradient)
        if expected_gain < 1e-12 * len(problem.weights):
            break
        start = point
        loss_at_start = loss
        for halvings in range(_MOST_HALVINGS):
            point = start - step * 0.5**halvings
            loss, gradient, hessian = _loss(problem, point)
            if loss <= loss_at_start:
                break
    return point, loss


class _Standardised(NamedTuple):
    """Tables x objects x classes logits, and the means and spreads taken from them."""

    tables: Floats
    means: Floats
    spreads: Floats


def _standardised(tables: Sequence[Floats]) -> _Standardised:
    """Centre each table over its classes and its objects, and scale it to spread 1."""
    centred = np.array(tables, np.float64, order="C")
    _, n_objects, n_classes = centred.shape
    # Products with a vector are several times faster than sums along so short an axis.
    object_means = centred @ np.full(n_classes, 1 / n_classes)
    centred -= object_means[:, :, None]
    class_means = np.full(n_objects, 1 / n_objects) @ centred
    centred -= class_means[:, None]
    spreads = np.sqrt([np.vdot(table, table) / table.size for table in centred])
    spreads[spreads < 1e-12] = 1
    centred /= spreads[:, None, None]
    return _Standardised(centred, class_means, spreads)


def _smoothed(masses: Floats) -> Floats:
    """Give Platt's targets, a little short of 0 and 1: no finite sample proves a 1.

    A class of n objects gives 1 / (n + 2) of its mass to the others. That is divided by
    the number of other classes, since most of many classes are rightly ruled out, and
    the full allowance would flatten every answer.
    """
    n_objects, n_classes = masses.shape
    class_totals = np.ones(n_objects) @ masses
    given_away = 1 / (class_totals + 2)[:, None] / (n_classes - 1)
    same_class = np.eye(n_classes)
    kept = same_class * (1 - given_away)
    shared_out = (1 - same_class) * given_away / (n_classes - 1)
    return np.asarray(masses @ (kept + shared_out))


def _problem(logits: _Standardised, masses: Floats, slope_sd: float | None) -> _Problem:
    n_objects, n_classes = masses.shape
    n_tables = len(logits.tables)
    prior = np.zeros(n_classes + n_tables)
    precision = np.repeat([_OFFSET_PENALTY, _SLOPE_PENALTY], [n_classes, n_tables])
    if slope_sd is None:
        targets = _smoothed(masses)
    else:
        targets = masses
        # On a standardised table, a slope of 1 is the table's spread.
        prior[n_classes:] = logits.spreads
        precision[n_classes:] = (slope_sd * logits.spreads) ** -2
        precision[:n_classes] = _NO_PENALTY
    class_totals = np.ones(n_objects) @ targets
    table_totals = [np.vdot(table, targets) for table in logits.tables]
    observed = np.append(class_totals, table_totals)
    weights = masses @ np.ones(n_classes)
    return _Problem(logits.tables, weights, observed, prior, precision)


def fit_logits(
    tables: Sequence[Floats],
    masses: Floats,
    *,
    slope: float | None = None,
    slope_sd: float | None = None,
) -> LogitFit:
    """Fit softmax(sum_k slopes[k] * tables[k] + offsets) by penalised likelihood.

    Parameters
    ----------
    tables : sequence of ndarray
        Logits, each objects x classes.
    masses : ndarray
        Objects x classes: the truth, as in `Cohort.masses`.
    slope : float, optional
        Kept as it is, so that only the offsets are fitted.
    slope_sd : float, optional
        For logits that were calibrated before: the standard deviation of a prior that
        holds their slope near 1. Each class's mean probability then equals its share.
    """
    n_classes = masses.shape[1]
    logits = _standardised(tables)
    problem = _problem(logits, masses, slope_sd)

    class_totals = problem.observed[:n_classes]
    start = np.full(n_classes + len(tables), _STARTING_SLOPE)
    start[:n_classes] = np.log(class_totals / class_totals.mean() + 1e-9)
    free = np.ones(len(start))
    if slope is not None:
        start[n_classes:] = slope * logits.spreads
        free[n_classes:] = 0

    is_slope = np.arange(len(start)) >= n_classes
    while True:
        point, loss = _newton(problem, start, free)
        too_low = is_slope & (free > 0) & (point < _SMALLEST_SLOPE)
        if not too_low.any():
            break
        # Hold those slopes at the floor, and fit the rest again.
        start[too_low] = _SMALLEST_SLOPE
        free[too_low] = 0

    # Back from the standardised tables to the given ones.
    slopes = point[n_classes:] / logits.spreads
    offsets = point[:n_classes] - slopes @ logits.means
    return LogitFit(slopes, offsets - offsets.max(), loss / problem.weights.sum())


def fit_calibration(
    log_evidence: Floats, masses: Floats, gamma: float | None = None
) -> Fitted:
    """Calibrate objects x classes evidence against the truth, `masses`.

    A given `gamma` is kept, and only pi is fitted.
    """
    fit = fit_logits([log_evidence], masses, slope=gamma)
    calibration = Calibration(gamma=float(fit.slopes[0]), log_pi=fit.offsets)
    return Fitted(calibration, fit.loss)


def outlier_limit(dissimilarities: Floats) -> float:
    """Give the dissimilarity to the nearest prototype above which an object is remote.

    It lies well past the 99th percentile among these objects x prototypes.
    """
    # This keeps the limit off round values, where rounding would decide about counts.
    nudge = 1.0001
    nearest = dissimilarities.min(axis=1)
    median, high = np.quantile(nearest, [0.5, 0.99], method="higher")
    if high == 0:
        # Nearly every object is a copy of a prototype, so the gaps between prototypes
        # give the only scale.
        return float(dissimilarities.max() * nudge)
    past_the_tail = high + 0.5 * (high - median)
    return float(max(past_the_tail, 1.2 * high) * nudge)
