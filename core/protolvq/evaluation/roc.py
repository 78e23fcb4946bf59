"""The ROC curve, its area and DeLong's interval, in O(n log n)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from protolvq.data.arrays import Bools, Floats

Z95 = float(ndtri(0.975))


class Estimate(NamedTuple):
    """A figure and its 95% interval; None where the data cannot give one."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Ranking:
    """Scores reduced to their order, so that reweighting them, as a bootstrap does, needs no new sort."""

    def __init__(self, scores: Floats, is_case: Bools) -> None:
        self.levels, self.ranks = np.unique(scores, return_inverse=True)
        self.is_case = is_case

    def _counts(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        counts = np.bincount(2 * self.ranks + self.is_case, weights, 2 * len(self.levels)).astype(np.float64)
        return counts[1::2], counts[::2]

    def area(self, weights: Floats | None = None) -> float:
        """NaN without both cases and controls."""
        cases, controls = self._counts(weights)
        pairs = cases.sum() * controls.sum()
        return float((cases * (np.cumsum(controls) - controls / 2)).sum() / pairs) if pairs else np.nan

    def delong_variance(self) -> float:
        cases, controls = self._counts()
        below = ((np.cumsum(controls) - controls / 2) / controls.sum())[self.ranks[self.is_case]]
        above = (1 - (np.cumsum(cases) - cases / 2) / cases.sum())[self.ranks[~self.is_case]]
        return float(below.var(ddof=1) / len(below) + above.var(ddof=1) / len(above))

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Thresholds from high to low, with the sensitivity and specificity of "score >= threshold"."""
        cases, controls = (np.cumsum(counts[::-1]) for counts in self._counts())
        return self.levels[::-1], cases / cases[-1], 1 - controls / controls[-1]


def score_interval(area: float, cases: int, controls: int) -> Estimate:
    """Inverts Hanley and McNeil's variance, as Wilson's interval does the binomial one.

    It stands in where the sample variance is 0 or undefined: perfect separation of ten cases is no proof.
    """
    half = (cases + controls) / 2 - 1

    def excess(theta: float) -> float:
        spread = 1 + half * ((1 - theta) / (2 - theta) + theta / (1 + theta))
        return (area - theta) ** 2 - Z95**2 * theta * (1 - theta) * spread / (cases * controls)

    low = brentq(excess, 0, min(area, 1 - 1e-13)) if area > 1e-13 else 0.0
    high = brentq(excess, max(area, 1e-13), 1) if area < 1 - 1e-13 else 1.0
    return Estimate(area, float(low), float(high))


def delong(ranking: Ranking) -> Estimate:
    area = ranking.area()
    if np.isnan(area):
        return Estimate(None)
    cases, controls = int(ranking.is_case.sum()), int((~ranking.is_case).sum())
    variance = ranking.delong_variance() if min(cases, controls) > 1 else 0.0
    if variance < 1e-25:
        return score_interval(area, cases, controls)
    margin = Z95 * variance**0.5
    return Estimate(area, max(0.0, area - margin), min(1.0, area + margin))
