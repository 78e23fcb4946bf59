"""Turns evidence into probabilities, and learns how far from the prototypes ordinary objects lie."""

from typing import NamedTuple

import numba
import numpy as np

from protolvq.data.arrays import Floats, Ints
from protolvq.model.rule import Calibration

# In logits per standard deviation of the evidence. The floor keeps gamma positive, and so the ranking.
_SMALLEST_SLOPE = 0.01
_SLOPE_PENALTY = 0.01
_OFFSET_PENALTY = 1e-3


class Fitted(NamedTuple):
    calibration: Calibration
    loss: float


def _smoothed_targets(labels: Ints, n_classes: int) -> Floats:
    """Platt's targets, classes x objects: no finite sample proves a probability of 1."""
    doubt = 1 / (np.bincount(labels, minlength=n_classes) + 2)[labels]
    targets = np.tile(doubt / (n_classes - 1), (n_classes, 1))
    targets[labels, np.arange(len(labels))] = 1 - doubt
    return targets


@numba.njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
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


def fit_calibration(log_evidence: Floats, labels: Ints, gamma: float | None = None) -> Fitted:
    """Penalised likelihood of softmax(gamma * log_evidence + log_pi), by Newton's method.

    A given `gamma` is kept, and only pi is fitted.
    """
    n_classes = log_evidence.shape[1]
    features = np.ascontiguousarray(log_evidence.T)
    features = features - features.mean(axis=0)
    means = features.mean(axis=1, keepdims=True)
    features -= means
    spread = float(np.sqrt((features**2).mean()))
    spread = spread if spread > 1e-12 else 1.0
    features /= spread
    targets = _smoothed_targets(labels, n_classes)
    target_counts, target_feature = targets.sum(axis=1), float((targets * features).sum())
    penalty = np.append(np.full(n_classes, _OFFSET_PENALTY), _SLOPE_PENALTY)
    observed = np.append(target_counts, target_feature)

    def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
        normaliser, expected, squares, means = _softmax_moments(features, point)
        loss = normaliser - point @ observed + 0.5 * penalty @ point**2
        return float(loss), expected - observed + penalty * point, squares - means.T @ means + np.diag(penalty)

    def minimise(slope: float, free: int) -> tuple[Floats, float]:
        point = np.append(np.log(target_counts / target_counts.mean()), slope)
        loss, gradient, hessian = evaluate(point)
        for _ in range(50):
            step = np.zeros_like(point)
            step[:free] = np.linalg.solve(hessian[:free, :free], gradient[:free])
            if step @ gradient < 1e-9 * len(labels):
                break
            while (trial := evaluate(point - step))[0] > loss and np.abs(step).max() > 1e-12:
                step /= 2
            point, (loss, gradient, hessian) = point - step, trial
        return point, loss

    point, loss = minimise(0.5, n_classes + 1) if gamma is None else minimise(gamma * spread, n_classes)
    if gamma is None and point[-1] < _SMALLEST_SLOPE:
        point, loss = minimise(_SMALLEST_SLOPE, n_classes)
    gamma = float(point[-1] / spread)
    log_pi = point[:-1] - gamma * means[:, 0]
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
