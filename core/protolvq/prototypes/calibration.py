"""Turns evidence into probabilities, and learns how far from the prototypes ordinary objects lie."""

from typing import NamedTuple

import numba
import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.model.rule import Calibration

# In logits per standard deviation of the evidence. The floor keeps gamma positive, and so the ranking.
_SMALLEST_SLOPE = 0.01
_SLOPE_PENALTY = 0.01
_OFFSET_PENALTY = 1e-3

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class Fitted(NamedTuple):
    calibration: Calibration
    loss: float


@_compiled  # type: ignore[untyped-decorator]
def _softmax_moments(features: Floats, point: Floats) -> tuple[float, Floats, Floats, Floats]:
    """The sum over objects of ln sum_c exp(point[c] + point[-1] * features[c]), and its gradient.

    Its Hessian is the third result less M'M, where M is the fourth.
    """
    n_classes, size = features.shape
    normaliser, gradient, hessian = 0.0, np.zeros(n_classes + 1), np.zeros((n_classes + 1, n_classes + 1))
    # The softmax's shares, then the feature that they expect.
    means = np.empty((size, n_classes + 1))
    for i in range(size):
        top, total, expected = -np.inf, 0.0, 0.0
        for c in range(n_classes):
            means[i, c] = point[c] + point[-1] * features[c, i]
            top = max(top, means[i, c])
        for c in range(n_classes):
            means[i, c] = 1.0 if means[i, c] == top else np.exp(means[i, c] - top)
            total += means[i, c]
        normaliser += top + np.log(total)
        for c in range(n_classes):
            means[i, c] /= total
            weighted = means[i, c] * features[c, i]
            expected += weighted
            gradient[c] += means[i, c]
            hessian[c, n_classes] += weighted
            hessian[n_classes, n_classes] += weighted * features[c, i]
        means[i, n_classes] = expected
        gradient[n_classes] += expected
    for c in range(n_classes):
        hessian[c, c], hessian[n_classes, c] = gradient[c], hessian[c, n_classes]
    return normaliser, gradient, hessian, means


@_compiled  # type: ignore[untyped-decorator]
def _penalised_loss(features: Floats, observed: Floats, point: Floats) -> tuple[float, Floats, Floats]:
    """The loss, its gradient and its Hessian."""
    loss, gradient, hessian, means = _softmax_moments(features, point)
    products = np.dot(means.T, means)
    for c in range(len(point)):
        penalty = _SLOPE_PENALTY if c == len(point) - 1 else _OFFSET_PENALTY
        loss += point[c] * (0.5 * penalty * point[c] - observed[c])
        gradient[c] += penalty * point[c] - observed[c]
        hessian[c, c] += penalty
        for other in range(len(point)):
            hessian[c, other] -= products[c, other]
    return loss, gradient, hessian


@_compiled  # type: ignore[untyped-decorator]
def _newton(features: Floats, observed: Floats, point: Floats, free: int) -> tuple[Floats, float]:
    """Moves the first `free` entries of `point` to the least loss."""
    loss, gradient, hessian = _penalised_loss(features, observed, point)
    for _ in range(50):
        step = np.linalg.solve(hessian[:free, :free], gradient[:free])
        if np.dot(step, gradient[:free]) < 1e-9 * features.shape[1]:
            break
        start, previous = point.copy(), loss
        for halvings in range(50):
            for c in range(free):
                point[c] = start[c] - step[c] * 0.5**halvings
            loss, gradient, hessian = _penalised_loss(features, observed, point)
            if loss <= previous:
                break
    return point, loss


@_compiled  # type: ignore[untyped-decorator]
def _standardised(log_evidence: Floats) -> tuple[Floats, Floats, float]:
    """Classes x objects, centred both ways and of unit spread; the class means taken off; and the spread."""
    size, n_classes = log_evidence.shape
    features, means, squares = np.empty((n_classes, size)), np.zeros(n_classes), 0.0
    for i in range(size):
        level = log_evidence[i].sum() / n_classes
        for c in range(n_classes):
            features[c, i] = log_evidence[i, c] - level
            means[c] += features[c, i] / size
    for c in range(n_classes):
        for i in range(size):
            features[c, i] -= means[c]
            squares += features[c, i] ** 2
    spread = np.sqrt(squares / features.size) if squares > 1e-24 * features.size else 1.0
    return features / spread, means, spread


@_compiled  # type: ignore[untyped-decorator]
def _observed(features: Floats, labels: Ints, class_sizes: Ints) -> Floats:
    """Each class's sum of targets, then the sum of targets times features.

    The targets are Platt's, a little short of 0 and 1: no finite sample proves a probability of 1.
    """
    n_classes = len(features)
    observed = np.zeros(n_classes + 1)
    for c in range(n_classes):
        for i, label in enumerate(labels):
            doubt = 1 / (class_sizes[label] + 2)
            target = 1 - doubt if c == label else doubt / (n_classes - 1)
            observed[c] += target
            observed[n_classes] += target * features[c, i]
    return observed


def fit_calibration(log_evidence: Floats, labels: Ints, gamma: float | None = None) -> Fitted:
    """Penalised likelihood of softmax(gamma * log_evidence + log_pi), by Newton's method.

    A given `gamma` is kept, and only pi is fitted.
    """
    n_classes = log_evidence.shape[1]
    features, means, spread = _standardised(np.array(log_evidence, np.float64, order="C"))
    observed = _observed(features, labels.astype(np.int64), np.bincount(labels, minlength=n_classes))
    offsets = np.log(observed[:-1] * n_classes / len(labels))

    def minimise(slope: float, free: int) -> tuple[Floats, float]:
        found: tuple[Floats, float] = _newton(features, observed, np.append(offsets, slope), free)
        return found

    point, loss = minimise(0.5, n_classes + 1) if gamma is None else minimise(gamma * spread, n_classes)
    if gamma is None and point[-1] < _SMALLEST_SLOPE:
        point, loss = minimise(_SMALLEST_SLOPE, n_classes)
    gamma = float(point[-1] / spread)
    log_pi = point[:-1] - gamma * means
    return Fitted(Calibration(gamma, log_pi - log_pi.max()), loss / len(labels))


def outlier_limit(dissimilarities: Floats) -> float:
    """Well past the 99th percentile of the dissimilarity to the nearest prototype."""
    nearest = dissimilarities.min(axis=1)
    median, high = np.quantile(nearest, [0.5, 0.99], method="higher")
    if high == 0:
        # Nearly every object is a copy of a prototype, so the gaps between prototypes give the only scale.
        return float(dissimilarities.max() * 1.0001)
    # The last factor keeps the limit off round values, where rounding would decide about counts.
    return float(max(high + 0.5 * (high - median), 1.2 * high) * 1.0001)
