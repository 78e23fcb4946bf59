"""Features of a series from a fixed family of short filters.

The filters, dilations and thresholds follow MiniRocket's paper (Dempster, Schmidt and Webb 2021). Beside its share of
points above a threshold, each threshold also gives their mean excess and their mean place, and the filters run
over the slopes too.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.kinds.series.traces import MOST_POINTS, filled
from protolvq.measures.base import object_array
from protolvq.stored import Array, Stored, require

_FILTERS = 84
_THRESHOLDS_PER_FILTER = 24
_MOST_CHANNELS_PER_FILTER = 9
_STEPS_PER_SPREAD = 1 << 14
# Twelve times this, over nine channels, still fits in 32 bits.
_MOST_STEPS = 1 << 23


def _steps(series: Floats, center: Floats, spread: Floats) -> Ints:
    scaled = (filled(series) - center[:, None]) / spread[:, None] * _STEPS_PER_SPREAD
    steps: Ints = np.rint(scaled.clip(-_MOST_STEPS, _MOST_STEPS)).astype(
        np.int32, order="C"
    )
    return steps


def channel_scales(examples: np.ndarray) -> tuple[Floats, Floats]:
    """Each channel's typical level and spread. One wild series changes neither."""
    levels = np.array([filled(series).mean(axis=1) for series in examples])
    spreads = np.array([filled(series).std(axis=1) for series in examples])
    center = np.median(levels, axis=0)
    usual = np.maximum(
        np.quantile(spreads, 0.75, axis=0),
        np.quantile(np.abs(levels - center), 0.9, axis=0) / 8,
    )
    spread = np.where(
        usual > 1e-12 * np.abs(center) + 1e-100, usual, spreads.max(axis=0)
    )
    return center, np.where(spread > 1e-12 * np.abs(center) + 1e-100, spread, 1.0)


@dataclass(frozen=True, eq=False)
class Filters(Stored):
    """`center` and `spread` scale the channels. `kernels.pooled` describes the other fields."""

    center: Annotated[Floats, Array("features")]
    spread: Annotated[Floats, Array("features", 1e-100)]
    dilations: Annotated[Ints, Array("dilations", 1, MOST_POINTS // 8, np.int64)]
    counts: Annotated[Ints, Array("dilations", 1, 1000, np.int64)]
    channels: Annotated[Bools, Array(f"dilations {_FILTERS} features", 0, 1, bool)]
    thresholds: Annotated[Ints, Array("thresholds", -(2**30), 2**30, np.int32)]

    @classmethod
    def fit(cls, examples: np.ndarray, rng: np.random.Generator) -> Self:
        """Each filter's thresholds are quantiles of its output on one of the examples."""
        from protolvq.kinds.series.kernels import response

        center, spread = channel_scales(examples)
        length = np.quantile([series.shape[1] for series in examples], 0.9)
        widths = np.geomspace(
            1, max((length - 1) / 8, 1), _THRESHOLDS_PER_FILTER
        ).astype(np.int64)
        dilations, counts = np.unique(widths, return_counts=True)
        widest = np.log2(min(len(center), _MOST_CHANNELS_PER_FILTER) + 1)
        sizes = (2 ** rng.uniform(0, widest, (len(dilations), _FILTERS, 1))).astype(
            np.int64
        )
        channels = (
            rng.random((len(dilations), _FILTERS, len(center))).argsort(axis=2) < sizes
        )
        # Multiples of the golden ratio cover (0, 1) evenly, however few are taken.
        quantiles = (
            np.arange(1, _FILTERS * _THRESHOLDS_PER_FILTER + 1) * (1 + 5**0.5) / 2 % 1
        )
        thresholds, start = np.empty(len(quantiles), np.int32), 0
        for step, shape in np.ndindex(len(dilations), _FILTERS):
            example = _steps(examples[rng.integers(len(examples))], center, spread)
            ranked = np.sort(
                response(example, dilations[step], shape, channels[step, shape])
            )
            part = slice(start, start := start + int(counts[step]))
            thresholds[part] = ranked[(quantiles[part] * len(ranked)).astype(np.int64)]
        return cls(center, spread, dilations, counts, channels, thresholds)

    def __call__(self, series: Floats) -> Floats:
        from protolvq.kinds.series.kernels import pooled

        steps = _steps(series, self.center, self.spread)
        features: Floats = pooled(
            steps, self.dilations, self.counts, self.channels, self.thresholds
        ).ravel()
        return features

    def verify(self) -> None:
        # The compiled loops check no bounds, so everything that they index is checked here.
        require(
            self.channels.sum(axis=2).max() <= _MOST_CHANNELS_PER_FILTER, "channels"
        )
        require(len(self.thresholds) == _FILTERS * self.counts.sum(), "thresholds")


def _slopes(series: Floats) -> Floats:
    return np.diff(filled(series))


@dataclass(frozen=True, eq=False)
class Convolutions(Stored):
    """Filters on a series' values, and others on its slopes."""

    values: Filters
    slopes: Filters

    @classmethod
    def fit(cls, examples: np.ndarray, rng: np.random.Generator) -> Self:
        """Set the scales, dilations and thresholds from some series."""
        return cls(
            Filters.fit(examples, rng),
            Filters.fit(object_array(map(_slopes, examples)), rng),
        )

    def __call__(self, series: Floats) -> Floats:
        return np.concatenate([self.values(series), self.slopes(_slopes(series))])
