"""The ROC curve, its area and that area's interval, in O(n log n).

Throughout, a case is an object of the class in question, and a control is any other.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from protolvq.dataset.arrays import Bools, Floats

# The normal quantile of a two-sided 95% interval.
Z95 = float(ndtri(0.975))
# A variance below this is rounding, and counts as 0.
ZERO_VARIANCE = 1e-25
# With fewer misranked objects in the smaller class, the sample variance is not trusted.
_FEW_MISRANKED = 10
# The search for a limit starts this far from 0 and 1, where the variance vanishes.
_EDGE = 1e-13


class Estimate(NamedTuple):
    """A figure and its 95% interval; None where the data cannot give one."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Ranking:
    """Scores reduced to their order, so that all their figures need only one sort.

    Attributes
    ----------
    levels : ndarray
        The distinct scores, rising.
    ranks : ndarray
        Each object's position in `levels`.
    is_case, weights : ndarray
        One for each object.
    """

    def __init__(
        self, scores: Floats, is_case: Bools, weights: Floats | None = None
    ) -> None:
        self.levels, self.ranks = np.unique(scores, return_inverse=True)
        self.is_case = is_case
        self.weights = np.ones(len(scores)) if weights is None else weights

    @property
    def has_both_classes(self) -> bool:
        """Whether there are cases and controls, without which there is no curve."""
        return bool(self.is_case.any() and not self.is_case.all())

    def _counts(self) -> tuple[Floats, Floats]:
        """Give the weight of the cases and that of the controls, at each level."""
        # One count serves both: a level's controls take slot 2 r, its cases 2 r + 1.
        slots = 2 * self.ranks + self.is_case
        counts = np.bincount(
            slots, weights=self.weights, minlength=2 * len(self.levels)
        ).astype(np.float64)
        return counts[1::2], counts[::2]

    def area(self) -> float:
        """Give the share of the pairs in which the case is ranked above the control.

        A tie counts half. The area is NaN without both cases and controls.
        """
        cases, controls = self._counts()
        pairs = cases.sum() * controls.sum()
        if not pairs:
            return np.nan
        return float((cases * _weight_below(controls)).sum() / pairs)

    def placements(self) -> Floats:
        """Give each object's share of the other class that it ranks rightly against."""
        cases, controls = self._counts()
        controls_below = _weight_below(controls) / controls.sum()
        cases_above = 1 - _weight_below(cases) / cases.sum()
        as_case = controls_below[self.ranks]
        as_control = cases_above[self.ranks]
        return np.asarray(np.where(self.is_case, as_case, as_control))

    def average_precision(self) -> float:
        """Give the area under the precision-recall curve.

        It is the mean, over the cases, of the precision at their score.
        """
        cases, controls = self._counts()
        # From the highest score down.
        cases = cases[::-1]
        controls = controls[::-1]
        precisions = np.cumsum(cases) / np.cumsum(cases + controls)
        mean = float(cases @ precisions / cases.sum())
        return min(1.0, mean)

    def precision_terms(self) -> Floats:
        """Give each object's part in the error of the average precision.

        It is the object's weight, times the derivative with respect to that weight.
        """
        cases, controls = self._counts()
        reached = np.cumsum((cases + controls)[::-1])[::-1]
        precisions = np.cumsum(cases[::-1])[::-1] / reached
        # An object moves the precision of each case whose score is no higher.
        if_case = np.cumsum(cases * (1 - precisions) / reached)
        if_control = -np.cumsum(cases * precisions / reached)
        if_case += precisions - self.average_precision()
        slopes = np.where(self.is_case, if_case[self.ranks], if_control[self.ranks])
        return np.asarray(self.weights * slopes / cases.sum())

    def curve(self) -> tuple[Floats, Floats]:
        """Give the sensitivity and specificity of "score >= level", highest first."""
        cases, controls = self._counts()
        true_positives = np.cumsum(cases[::-1])
        false_positives = np.cumsum(controls[::-1])
        sensitivity = true_positives / true_positives[-1]
        specificity = 1 - false_positives / false_positives[-1]
        return sensitivity, specificity


def _weight_below(counts: Floats) -> Floats:
    """Give the weight below each level, with half of that at the level itself."""
    return np.cumsum(counts) - counts / 2


def _score_limits(area: float, cases: float, controls: float) -> tuple[float, float]:
    """Invert Hanley and McNeil's variance, as Wilson's interval does the binomial one.

    The limits are the true areas t with (area - t)^2 = z^2 V(t), where n is the mean
    size of the two classes and

        V(t) = t (1 - t) [1 + (n - 1) ((1 - t) / (2 - t) + t / (1 + t))]
               / (cases * controls)

    This needs no sample variance, which may be 0: perfect separation of ten cases is no
    proof.
    """
    n = (cases + controls) / 2

    def excess(t: float) -> float:
        shared_pairs = (1 - t) / (2 - t) + t / (1 + t)
        inflation = 1 + (n - 1) * shared_pairs
        squared_margin = Z95**2 * t * (1 - t) * inflation / (cases * controls)
        return (area - t) ** 2 - squared_margin

    low = brentq(excess, 0, min(area, 1 - _EDGE)) if area > _EDGE else 0.0
    high = brentq(excess, max(area, _EDGE), 1) if area < 1 - _EDGE else 1.0
    return float(low), float(high)


def area_interval(
    area: float, variance: float, cases: float, controls: float, quantile: float = Z95
) -> Estimate:
    """Give an area's interval, from its variance on the logit scale.

    Where few objects are misranked, it is widened to the score interval. A small sample
    often lacks the few hard cases that make the variance, and then looks surer than it
    is.
    """
    if variance < ZERO_VARIANCE or not 0 < area < 1:
        low, high = _score_limits(area, cases, controls)
        return Estimate(area, low, high)

    margin = quantile * variance**0.5 / (area * (1 - area))
    low = float(expit(logit(area) - margin))
    high = float(expit(logit(area) + margin))

    misranked = min(cases, controls) * min(area, 1 - area)
    if misranked < _FEW_MISRANKED:
        score_low, score_high = _score_limits(area, cases, controls)
        low = min(low, score_low)
        high = max(high, score_high)
    return Estimate(area, low, high)
