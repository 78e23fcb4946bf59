"""The values that each feature may plausibly take, which catches a feature sent in other units."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.values import name_of
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array, Bounded, require

# A value may lie at least this many spans of the training values beyond them.
_SMALLEST_MARGIN = 1.0
_SMALLEST_LOG_MARGIN = 0.6
_SHARE_FLAGGED = 0.003
# A positive feature is also judged on the log scale, where 0 counts as this many times less than its least value.
_DEEPEST_DROP = 100
_UNBOUNDED = 1e100


def _log_span(low: Floats, high: Floats) -> Floats:
    positive = low > 0
    ratios = np.divide(
        high, low, out=np.full(low.shape, np.inf), where=positive & (high < 1e30 * low)
    )
    return np.asarray(np.log(np.maximum(ratios, 2)))


def log_floor(low: Floats, high: Floats, spans: float) -> Floats:
    """Give the value so many spans below a positive range on the log scale, or -inf where that scale says nothing.

    A smaller unit brings a value near 0, which on the plain scale is often not far below the range.
    """
    drop = max(spans, _SMALLEST_LOG_MARGIN) * _log_span(low, high)
    return np.where(drop < np.log(_DEEPEST_DROP), low * np.exp(-drop), -np.inf)


def _excess(values: Floats, low: Floats, high: Floats) -> Floats:
    """How many spans each value lies outside its feature's range."""
    beyond = np.divide(
        np.maximum(values - high, low - values),
        high - low,
        out=np.zeros(low.shape),
        where=high > low,
    )
    kept = np.divide(
        values,
        low,
        out=np.ones(low.shape),
        where=(low > 0) & (values < low) & (high > low),
    )
    return np.asarray(
        np.maximum(
            beyond, -np.log(np.maximum(kept, 1 / _DEEPEST_DROP)) / _log_span(low, high)
        )
    )


@dataclass(frozen=True, eq=False)
class RangeCheck(Check, tag="ranges"):
    """Each feature's least and greatest plausible value, and its median in training."""

    low: Annotated[Floats, Array("columns")]
    high: Annotated[Floats, Array("columns")]
    typical: Annotated[Floats, Array("columns")]

    @classmethod
    def fit(cls, vectors: Floats) -> Self:
        """Widen the training ranges until nearly every object would pass, had it been left out of them."""
        ordered, count = np.sort(vectors, axis=0), len(vectors)
        low, high, excess = ordered[0], ordered[-1], np.zeros(count)
        if count > 2:
            np.maximum.at(
                excess, vectors.argmin(axis=0), _excess(low, ordered[1], high)
            )
            np.maximum.at(
                excess, vectors.argmax(axis=0), _excess(high, low, ordered[-2])
            )
        held_out = 1.5 * float(
            np.quantile(excess, 1 - _SHARE_FLAGGED, method="weibull")
        )
        needed = min(max(held_out, 20 / count), 1e6)
        margin = max(needed, _SMALLEST_MARGIN)
        least = np.maximum(low - margin * (high - low), log_floor(low, high, needed))
        # A constant feature has no span to go by.
        varies = high > low
        return cls(
            np.where(varies, least, -_UNBOUNDED),
            np.where(varies, high + margin * (high - low), _UNBOUNDED),
            ordered[count // 2],
        )

    def flags(self, objects: Measured) -> Flags:
        """Say, for each row with an implausible value, which feature holds the worst one."""
        vectors, features = objects.values, objects.names
        outside = (vectors < self.low) | (vectors > self.high)
        if not outside.any():
            return Flags({})
        found = {}
        for row in np.flatnonzero(outside.any(axis=1)).tolist():
            columns = np.flatnonzero(outside[row])
            values, low, high = (
                vectors[row, columns],
                self.low[columns],
                self.high[columns],
            )
            worst = int(
                columns[
                    (np.maximum(values - high, low - values) / (high - low)).argmax()
                ]
            )
            side = "above" if vectors[row, worst] > self.high[worst] else "below"
            more = (
                f", as are {len(columns) - 1} more features" if len(columns) > 1 else ""
            )
            found[row] = (
                f"The feature {name_of(features, worst)} is far {side} its training values, whose median is "
                f"{self.typical[worst]:.3g}{more}. Check its unit, and whether it is a code for a missing value."
            )
        return Flags(found)

    def verify(self) -> None:
        require((self.low < self.high).all(), "ranges")


@dataclass(frozen=True, eq=False)
class RemoteCheck(Check, tag="remote"):
    """Finds objects that are far out in many features at once. A panel's positions end at 0 and 1, and hide that."""

    centres: Annotated[Floats, Array("columns")]
    scales: Annotated[Floats, Array("columns", 0)]
    farthest: Bounded

    @classmethod
    def fit(cls, vectors: Floats) -> Self:
        """Allow twice the distance of the farthest training object, with each feature in units of its range."""
        spans = np.ptp(vectors, axis=0)
        found = cls(
            np.median(vectors, axis=0),
            np.divide(1, spans, out=np.zeros(len(spans)), where=spans > 1e-60),
            0,
        )
        return replace(found, farthest=2 * float(found._distances(vectors).max()))

    def _distances(self, vectors: Floats) -> Floats:
        return np.asarray(
            np.nansum(np.abs(vectors - self.centres) * self.scales, axis=1)
        )

    def flags(self, objects: Measured) -> Flags:
        remote = np.flatnonzero(
            self._distances(objects.values) > self.farthest
        ).tolist()
        return Flags(
            dict.fromkeys(
                remote,
                "Its features together lie far from those of every training object.",
            )
        )
