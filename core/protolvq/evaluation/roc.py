"""The ROC curve, its area and DeLong's interval, in O(n log n)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from protolvq.dataset.arrays import Bools, Floats

Z95 = float(ndtri(0.975))
_FEW_MISRANKED = 10


class Estimate(NamedTuple):
    """A figure and its 95% interval; None where the data cannot give one."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Ranking:
    """Scores reduced to their order, so that every figure of theirs needs only one sort."""

    def __init__(
        self, scores: Floats, is_case: Bools, weights: Floats | None = None
    ) -> None:
        self.levels, self.ranks = np.unique(scores, return_inverse=True)
        self.is_case, self.weights = (
            is_case,
            np.ones(len(scores)) if weights is None else weights,
        )

    def _counts(self) -> tuple[Floats, Floats]:
        counts = np.bincount(
            2 * self.ranks + self.is_case, self.weights, 2 * len(self.levels)
        ).astype(np.float64)
        return counts[1::2], counts[::2]

    def area(self) -> float:
        """NaN without both cases and controls."""
        cases, controls = self._counts()
        pairs = cases.sum() * controls.sum()
        return (
            float((cases * (np.cumsum(controls) - controls / 2)).sum() / pairs)
            if pairs
            else np.nan
        )

    def placements(self) -> Floats:
        """Give for each object the share of the other class that it is ranked correctly against."""
        cases, controls = self._counts()
        below = (np.cumsum(controls) - controls / 2) / controls.sum()
        above = 1 - (np.cumsum(cases) - cases / 2) / cases.sum()
        return np.asarray(np.where(self.is_case, below[self.ranks], above[self.ranks]))

    def average_precision(self) -> float:
        """Give the area under the precision-recall curve, as the mean over cases of the precision at their score."""
        cases, controls = (counts[::-1] for counts in self._counts())
        return min(
            1.0,
            float(
                cases @ (np.cumsum(cases) / np.cumsum(cases + controls)) / cases.sum()
            ),
        )

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Thresholds from high to low, with the sensitivity and specificity of "score >= threshold"."""
        cases, controls = (np.cumsum(counts[::-1]) for counts in self._counts())
        return self.levels[::-1], cases / cases[-1], 1 - controls / controls[-1]


def score_interval(area: float, cases: float, controls: float) -> Estimate:
    """Inverts Hanley and McNeil's variance, as Wilson's interval does the binomial one.

    It needs no sample variance, which may be 0: perfect separation of ten cases is no proof.
    """
    half = (cases + controls) / 2 - 1

    def excess(theta: float) -> float:
        spread = 1 + half * ((1 - theta) / (2 - theta) + theta / (1 + theta))
        return (area - theta) ** 2 - Z95**2 * theta * (1 - theta) * spread / (
            cases * controls
        )

    low = brentq(excess, 0, min(area, 1 - 1e-13)) if area > 1e-13 else 0.0
    high = brentq(excess, max(area, 1e-13), 1) if area < 1 - 1e-13 else 1.0
    return Estimate(area, float(low), float(high))


def area_interval(
    area: float, variance: float, cases: float, controls: float, quantile: float = Z95
) -> Estimate:
    """Give the interval on the logit scale, widened to the score interval where few objects are misranked.

    A small sample often lacks the few hard cases that make the variance, and then looks surer than it is.
    """
    if variance < 1e-25 or not 0 < area < 1:
        return score_interval(area, cases, controls)
    margin = quantile * variance**0.5 / (area * (1 - area))
    low, high = float(expit(logit(area) - margin)), float(expit(logit(area) + margin))
    if min(cases, controls) * min(area, 1 - area) < _FEW_MISRANKED:
        _, score_low, score_high = score_interval(area, cases, controls)
        low, high = min(low, score_low or 0), max(high, score_high or 1)
    return Estimate(area, low, high)
