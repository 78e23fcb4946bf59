"""Fits the cases' relevances, so that the panel answers as the teacher does.

d_r = sum_j w_rj |z_j - p_rj|        logit_c = offset_c + ln sum over the cases r of class c of exp(-d_r)
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.runtime.compiling import compiled

# Ridge penalties: on the relevances, on their distance from the mean of all cases, and on the classes' offsets.
_PENALTY, _TO_MEAN, _OFFSET_PENALTY = 2e-4, 2e-4, 2e-3


@compiled
def _distances(columns: Floats, cases: Floats, weights: Floats) -> Floats:
    """Cases x rows, from markers x rows positions."""
    found = np.zeros((len(cases), columns.shape[1]), columns.dtype)
    for r in range(len(cases)):
        for j in range(len(columns)):
            weight, place, column, total = (
                weights[r, j],
                cases[r, j],
                columns[j],
                found[r],
            )
            if weight:
                for i in range(len(column)):
                    total[i] += weight * abs(column[i] - place)
    return found


@compiled
def _gradient(columns: Floats, cases: Floats, by_distance: Floats) -> Floats:
    found = np.zeros(cases.shape, columns.dtype)
    for r in range(len(cases)):
        for j in range(len(columns)):
            total, place, column, slopes = (
                found[r, j],
                cases[r, j],
                columns[j],
                by_distance[r],
            )
            for i in range(len(column)):
                total += slopes[i] * abs(column[i] - place)
            found[r, j] = total
    return found


class Imitation(NamedTuple):
    """What the relevances are fitted to.

    Attributes
    ----------
    columns, targets : ndarray
        Markers x rows positions; and classes x rows probabilities times the rows' weights, which add up to 1.
    cases, owners : ndarray
        Cases x markers positions, and each case's class in ascending order.
    """

    columns: Floats
    targets: Floats
    cases: Floats
    owners: Ints

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Give the penalised cross-entropy and its gradient. `point` holds the offsets, and then the relevances."""
        n_classes, kind = len(self.targets), self.columns.dtype
        offsets, weights = (
            point[:n_classes],
            point[n_classes:].reshape(self.cases.shape),
        )
        logits = offsets.astype(kind)[self.owners, None] - _distances(
            self.columns, self.cases, weights.astype(kind)
        )
        # The floor keeps single precision from 0, and far cases from the slow arithmetic of tiny numbers.
        closeness = np.exp(np.maximum(logits - logits.max(axis=0), -40))
        evidence = (
            np.equal.outer(np.arange(n_classes), self.owners).astype(kind) @ closeness
        )
        total = evidence.sum(axis=0)
        entropy = -(self.targets * np.log(evidence / total)).sum(dtype=np.float64)
        by_distance = (
            closeness
            * (self.targets / evidence - self.targets.sum(axis=0) / total)[self.owners]
        )
        # With many cases or classes, each relevance has less of the loss to answer for.
        scale = 24 / len(weights) / n_classes
        from_mean = weights - weights.mean(axis=0)
        penalty = scale * (
            _PENALTY * np.vdot(weights, weights)
            + _TO_MEAN * np.vdot(from_mean, from_mean)
        )
        by_weight = _gradient(self.columns, self.cases, by_distance) + scale * (
            _PENALTY * weights + _TO_MEAN * from_mean
        )
        by_offset = _OFFSET_PENALTY * scale * offsets - np.bincount(
            self.owners, by_distance.sum(axis=1)
        )
        return float(
            entropy + (penalty + _OFFSET_PENALTY * scale * offsets @ offsets) / 2
        ), np.append(by_offset, by_weight)

    def fit(
        self, offsets: Floats, weights: Floats, steps: int
    ) -> tuple[Floats, Floats]:
        """Improve the classes' offsets, and the cases x markers relevances, none of which falls below 0."""
        bounds = Bounds(
            np.append(np.full(len(offsets), -np.inf), np.zeros(weights.size)), np.inf
        )
        options = {"maxiter": steps, "maxcor": 5, "ftol": 1e-5}
        best = minimize(
            self.loss,
            np.append(offsets, weights),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
        ).x
        return best[: len(offsets)], best[len(offsets) :].reshape(weights.shape)

    def importances(self, weights: Floats, size: int) -> Floats:
        """Give each marker's share of the variation in the logits of the first `size` rows."""
        columns, parts = np.ascontiguousarray(self.columns[:, :size]), []
        distances = _distances(columns, self.cases, weights.astype(columns.dtype))
        for code in range(len(self.targets)):
            own = np.flatnonzero(self.owners == code)
            shares = softmax(-distances[own].T).T
            parts.append(
                sum(
                    shares[k]
                    * weights[r, :, None]
                    * np.abs(columns - self.cases[r, :, None])
                    for k, r in enumerate(own)
                )
            )
        spreads = (
            np.sqrt((np.array(parts) - np.mean(parts, axis=0)).var(axis=2).sum(axis=0))
            + 1e-12
        )
        return np.asarray(spreads / spreads.sum(), np.float64)
