"""Fits the cases' relevances, so that the panel answers as the teacher does.

For a row at the positions z, and a case r at the positions p_r with relevances w_r:

    d_r     = sum_j w_rj |z_j - p_rj|
    logit_c = offset_c + ln sum over the cases r of class c of exp(-d_r)

The loss is the cross-entropy from the teacher's probabilities to softmax(logit).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.runtime.compiling import compiled

# Ridge penalties on the relevances, on their distance from the mean of all cases, and
# on the classes' offsets.
_RELEVANCE_PENALTY = 2e-4
_SPREAD_PENALTY = 2e-4
_OFFSET_PENALTY = 2e-3
# Those hold for 12 cases and 2 classes. With more, each relevance has less of the loss
# to answer for, so the penalties shrink in proportion.
_USUAL_CASES_TIMES_CLASSES = 24
# This keeps single precision from 0, and far cases from the slow arithmetic of tiny
# numbers.
_LOWEST_EXPONENT = -40


@compiled
def _distances(rows: Floats, cases: Floats, relevances: Floats) -> Floats:
    """Give d as cases x rows, from markers x rows positions."""
    distances = np.zeros((len(cases), rows.shape[1]), rows.dtype)
    for r in range(len(cases)):
        for j in range(len(rows)):
            relevance = relevances[r, j]
            position = cases[r, j]
            marker = rows[j]
            totals = distances[r]
            if relevance:
                for i in range(len(marker)):
                    totals[i] += relevance * abs(marker[i] - position)
    return distances


@compiled
def _relevance_gradient(rows: Floats, cases: Floats, by_distance: Floats) -> Floats:
    """Apply the chain rule: dL/dw_rj = sum_i dL/dd_ri |z_ij - p_rj|."""
    gradient = np.zeros(cases.shape, rows.dtype)
    for r in range(len(cases)):
        for j in range(len(rows)):
            total = gradient[r, j]
            position = cases[r, j]
            marker = rows[j]
            slopes = by_distance[r]
            for i in range(len(marker)):
                total += slopes[i] * abs(marker[i] - position)
            gradient[r, j] = total
    return gradient


@compiled
def _exponents(distances: Floats, offsets: Floats) -> Floats:
    """Turn d into each case's offset less d, in place. A row's largest becomes 0."""
    largest = offsets[0] - distances[0]
    for r in range(len(distances)):
        for i in range(len(largest)):
            distances[r, i] = offsets[r] - distances[r, i]
            largest[i] = max(largest[i], distances[r, i])
    lowest = distances.dtype.type(_LOWEST_EXPONENT)
    for r in range(len(distances)):
        for i in range(len(largest)):
            distances[r, i] = max(distances[r, i] - largest[i], lowest)
    return distances


@compiled
def _through_softmax(
    closeness: Floats, case_classes: Ints, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Give the classes x rows probabilities, and the cross-entropy's derivatives.

    With closeness k_r = exp(offset_c - d_r), evidence e_c = the sum of its cases' k_r,
    and targets t:

        L       = -sum_c t_c ln(e_c / sum e)
        dL/dd_r = k_r (t_c / e_c - sum t / sum e)       where c is the class of r

    The derivatives are by d, as cases x rows, and by each class's offset.
    """
    n_classes, n_rows = targets.shape
    evidence = np.zeros_like(targets)
    total = np.zeros(n_rows, targets.dtype)
    for r, c in enumerate(case_classes):
        for i in range(n_rows):
            evidence[c, i] += closeness[r, i]
            total[i] += closeness[r, i]
    weights = np.zeros_like(total)
    for c in range(n_classes):
        for i in range(n_rows):
            weights[i] += targets[c, i]

    probabilities = np.empty_like(targets)
    by_class = np.empty_like(targets)
    by_offset = np.zeros(n_classes)
    for c in range(n_classes):
        for i in range(n_rows):
            probabilities[c, i] = evidence[c, i] / total[i]
            residual = targets[c, i] - weights[i] * probabilities[c, i]
            by_class[c, i] = residual / evidence[c, i]
        by_offset[c] = -np.dot(by_class[c], evidence[c])

    by_distance = np.empty_like(closeness)
    for r, c in enumerate(case_classes):
        for i in range(n_rows):
            by_distance[r, i] = closeness[r, i] * by_class[c, i]
    return probabilities, by_distance, by_offset


@compiled
def _penalty(
    offsets: Floats, relevances: Floats, factor: float
) -> tuple[float, Floats]:
    """Give the sum of the ridge penalties, and its gradient in the order of a point."""
    scale = factor * _USUAL_CASES_TIMES_CLASSES / len(relevances) / len(offsets)
    from_mean = relevances - relevances.sum(axis=0) / len(relevances)
    by_relevance = _RELEVANCE_PENALTY * relevances + _SPREAD_PENALTY * from_mean
    by_offset = _OFFSET_PENALTY * offsets
    # A quadratic form is half its gradient times the point.
    twice = (by_offset * offsets).sum() + (by_relevance * relevances).sum()
    gradient = np.concatenate((by_offset, by_relevance.ravel()))
    return scale * twice / 2, scale * gradient


class Distillation(NamedTuple):
    """The fit of one panel, whose markers and cases are fixed, to the teacher.

    Attributes
    ----------
    rows : ndarray
        Markers x rows positions.
    targets : ndarray
        Classes x rows: the teacher's probabilities times the rows' weights.
    cases : ndarray
        Cases x markers positions.
    case_classes : ndarray
        Each case's class, in ascending order.
    penalty_factor : float
        The penalties are multiplied by this. It is below 1 where a class is rare.
    """

    rows: Floats
    targets: Floats
    cases: Floats
    case_classes: Ints
    penalty_factor: float = 1.0

    def fit(
        self, offsets: Floats, relevances: Floats, steps: int
    ) -> tuple[Floats, Floats]:
        """Improve the classes' offsets and the cases x markers relevances, by L-BFGS.

        No relevance falls below 0.
        """
        lowest = np.append(np.full(len(offsets), -np.inf), np.zeros(relevances.size))
        result = minimize(
            self.loss,
            np.append(offsets, relevances),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lowest, np.inf),
            options={"maxiter": steps, "maxcor": 5, "ftol": 1e-5},
        )
        return self._unpacked(result.x)

    def _unpacked(self, point: Floats) -> tuple[Floats, Floats]:
        n_classes = len(self.targets)
        return point[:n_classes], point[n_classes:].reshape(self.cases.shape)

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Give the penalised cross-entropy and its gradient.

        `point` holds the offsets, and then the relevances.
        """
        offsets, relevances = self._unpacked(point)
        dtype = self.rows.dtype
        distances = _distances(self.rows, self.cases, relevances.astype(dtype))
        exponents = _exponents(distances, offsets.astype(dtype)[self.case_classes])
        # NumPy's exp and log are vectorised, and numba's are not.
        closeness = np.exp(exponents, out=exponents)
        probabilities, by_distance, by_offset = _through_softmax(
            closeness, self.case_classes, self.targets
        )
        cross_entropy = -(self.targets * np.log(probabilities)).sum(dtype=np.float64)
        by_relevance = _relevance_gradient(self.rows, self.cases, by_distance)

        penalty, gradient = _penalty(offsets, relevances, self.penalty_factor)
        gradient[: len(offsets)] += by_offset
        gradient[len(offsets) :] += by_relevance.ravel()
        return float(cross_entropy + penalty), gradient

    def importances(self, relevances: Floats, n_rows: int) -> Floats:
        """Give each marker's share of the variation in the first rows' logits.

        A marker's term in a class's logit is taken as its term in d, averaged over the
        class's cases by their shares of the evidence.
        """
        rows = np.ascontiguousarray(self.rows[:, :n_rows])
        distances = _distances(rows, self.cases, relevances.astype(rows.dtype))
        n_classes = len(self.targets)
        terms = np.zeros((n_classes, *rows.shape))
        for code in range(n_classes):
            own_cases = np.flatnonzero(self.case_classes == code)
            shares = softmax(-distances[own_cases].T).T
            for share, case in zip(shares, own_cases, strict=True):
                gaps = np.abs(rows - self.cases[case, :, None])
                terms[code] += share * relevances[case, :, None] * gaps
        # What all classes share changes no probability.
        contrasts = terms - terms.mean(axis=0)
        spreads = np.sqrt(contrasts.var(axis=2).sum(axis=0)) + 1e-12
        return np.asarray(spreads / spreads.sum(), np.float64)
