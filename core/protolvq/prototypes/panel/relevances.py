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
        cross_entropy, by_distance = self._cross_entropy(offsets, relevances)

        scale = _USUAL_CASES_TIMES_CLASSES / len(relevances) / len(offsets)
        scale *= self.penalty_factor
        from_mean = relevances - relevances.mean(axis=0)
        on_size = _RELEVANCE_PENALTY * np.vdot(relevances, relevances)
        on_spread = _SPREAD_PENALTY * np.vdot(from_mean, from_mean)
        offset_pull = _OFFSET_PENALTY * scale * offsets
        penalty = (scale * (on_size + on_spread) + offset_pull @ offsets) / 2

        relevance_pull = _RELEVANCE_PENALTY * relevances + _SPREAD_PENALTY * from_mean
        by_relevance = _relevance_gradient(self.rows, self.cases, by_distance)
        by_relevance = by_relevance + scale * relevance_pull
        # Raising a class's offset is the same as lowering d for each of its cases.
        by_class = np.bincount(self.case_classes, by_distance.sum(axis=1))
        by_offset = offset_pull - by_class
        return float(cross_entropy + penalty), np.append(by_offset, by_relevance)

    def _cross_entropy(
        self, offsets: Floats, relevances: Floats
    ) -> tuple[np.float64, Floats]:
        """Give the loss without penalties, and its cases x rows derivative by d.

        With closeness k_r = exp(offset_c - d_r), evidence e_c = the sum of its cases'
        k_r, and targets t:

            L       = -sum_c t_c ln(e_c / sum e)
            dL/dd_r = k_r (t_c / e_c - sum t / sum e)       where c is the class of r
        """
        dtype = self.rows.dtype
        distances = _distances(self.rows, self.cases, relevances.astype(dtype))
        logits = offsets.astype(dtype)[self.case_classes, None] - distances
        closeness = np.exp(np.maximum(logits - logits.max(axis=0), _LOWEST_EXPONENT))
        is_member = np.equal.outer(np.arange(len(offsets)), self.case_classes)
        evidence = is_member.astype(dtype) @ closeness
        total = evidence.sum(axis=0)
        loss = -(self.targets * np.log(evidence / total)).sum(dtype=np.float64)
        by_class = self.targets / evidence - self.targets.sum(axis=0) / total
        return loss, closeness * by_class[self.case_classes]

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
