"""Turns evidence into probabilities, and learns how far from the prototypes ordinary objects lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.model.rule import Calibration
from protolvq.runtime.compiling import compiled_exactly

# In logits per standard deviation of the evidence. The floor keeps gamma positive, and so the ranking.
_SMALLEST_SLOPE = 0.01
_SLOPE_PENALTY = 0.01
_OFFSET_PENALTY = 1e-3


class Fitted(NamedTuple):
    calibration: Calibration
    loss: float


class _Problem(NamedTuple):
    """The parameters are an offset for each class, and then a slope for each of `tables`, objects x classes.

    `observed` holds the targets' sum for each parameter. The prior is normal.
    """

    tables: Floats
    weights: Floats
    observed: Floats
    prior: Floats
    precision: Floats


@compiled_exactly
def _loss(problem: _Problem, point: Floats) -> tuple[float, Floats, Floats]:
    """The penalised negative log likelihood, its gradient and its Hessian."""
    tables, weights = problem.tables, problem.weights
    count, size, n_classes = tables.shape
    gaps, hessian = point - problem.prior, np.diag(problem.precision)
    loss = (problem.precision * gaps**2 / 2 - point * problem.observed).sum()
    gradient = problem.precision * gaps - problem.observed
    # The softmax's shares, then what they expect of each table; times the root of the weight.
    means = np.zeros((size, len(point)))
    for i in range(size):
        row, top, total = means[i], -np.inf, 0.0
        for c in range(n_classes):
            row[c] = point[c]
            for k in range(count):
                row[c] += point[n_classes + k] * tables[k, i, c]
            top = max(top, row[c])
        for c in range(n_classes):
            row[c] = 1.0 if row[c] == top else np.exp(row[c] - top)
            total += row[c]
        loss += weights[i] * (top + np.log(total))
        for c in range(n_classes):
            row[c] /= total
            hessian[c, c] += weights[i] * row[c]
            for k in range(count):
                part = row[c] * tables[k, i, c]
                row[n_classes + k] += part
                hessian[c, n_classes + k] += weights[i] * part
                hessian[n_classes + k, c] += weights[i] * part
                for other in range(count):
                    hessian[n_classes + k, n_classes + other] += (
                        weights[i] * part * tables[other, i, c]
                    )
        root = np.sqrt(weights[i])
        for p in range(len(point)):
            gradient[p] += weights[i] * row[p]
            row[p] *= root
    return loss, gradient, hessian - np.dot(means.T, means)


@compiled_exactly
def _newton(problem: _Problem, point: Floats, free: Floats) -> tuple[Floats, float]:
    """Moves `point` to the least loss, along the entries at which `free` is 1 and not 0."""
    loss, gradient, hessian = _loss(problem, point)
    for _ in range(50):
        for a in range(len(free)):
            for b in range(len(free)):
                hessian[a, b] = hessian[a, b] if free[a] and free[b] else a == b
        # numba takes five seconds longer to compile `solve`.
        step = np.dot(np.linalg.inv(hessian), gradient * free)
        if np.dot(step, gradient) < 1e-12 * len(problem.weights):
            break
        start, previous = point, loss
        for halvings in range(50):
            point = start - step * 0.5**halvings
            loss, gradient, hessian = _loss(problem, point)
            if loss <= previous:
                break
    return point, loss


def fit_logits(
    tables: Sequence[Floats],
    masses: Floats,
    *,
    slope: float | None = None,
    slope_sd: float | None = None,
) -> tuple[Floats, Floats, float]:
    """Fit softmax(sum_k slopes[k] * tables[k] + offsets) by penalised likelihood. Gives those two, and the mean loss.

    A given `slope` is kept. `slope_sd` is for logits that were calibrated before: the standard deviation of a prior that
    holds their slope near 1. Each class's mean probability then comes to equal its share.
    """
    centred, n_classes = np.array(tables, np.float64, order="C"), masses.shape[1]
    # Products with a vector are several times faster than sums along so short an axis.
    centred -= (centred @ np.full(n_classes, 1 / n_classes))[:, :, None]
    means = np.full(len(masses), 1 / len(masses)) @ centred
    centred -= means[:, None]
    spreads = np.array([np.sqrt(np.vdot(each, each) / each.size) for each in centred])
    spreads[spreads < 1e-12] = 1
    centred /= spreads[:, None, None]
    weights, prior = masses @ np.ones(n_classes), np.zeros(n_classes + len(tables))
    precision = np.repeat([_OFFSET_PENALTY, _SLOPE_PENALTY], [n_classes, len(tables)])
    if slope_sd is None:
        # Platt's targets, a little short of 0 and 1: no finite sample proves a probability of 1.
        # Most of many classes are rightly ruled out, and a full allowance for them would flatten every answer.
        spared, identity = (
            1 / (np.ones(len(masses)) @ masses + 2)[:, None] / (n_classes - 1),
            np.eye(n_classes),
        )
        masses = masses @ (
            identity * (1 - spared) + (1 - identity) * spared / (n_classes - 1)
        )
    else:
        prior[n_classes:], precision[n_classes:], precision[:n_classes] = (
            spreads,
            (slope_sd * spreads) ** -2,
            1e-9,
        )
    totals = np.ones(len(masses)) @ masses
    problem = _Problem(
        centred,
        weights,
        np.append(totals, [np.vdot(each, masses) for each in centred]),
        prior,
        precision,
    )
    start = np.append(
        np.log(totals / totals.mean() + 1e-9),
        np.full(len(tables), 0.5) if slope is None else slope * spreads,
    )
    is_slope = np.arange(len(start)) >= n_classes
    free = 1.0 - (is_slope & (slope is not None))
    point, loss = _newton(problem, start, free)
    while (low := is_slope & (free > 0) & (point < _SMALLEST_SLOPE)).any():
        start[low], free[low] = _SMALLEST_SLOPE, 0
        point, loss = _newton(problem, start, free)
    slopes = point[n_classes:] / spreads
    offsets = point[:n_classes] - slopes @ means
    return slopes, offsets - offsets.max(), loss / weights.sum()


def fit_calibration(
    log_evidence: Floats, masses: Floats, gamma: float | None = None
) -> Fitted:
    """Calibrate evidence against objects x classes masses. A given `gamma` is kept, and only pi is fitted."""
    (slope,), log_pi, loss = fit_logits([log_evidence], masses, slope=gamma)
    return Fitted(Calibration(float(slope), log_pi), loss)


def outlier_limit(dissimilarities: Floats) -> float:
    """Well past the 99th percentile of the dissimilarity to the nearest prototype."""
    nearest = dissimilarities.min(axis=1)
    median, high = np.quantile(nearest, [0.5, 0.99], method="higher")
    if high == 0:
        # Nearly every object is a copy of a prototype, so the gaps between prototypes give the only scale.
        return float(dissimilarities.max() * 1.0001)
    # The last factor keeps the limit off round values, where rounding would decide about counts.
    return float(max(high + 0.5 * (high - median), 1.2 * high) * 1.0001)
