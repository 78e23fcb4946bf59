"""The values that features may plausibly take, to catch one sent in other units."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.values import Names, name_of
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.measures.limits import Limits
from protolvq.measures.tails import log_floors
from protolvq.measures.units import another_unit, in_another_unit, usual_range
from protolvq.stored import Array, Bounded, require

# A value may lie at least this many spans of the training values beyond them, on the
# plain scale and on the log scale.
_SMALLEST_MARGIN = 1.0
_SMALLEST_LOG_MARGIN = 0.6
_LARGEST_MARGIN = 1e6
# The margin is this many times the one that would flag this share of training objects.
_SAFETY_FACTOR = 1.5
_SHARE_FLAGGED = 0.003
# Few objects show less of the true range, so n get a margin of at least this over n.
_SMALL_SAMPLE_MARGIN = 20
# A positive feature is also judged on the log scale, where 0 counts as this many times
# less than its least value.
_DEEPEST_DROP = 100
# From this ratio of its ends on, a range counts as unbounded on the log scale.
_WIDEST_RATIO = 1e30
_UNBOUNDED = 1e100
# A feature of a smaller range counts as constant.
_SMALLEST_SPAN = 1e-60


def _log_span(low: Floats, high: Floats) -> Floats:
    """Give log(high / low), but at least log 2, and infinity unless low is positive."""
    has_ratio = (low > 0) & (high < _WIDEST_RATIO * low)
    ratios = np.divide(high, low, out=np.full(low.shape, np.inf), where=has_ratio)
    return np.asarray(np.log(np.maximum(ratios, 2)))


def log_floor(low: Floats, high: Floats, spans: float) -> Floats:
    """Give the value so many spans below a positive range, on the log scale.

    A smaller unit brings a value near 0, which on the plain scale is often not far
    below the range. The result is -inf where the log scale says nothing.
    """
    drop = max(spans, _SMALLEST_LOG_MARGIN) * _log_span(low, high)
    return np.where(drop < np.log(_DEEPEST_DROP), low * np.exp(-drop), -np.inf)


def _excess(values: Floats, low: Floats, high: Floats) -> Floats:
    """Give how many spans each feature's value lies outside its range.

    That is on the plain scale, or below the range on the log scale if it is more there.
    """
    varies = high > low
    beyond = np.maximum(values - high, low - values)
    plain_spans = np.divide(beyond, high - low, out=np.zeros(low.shape), where=varies)

    is_below = (low > 0) & (values < low) & varies
    ratios = np.divide(values, low, out=np.ones(low.shape), where=is_below)
    drops = -np.log(np.maximum(ratios, 1 / _DEEPEST_DROP))
    log_spans = drops / _log_span(low, high)
    return np.asarray(np.maximum(plain_spans, log_spans))


def _held_out_excess(vectors: Floats, ordered: Floats) -> Floats:
    """Give each object's largest excess over the ranges of all the others.

    `ordered` is `vectors` with each column sorted.
    """
    excess = np.zeros(len(vectors))
    if len(vectors) <= 2:
        return excess
    # Only the object with a feature's least or greatest value can lie outside.
    least = ordered[0]
    greatest = ordered[-1]
    of_least = _excess(least, low=ordered[1], high=greatest)
    of_greatest = _excess(greatest, low=least, high=ordered[-2])
    np.maximum.at(excess, vectors.argmin(axis=0), of_least)
    np.maximum.at(excess, vectors.argmax(axis=0), of_greatest)
    return excess


@dataclass(frozen=True, eq=False)
class RangeCheck(Check, tag="ranges"):
    """Finds objects with a feature far outside its training values.

    Attributes
    ----------
    low, high : ndarray
        Each feature's least and greatest plausible value.
    typical : ndarray
        Its median in training.
    limits : Limits or None
        Why those ranges end where they do, if the dictionary or a scale says so.
    middle : ndarray or None
        2 x features: the middle 95% of the training values. None before format
        version 4.
    """

    low: Annotated[Floats, Array("columns")]
    high: Annotated[Floats, Array("columns")]
    typical: Annotated[Floats, Array("columns")]
    limits: Limits | None = None
    middle: Annotated[Floats, Array("2 columns")] | None = None

    @classmethod
    def fit(cls, vectors: Floats, limits: Limits | None = None) -> Self:
        """Widen the training ranges until nearly every object would pass as new."""
        n_objects = len(vectors)
        ordered = np.sort(vectors, axis=0)
        excess = _held_out_excess(vectors, ordered)
        high_excess = float(np.quantile(excess, 1 - _SHARE_FLAGGED, method="weibull"))
        needed = max(_SAFETY_FACTOR * high_excess, _SMALL_SAMPLE_MARGIN / n_objects)
        needed = min(needed, _LARGEST_MARGIN)

        low = ordered[0]
        high = ordered[-1]
        margin = max(needed, _SMALLEST_MARGIN) * (high - low)
        least = np.maximum(low - margin, log_floor(low, high, spans=needed))
        least = np.maximum(least, log_floors(ordered, _SHARE_FLAGGED / len(least)))
        # A constant feature has no span to go by.
        varies = high > low
        lowest = np.where(varies, least, -_UNBOUNDED)
        highest = np.where(varies, high + margin, _UNBOUNDED)
        bounds = np.array([lowest, highest])
        if limits is not None:
            bounds = limits.applied(bounds)
        return cls(
            bounds[0], bounds[1], ordered[n_objects // 2], limits, usual_range(vectors)
        )

    def flags(self, objects: Measured) -> Flags:
        """Say for each row with implausible values which feature holds the worst."""
        vectors = objects.values
        is_outside = (vectors < self.low) | (vectors > self.high)
        if not np.count_nonzero(is_outside):
            return Flags({})
        reasons = {}
        plausible = np.array([self.low, self.high])
        for row, column in in_another_unit(vectors, plausible, self.middle).items():
            reasons[row] = another_unit("feature", name_of(objects.names, column))
        for row in np.flatnonzero(is_outside.any(axis=1)).tolist():
            columns = np.flatnonzero(is_outside[row])
            reasons[row] = self._reason(vectors[row], columns, objects.names)
        return Flags(reasons)

    def _reason(self, vector: Floats, columns: Ints, features: Names) -> str:
        """Describe the worst of a vector's `columns`, which are out of range."""
        if self.limits is not None:
            explained = columns[self.limits.explained(vector)[columns]]
            if len(explained):
                first = int(explained[0])
                return self.limits.reason(vector[first], first, "feature", features)
        values = vector[columns]
        low = self.low[columns]
        high = self.high[columns]
        spans = np.maximum(high - low, _SMALLEST_SPAN)
        spans_beyond = np.maximum(values - high, low - values) / spans
        worst = int(columns[spans_beyond.argmax()])

        side = "above" if vector[worst] > self.high[worst] else "below"
        n_others = len(columns) - 1
        others = f", as are {n_others} more features" if n_others else ""
        return (
            f"The feature {name_of(features, worst)} is far {side} its training "
            f"values, whose median is {self.typical[worst]:.3g}{others}. Check its "
            "unit, and whether it is a code for a missing value."
        )

    def verify(self) -> None:
        require((self.low <= self.high).all(), "ranges")
        limits = self.limits
        require(limits is None or limits.scales.shape[1] == len(self.low), "limits")


@dataclass(frozen=True, eq=False)
class RemoteCheck(Check, tag="remote"):
    """Finds objects that are far out in many features at once.

    A panel's positions end at 0 and 1, and hide that.

    Attributes
    ----------
    centres, scales : ndarray
        Each feature's median, and 1 over its range, or 0 if it is constant.
    farthest : float
        The largest plausible distance, sum_j |x[j] - centres[j]| * scales[j].
    """

    centres: Annotated[Floats, Array("columns")]
    scales: Annotated[Floats, Array("columns", 0)]
    farthest: Bounded

    @classmethod
    def fit(cls, vectors: Floats) -> Self:
        """Allow twice the distance of the farthest training object."""
        spans = np.ptp(vectors, axis=0)
        varies = spans > _SMALLEST_SPAN
        scales = np.divide(1, spans, out=np.zeros(len(spans)), where=varies)
        check = cls(centres=np.median(vectors, axis=0), scales=scales, farthest=0)
        farthest = float(check._distances(vectors).max())
        return replace(check, farthest=2 * farthest)

    def _distances(self, vectors: Floats) -> Floats:
        terms = np.abs(vectors - self.centres) * self.scales
        return np.asarray(np.nansum(terms, axis=1))

    def flags(self, objects: Measured) -> Flags:
        is_remote = self._distances(objects.values) > self.farthest
        rows = np.flatnonzero(is_remote).tolist()
        reason = "Its features together lie far from those of every training object."
        return Flags(dict.fromkeys(rows, reason))
