"""The fields of records as features. A row holds numbers, codes of categories, and NaN for a gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.stored import Document
from protolvq.kinds.vectors.checks import log_floor
from protolvq.measures.metrics import Metric
from protolvq.measures.tabular.measure import Encoding
from protolvq.measures.tabular.plan import Plan, TreeStyle

UNSEEN = -1
"""The code of a category that training did not hold."""

_MOST_LEVELS = 50
_FEWEST_GAPS = 5
_ENOUGH_VALUES = 30
_FARTHEST = 5.0
_SMALLEST_SCALE = 1e-60
_LARGEST = 1e100


class Role(IntEnum):
    """What a feature says about its field. The values are stored."""

    NUMBER = 0
    SKEWED = 1
    CATEGORY = 2
    GAP = 3


class _Feature(NamedTuple):
    source: int
    role: Role
    parameter: float
    """The category's code, or the value from which a skewed scale is logarithmic."""
    fill: float
    center: float
    scale: float


def _skewness(values: Floats) -> float:
    return float((((values - values.mean()) / values.std()) ** 3).mean())


def _indicator(source: int, role: Role, code: float, holds: Bools) -> _Feature:
    # The two values are then as far apart as those of a standardised feature with equal halves.
    return _Feature(source, role, code, float(holds.mean()), float(holds.mean()), 0.5)


def _categories(source: int, known: Floats) -> Iterator[_Feature]:
    codes, counts = np.unique(known, return_counts=True)
    commonest = codes[np.argsort(-counts, kind="stable")][: _MOST_LEVELS if len(codes) > 2 else len(codes) - 1]
    return (_indicator(source, Role.CATEGORY, code, known == code) for code in commonest)


def _number(source: int, known: Floats) -> _Feature:
    """Put a right-skewed field on the scale of asinh, which is logarithmic but also takes 0 and below."""
    role, knee = Role.NUMBER, 1.0
    if len(np.unique(known)) == 2:
        return _Feature(source, role, knee, float(np.median(known)), float(known.mean()), float(np.ptp(known)) / 2)
    if known.min() >= 0 and (skewness := _skewness(known)) > 1:
        knee = max(float(np.quantile(known[known > 0], 0.05)) / 2, _SMALLEST_SCALE)
        if abs(_skewness(logs := np.arcsinh(known / knee))) < skewness:
            role, known = Role.SKEWED, logs
    return _Feature(source, role, knee, float(np.median(known)), float(known.mean()), float(known.std()))


def _plausible(known: Floats, feature: _Feature) -> tuple[float, float]:
    """Give a range well beyond the training values. Past it lie other units and codes for a missing value."""
    ends = np.array([known.min(), known.max()])
    if len(known) >= _ENOUGH_VALUES and len(np.unique(known)) == 2:
        return ends[0], ends[1]
    margin = np.array([-1, 1]) * feature.scale * (3 if len(known) >= _ENOUGH_VALUES else 10)
    if feature.role == Role.SKEWED:
        low, high = np.sinh(np.clip(np.arcsinh(ends / feature.parameter) + margin, -300, 300)) * feature.parameter
    else:
        low, high = ends + margin
    low = max(low, float(log_floor(ends[:1], ends[1:], _ENOUGH_VALUES / len(known))[0]))
    return max(low, 0 if ends[0] >= 0 and len(known) >= _ENOUGH_VALUES else -_LARGEST), min(high, _LARGEST)


@dataclass(frozen=True, eq=False)
class Fields(Encoding):
    """Standardised numbers, and indicators of categories and of gaps.

    Attributes
    ----------
    sources, roles, parameters, fills, centers, scales : ndarray
        One value per feature. A gap or an unseen category takes the feature's fill.
    spans : ndarray
        For each field, the range of its numbers, or 1 for categories.
    plausible : ndarray
        2 x fields: the lowest and highest values that raise no doubt.
    most_gaps : float
        The most gaps that a training record had.
    """

    sources: Ints
    roles: Ints
    parameters: Floats
    fills: Floats
    centers: Floats
    scales: Floats
    spans: Floats
    plausible: Floats
    most_gaps: float

    @classmethod
    def fit(cls, rows: Floats, is_category: Bools) -> Self:
        """Learn the encoding from training records."""
        features: list[_Feature] = []
        spans, plausible = np.ones(rows.shape[1]), np.tile([[-_LARGEST], [_LARGEST]], rows.shape[1])
        gaps = np.isnan(rows)
        for source, missing in enumerate(gaps.T):
            known = rows[~missing, source]
            if min(missing.sum(), len(known)) >= _FEWEST_GAPS:
                features.append(_indicator(source, Role.GAP, 0, missing))
            if not len(known) or known.std() <= max(_SMALLEST_SCALE, 1e-13 * abs(known[0])):
                continue
            if is_category[source]:
                features += _categories(source, known)
            else:
                features.append(_number(source, known))
                spans[source], plausible[:, source] = np.ptp(known), _plausible(known, features[-1])
        # A fold in which nothing varies still needs a feature to learn nothing from.
        sources, roles, *numbers = np.array(features or [_indicator(0, Role.GAP, 0, gaps[:, 0])]).T.copy()
        parameters, fills, centers, scales = numbers
        kinds = sources.astype(np.int64), roles.astype(np.int64)
        return cls(*kinds, parameters, fills, centers, scales, spans, plausible, float(gaps.sum(axis=1).max()))

    @property
    def width(self) -> int:
        return len(self.spans)

    @property
    def plan(self) -> Plan:
        return Plan((TreeStyle(), TreeStyle(smallest_leaf=5, tried_share=1 / 3)), (0.01, 0.1, 2.0))

    def features(self, rows: Floats) -> Floats:
        cells = rows.take(self.sources, axis=1)
        is_skewed, is_category = self.roles == Role.SKEWED, self.roles == Role.CATEGORY
        gaps = np.isnan(cells)
        values = np.where(is_skewed, np.arcsinh(cells / np.where(is_skewed, self.parameters, 1)), cells)
        values = np.where(is_category, cells == self.parameters, values)
        values = np.where(gaps | (is_category & (cells == UNSEEN)), self.fills, values)
        values = np.where(self.roles == Role.GAP, gaps, values)
        return np.asarray(((values - self.centers) / self.scales).clip(-_FARTHEST, _FARTHEST))

    def plain(self, rows: Floats, metric: Metric) -> Floats:
        return rows / self.spans

    def write(self) -> Document:
        return {
            "sources": self.sources,
            "roles": self.roles,
            "parameters": self.parameters,
            "fills": self.fills,
            "centers": self.centers,
            "scales": self.scales,
            "spans": self.spans,
            "plausible": self.plausible,
            "most_gaps": self.most_gaps,
        }

    @classmethod
    def read(cls, source: Document, width: int) -> Self:
        """Check and open the stored form."""
        sources = stored.integers(source, "sources", (None,), 0, width - 1)
        stored.require(len(sources) <= width * (_MOST_LEVELS + 1), "sources")
        roles = stored.integers(source, "roles", sources.shape, 0, max(Role))
        parameters = stored.floats(source, "parameters", sources.shape, 0)
        stored.require((parameters[roles == Role.SKEWED] >= _SMALLEST_SCALE).all(), "parameters")
        return cls(
            sources,
            roles,
            parameters,
            stored.floats(source, "fills", sources.shape),
            stored.floats(source, "centers", sources.shape),
            stored.floats(source, "scales", sources.shape, 1e-100),
            stored.floats(source, "spans", (width,), 1e-100),
            stored.floats(source, "plausible", (2, width)),
            stored.number(source, "most_gaps", 0, width),
        )
