"""Features of a series from a fixed family of short filters.

The filters, dilations and thresholds follow MiniRocket (Dempster, Schmidt and Webb
2021). Beside the share of points above it, each threshold also gives their mean excess
and their mean place, and the filters run over the slopes too.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.kinds.series.traces import MOST_POINTS, filled
from protolvq.measures.base import object_array
from protolvq.stored import Array, Stored, require

# One filter for each choice of three among nine taps.
_FILTERS = 84
# From its first tap to its last, a filter spans this many dilations.
_FILTER_SPAN = 8
# Counted over all dilations together.
_THRESHOLDS_PER_FILTER = 24
_MOST_CHANNELS_PER_FILTER = 9
# The widest filter is as long as this quantile of the examples' lengths.
_LENGTH_QUANTILE = 0.9

# The filters work in integers: a channel's spread is divided into this many steps.
_STEPS_PER_SPREAD = 1 << 14
# Twelve times this, over nine channels, still fits in 32 bits.
_MOST_STEPS = 1 << 23


def channel_scales(examples: np.ndarray) -> tuple[Floats, Floats]:
    """Give each channel's typical level and spread. One wild series changes neither."""
    # Both are series x channels.
    levels = np.array([series.mean(axis=1) for series in map(filled, examples)])
    spreads = np.array([series.std(axis=1) for series in map(filled, examples)])

    center = np.median(levels, axis=0)
    within_series = np.quantile(spreads, 0.75, axis=0)
    between_series = np.quantile(np.abs(levels - center), 0.9, axis=0)
    spread = np.maximum(within_series, between_series / 8)

    # A channel that is flat in most series takes its largest spread, or else 1.
    negligible = 1e-12 * np.abs(center) + 1e-100
    spread = np.where(spread > negligible, spread, spreads.max(axis=0))
    return center, np.where(spread > negligible, spread, 1.0)


@dataclass(frozen=True, eq=False)
class Filters(Stored):
    """The filters at some dilations, with the thresholds that pool their outputs.

    Attributes
    ----------
    center, spread : ndarray
        The level and the unit of each channel.
    dilations : ndarray
        The distances between neighbouring taps, in points.
    counts : ndarray
        How many thresholds a filter has at each dilation.
    channels : ndarray
        Dilations x filters x channels, true for the channels that a filter adds up.
    thresholds : ndarray
        All thresholds end to end: by dilation, and within that by filter.
    """

    center: Annotated[Floats, Array("features")]
    spread: Annotated[Floats, Array("features", 1e-100)]
    dilations: Annotated[
        Ints, Array("dilations", 1, MOST_POINTS // _FILTER_SPAN, np.int64)
    ]
    counts: Annotated[Ints, Array("dilations", 1, 1000, np.int64)]
    channels: Annotated[Bools, Array(f"dilations {_FILTERS} features", 0, 1, bool)]
    thresholds: Annotated[Ints, Array("thresholds", -(2**30), 2**30, np.int32)]

    @classmethod
    def fit(cls, examples: np.ndarray, rng: np.random.Generator) -> Self:
        """Set the scales, dilations, channels and thresholds from some series.

        A filter's thresholds are quantiles of its output on one random example.
        """
        from protolvq.kinds.series.kernels import response

        center, spread = channel_scales(examples)
        dilations, counts = _spaced_dilations(examples)
        channels = _random_channels(len(dilations), len(center), rng)
        quantiles = _even_quantiles(_FILTERS * _THRESHOLDS_PER_FILTER)

        thresholds = np.empty(len(quantiles), np.int32)
        start = 0
        for index, dilation in enumerate(dilations):
            for filter_index in range(_FILTERS):
                example = examples[rng.integers(len(examples))]
                steps = _quantized(example, center, spread)
                used = channels[index, filter_index]
                output = np.sort(response(steps, dilation, filter_index, used))

                end = start + int(counts[index])
                ranks = (quantiles[start:end] * len(output)).astype(np.int64)
                thresholds[start:end] = output[ranks]
                start = end
        return cls(center, spread, dilations, counts, channels, thresholds)

    def __call__(self, series: Floats) -> Floats:
        """Compute one series' features, three for each threshold."""
        from protolvq.kinds.series.kernels import pooled

        steps = _quantized(series, self.center, self.spread)
        features: Floats = pooled(
            steps, self.dilations, self.counts, self.channels, self.thresholds
        )
        return features.ravel()

    def verify(self) -> None:
        # The compiled loops check no bounds, so all that they index is checked here.
        most_channels = self.channels.sum(axis=2).max()
        require(most_channels <= _MOST_CHANNELS_PER_FILTER, "channels")
        require(len(self.thresholds) == _FILTERS * self.counts.sum(), "thresholds")


@dataclass(frozen=True, eq=False)
class Convolutions(Stored):
    """Filters on a series' values, and others on its slopes."""

    values: Filters
    slopes: Filters

    @classmethod
    def fit(cls, examples: np.ndarray, rng: np.random.Generator) -> Self:
        """Set both sets of filters from some series."""
        on_values = Filters.fit(examples, rng)
        on_slopes = Filters.fit(object_array(map(_slopes, examples)), rng)
        return cls(on_values, on_slopes)

    def __call__(self, series: Floats) -> Floats:
        """Compute one series' features: those of its values, then of its slopes."""
        return np.concatenate([self.values(series), self.slopes(_slopes(series))])


def _slopes(series: Floats) -> Floats:
    return np.diff(filled(series))


def _quantized(series: Floats, center: Floats, spread: Floats) -> Ints:
    """Give a series in whole steps from each channel's center."""
    scaled = (filled(series) - center[:, None]) / spread[:, None] * _STEPS_PER_SPREAD
    steps: Floats = np.rint(scaled.clip(-_MOST_STEPS, _MOST_STEPS))
    return steps.astype(np.int32, order="C")


def _spaced_dilations(examples: np.ndarray) -> tuple[Ints, Ints]:
    """Space a filter's thresholds over dilations that grow exponentially.

    Gives the distinct dilations, and the number of thresholds at each.
    """
    lengths = [series.shape[1] for series in examples]
    length = np.quantile(lengths, _LENGTH_QUANTILE)
    largest = max((length - 1) / _FILTER_SPAN, 1)
    dilations = np.geomspace(1, largest, _THRESHOLDS_PER_FILTER).astype(np.int64)
    return np.unique(dilations, return_counts=True)


def _random_channels(
    n_dilations: int, n_channels: int, rng: np.random.Generator
) -> Bools:
    """Draw the channels of each filter, as a mask of dilations x filters x channels.

    Their number is uniform in its logarithm.
    """
    largest_exponent = np.log2(min(n_channels, _MOST_CHANNELS_PER_FILTER) + 1)
    exponents = rng.uniform(0, largest_exponent, (n_dilations, _FILTERS, 1))
    sizes = (2**exponents).astype(np.int64)
    permutations = rng.random((n_dilations, _FILTERS, n_channels)).argsort(axis=2)
    is_used: Bools = permutations < sizes
    return is_used


def _even_quantiles(count: int) -> Floats:
    """Give the fractional parts of the first multiples of the golden ratio.

    They cover (0, 1) evenly, however few are taken.
    """
    multiples: Floats = np.arange(1, count + 1) * (1 + 5**0.5) / 2
    return multiples % 1
