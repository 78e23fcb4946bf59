"""Turns evidence into probabilities, and learns how far from the prototypes ordinary objects lie."""

from typing import NamedTuple

import numpy as np

from protolvq.arrays import Floats, Ints
from protolvq.model import Calibration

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

    def evaluate(point: Floats) -> tuple[float, Floats]:
        logits = point[-1] * features + point[:-1, None]
        top = logits.max(axis=0)
        weights = np.exp(logits - top)
        total = weights.sum(axis=0)
        fit = (top + np.log(total)).sum() - point[-1] * target_feature - point[:-1] @ target_counts
        return float(fit + 0.5 * penalty @ point**2), weights / total

    def newton_step(point: Floats, shares: Floats, free: int) -> tuple[Floats, float]:
        expected = (shares * features).sum(axis=0)
        leverage = shares * (features - expected)
        counts = shares.sum(axis=1)
        gradient = np.append(counts - target_counts, expected.sum() - target_feature) + penalty * point
        hessian = np.diag(penalty)
        hessian[:-1, :-1] += np.diag(counts) - shares @ shares.T
        hessian[-1, :-1] = hessian[:-1, -1] = leverage.sum(axis=1)
        hessian[-1, -1] += (leverage * features).sum()
        step = np.zeros_like(point)
        step[:free] = np.linalg.solve(hessian[:free, :free], gradient[:free])
        return step, float(step @ gradient)

    def minimise(slope: float, free: int) -> tuple[Floats, float]:
        point = np.append(np.log(target_counts / target_counts.mean()), slope)
        loss, shares = evaluate(point)
        for _ in range(50):
            step, expected_fall = newton_step(point, shares, free)
            if expected_fall < 1e-9 * len(labels):
                break
            while (trial := evaluate(point - step))[0] > loss and np.abs(step).max() > 1e-12:
                step /= 2
            point, (loss, shares) = point - step, trial
        return point, loss

    point, loss = minimise(0.5, n_classes + 1) if gamma is None else minimise(gamma * spread, n_classes)
    if gamma is None and point[-1] < _SMALLEST_SLOPE:
        point, loss = minimise(_SMALLEST_SLOPE, n_classes)
    gamma = float(point[-1] / spread)
    log_pi = point[:-1] - gamma * means[:, 0]
    return Fitted(Calibration(gamma, log_pi - log_pi.max()), loss / len(labels))


def uncalibrated(n_classes: int) -> Calibration:
    """The fuzzy paper's rule."""
    return Calibration(1.0, np.zeros(n_classes))


def outlier_limit(dissimilarities: Floats) -> float:
    """Well past the 99th percentile of the dissimilarity to the nearest prototype."""
    nearest = dissimilarities.min(axis=1)
    median, high = np.quantile(nearest, [0.5, 0.99], method="higher")
    if high == 0:
        # Nearly every object is a copy of a prototype, so the gaps between prototypes give the only scale.
        return float(dissimilarities.max() * 1.0001)
    # The last factor keeps the limit off round values, where rounding would decide about counts.
    return float(max(high + 0.5 * (high - median), 1.2 * high) * 1.0001)
