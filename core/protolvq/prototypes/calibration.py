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
# Where nearly all probabilities are 0 or 1, Newton's steps overshoot.
_STEEPEST_START = 2.0
# Precisions of the normal priors. With the last, the offsets are as good as free.
_SLOPE_PENALTY = 0.01
_OFFSET_PENALTY = 1e-3
_NO_PENALTY = 1e-9
_MOST_NEWTON_STEPS = 50
_MOST_HALVINGS = 50
_NEGLIGIBLE_GAP = -40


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
    own_means : ndarray
        Tables x classes: each class's mean logit among its own objects.
    prior, precision : ndarray
        For each parameter, the mean and the inverse variance of its normal prior.
    """

    tables: Floats
    weights: Floats
    observed: Floats
    own_means: Floats
    prior: Floats
    precision: Floats


@compiled_exactly
def _exp(gap: float) -> float:
    """Give exp of a logit less the largest. Most of those need no arithmetic."""
    if gap == 0:
        return 1.0
    return 0.0 if gap < _NEGLIGIBLE_GAP else float(np.exp(gap))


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
            row[c] = _exp(row[c] - largest)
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


@compiled_exactly
def _standardised(tables: Floats) -> _Standardised:
    """Centre each table over its classes and its objects, and scale it to spread 1.

    It works in place.
    """
    n_tables, n_objects, n_classes = tables.shape
    means = np.zeros((n_tables, n_classes))
    spreads = np.zeros(n_tables)
    for k, table in enumerate(tables):
        for i in range(n_objects):
            of_object = 0.0
            for c in range(n_classes):
                of_object += table[i, c] / n_classes
            for c in range(n_classes):
                table[i, c] -= of_object
                means[k, c] += table[i, c] / n_objects
        for i in range(n_objects):
            for c in range(n_classes):
                table[i, c] -= means[k, c]
        cells = tables[k].reshape(-1)
        spread = np.sqrt(np.dot(cells, cells) / len(cells))
        spreads[k] = spread if spread >= 1e-12 else 1
        cells /= spreads[k]
    return _Standardised(tables, means, spreads)


@compiled_exactly
def _smoothed(masses: Floats) -> Floats:
    """Give Platt's targets, a little short of 0 and 1: no finite sample proves a 1.

    A class of n objects gives 1 / (n + 2) of its mass to the others. That is divided by
    the number of other classes, since most of many classes are rightly ruled out, and
    the full allowance would flatten every answer.
    """
    n_objects, n_classes = masses.shape
    n_others = n_classes - 1
    shares_given = 1 / (np.dot(np.ones(n_objects), masses) + 2) / n_others
    all_given = np.dot(masses, shares_given)
    targets = np.empty_like(masses)
    for i in range(n_objects):
        for c in range(n_classes):
            given = masses[i, c] * shares_given[c]
            received = (all_given[i] - given) / n_others
            targets[i, c] = masses[i, c] - given + received
    return targets


@compiled_exactly
def _problem(logits: _Standardised, masses: Floats, slope_sd: float) -> _Problem:
    """Set up the regression. A `slope_sd` of 0 stands for none."""
    n_objects, n_classes = masses.shape
    n_tables = len(logits.tables)
    prior = np.zeros(n_classes + n_tables)
    precision = np.empty(len(prior))
    if slope_sd:
        targets = masses
        # On a standardised table, a slope of 1 is the table's spread.
        prior[n_classes:] = logits.spreads
        precision[:n_classes] = _NO_PENALTY
        precision[n_classes:] = (slope_sd * logits.spreads) ** -2
    else:
        targets = _smoothed(masses)
        precision[:n_classes] = _OFFSET_PENALTY
        precision[n_classes:] = _SLOPE_PENALTY

    class_totals = np.dot(np.ones(n_objects), targets)
    own_totals = np.zeros((n_tables, n_classes))
    for k, table in enumerate(logits.tables):
        own_totals[k] = np.dot(np.ones(n_objects), table * targets)
    observed = np.concatenate((class_totals, np.dot(own_totals, np.ones(n_classes))))
    own_means = own_totals / (class_totals + 1e-9)
    weights = np.dot(masses, np.ones(n_classes))
    return _Problem(logits.tables, weights, observed, own_means, prior, precision)


@compiled_exactly
def _start(problem: _Problem, given_slopes: Floats) -> Floats:
    """Guess the parameters as linear discriminant analysis would, to save steps.

    Of `given_slopes`, only those that are NaN are guessed.
    """
    n_tables, _, n_classes = problem.tables.shape
    means = problem.observed / problem.weights.sum()
    slopes = given_slopes.copy()
    for k, own_mean in enumerate(means[n_classes:]):
        if np.isnan(slopes[k]):
            # A table's variance is 1, and its mean in the own class explains some.
            unexplained = max(1 - own_mean**2 / (n_classes - 1), 1e-9)
            slopes[k] = min(own_mean / unexplained, _STEEPEST_START) / n_tables
    halfway = np.dot(slopes, problem.own_means) / 2 * n_classes / (n_classes - 1)
    offsets = np.log(means[:n_classes] + 1e-9) - halfway
    return np.concatenate((offsets - offsets.mean(), slopes))


@compiled_exactly
def _fit(
    tables: Floats, masses: Floats, slope: float, slope_sd: float, guess: Floats
) -> tuple[Floats, Floats, float]:
    """Do the work of `fit_logits`. NaN stands for a free slope, or for no guess."""
    n_classes = masses.shape[1]
    logits = _standardised(tables)
    problem = _problem(logits, masses, slope_sd)
    start = _start(problem, slope * logits.spreads)
    if not np.isnan(guess[0]):
        offsets = guess + np.dot(start[n_classes:] / logits.spreads, logits.means)
        start[:n_classes] = offsets - offsets.mean()
    free = np.ones(len(start))
    free[n_classes:] = np.isnan(slope)

    is_done = False
    while not is_done:
        point, loss = _newton(problem, start, free)
        is_done = True
        for k in range(n_classes, len(point)):
            if free[k] and point[k] < _SMALLEST_SLOPE:
                # Hold this slope at the floor, and fit the rest again.
                start[k] = _SMALLEST_SLOPE
                free[k] = 0
                is_done = False

    # Back from the standardised tables to the given ones.
    slopes = point[n_classes:] / logits.spreads
    offsets = point[:n_classes] - np.dot(slopes, logits.means)
    return slopes, offsets - offsets.max(), loss / problem.weights.sum()


def fit_logits(
    tables: Sequence[Floats],
    masses: Floats,
    *,
    slope: float | None = None,
    slope_sd: float | None = None,
    guess: Floats | None = None,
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
    guess : ndarray, optional
        Offsets to start from. With many classes, good ones save most of the steps.
    """
    if guess is None:
        guess = np.full(masses.shape[1], np.nan)
    # One compiled call, since a job makes thousands, and Python's threads take turns.
    slopes, offsets, loss = _fit(
        np.array(tables, np.float64, order="C"),
        np.ascontiguousarray(masses, np.float64),
        np.nan if slope is None else float(slope),
        float(slope_sd or 0),
        guess,
    )
    return LogitFit(slopes, offsets, loss)


def fit_calibration(
    log_evidence: Floats, masses: Floats, gamma: float | None = None
) -> Fitted:
    """Calibrate objects x classes evidence against the truth, `masses`.

    A given `gamma` is kept, and only pi is fitted.
    """
    fit = fit_logits([log_evidence], masses, slope=gamma)
    calibration = Calibration(gamma=float(fit.slopes[0]), log_pi=fit.offsets)
    return Fitted(calibration, fit.loss)


def with_gamma(
    calibration: Calibration, gamma: float, log_evidence: Floats, masses: Floats
) -> Calibration:
    """Give a calibration another gamma, and fit its pi again to suit that."""
    guess = calibration.log_pi * gamma / calibration.gamma
    fit = fit_logits([log_evidence], masses, slope=gamma, guess=guess)
    return Calibration(gamma=float(fit.slopes[0]), log_pi=fit.offsets)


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
