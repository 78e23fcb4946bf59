"""What is done to each spectrum alone: resample, smooth, remove the baseline, scale.

The common axis is even in the logarithm of m/z, where a peak has the same width
everywhere and an error of calibration is a plain shift. It follows from the instrument
alone, so it is chosen once, before any labels are read. A coarse table keeps its own
columns as the axis; see `bins.py`.

A spectrum on that axis is called a signal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from protolvq.dataset.arrays import Bools, Floats
from protolvq.errors import InvalidInputError
from protolvq.kinds.spectra.bins import above_running_quartile, binned, places_among
from protolvq.kinds.spectra.spectrum import is_peak_list, thinned
from protolvq.stored import Bounded, Positive, Share, Stored, require

# The axis is chosen on at most this many spectra.
_SAMPLED_SPECTRA = 15
_MOST_POINTS = 16_000
_POINTS_PER_WIDTH = 8
# Spectra with no more points than this are a coarse table, with a peak in each column.
_FEW_POINTS = 500
# Below this share of the highest mass lie the ions of the matrix.
_LOWEST_SHARE = 0.05
_MOST_POINTS_DRAWN = 1500

# A width is that of a peak at half its height, as a share of its mass. Lists of peaks
# do not show theirs, so they get that of a linear time-of-flight instrument.
_LISTED_WIDTH = 0.002
_LARGEST_WIDTH = 0.02
# A profile's width is the median over this many of its most prominent peaks.
_MEASURED_PEAKS = 15
# In peak widths: the smoothing's standard deviation, and how far the baseline looks.
_SMOOTHING = 0.2
_BASELINE_REACH = 8
_BASELINE_PASSES = 24

# A Gaussian's width at half height and its interquartile range, in standard deviations.
_GAUSSIAN_WIDTH = 2.355
_GAUSSIAN_IQR = 1.35

# Gaussian noise reaches a peakiness of about 4.
_NOISE_PEAKINESS = 7.0
# A profile is flat if its level is at most this share of its largest intensity.
_FLAT_LEVEL = 1e-7
# A profile with so few points at its maximum is never saturated, nor with this share.
_HARMLESS_POINTS_AT_TOP = 4
_HARMLESS_SATURATION = 0.002

_FLAT = "It is flat, as a failed acquisition or an empty spot is."
_NOISE = "It holds only noise: no peak stands out."
_SATURATED = (
    "It is saturated: its highest peaks are cut off flat. "
    "Measure it again with less laser or sample."
)


class Processed(NamedTuple):
    """One processed spectrum.

    Attributes
    ----------
    signal : ndarray
        Its intensities on the common axis, with NaN where it has no points.
    saturation : float
        The share of its points that are at its maximum.
    fault : str or None
        What is wrong with it, if anything.
    """

    signal: Floats
    saturation: float
    fault: str | None


@dataclass(frozen=True, eq=False)
class Preprocessing(Stored):
    """The common axis, and the limits for a sound spectrum.

    Attributes
    ----------
    low, high : float
        The m/z of the axis's first and last point.
    count : int
        The number of its points.
    width : float
        A typical peak's width at half height, in points of the axis.
    least_peakiness : float
        Below this, a spectrum is only noise.
    most_saturation : float
        The largest share of a spectrum's points that may be at its maximum.
    bins : list of float or None
        The m/z of a coarse table's columns, which are then the axis.
    """

    low: Positive
    high: Positive
    count: Annotated[int, Field(ge=2, le=_MOST_POINTS)]
    width: Annotated[float, Field(gt=0, le=_MOST_POINTS)]
    least_peakiness: Bounded = 0
    most_saturation: Share = 1
    bins: list[Positive] | None = None

    @classmethod
    def fit(cls, spectra: np.ndarray, mz_range: Sequence[float] | None) -> Self:
        """Choose the axis and the limits from some of the spectra."""
        sample = thinned(spectra, _SAMPLED_SPECTRA)
        are_lists = 2 * sum(map(is_peak_list, sample)) > len(sample)
        low, high = _mass_range(spectra, mz_range, are_lists=are_lists)
        n_measured = np.inf if are_lists else _median_points(sample, low, high)
        if n_measured <= _FEW_POINTS:
            bins = _columns(sample, low, high)
            return cls(bins[0], bins[-1], len(bins), width=1, bins=bins)

        span = np.log(high / low)
        widths = [_peak_width(spectrum, low, high) for spectrum in sample]
        relative_width = min(float(np.median(widths)), _LARGEST_WIDTH)
        # The axis resolves a peak, but is never finer than the profiles themselves.
        n_needed = _POINTS_PER_WIDTH * span / max(relative_width, 1e-9)
        count = int(np.clip(min(n_needed, n_measured), 2, _MOST_POINTS))
        width = max(float(relative_width / span * count), 2.0)
        return cls(float(low), float(high), count, width)._with_limits(sample)

    def _with_limits(self, spectra: np.ndarray) -> Self:
        """Set the limits for noise and saturation, well beyond a typical spectrum."""
        sound = [result for result in map(self.process, spectra) if not result.fault]
        if not sound:
            return self
        peakiness = np.median([_peakiness(result.signal) for result in sound])
        saturation = np.median([result.saturation for result in sound])
        most_saturation = max(_HARMLESS_SATURATION, 3 * float(saturation))
        return replace(
            self,
            least_peakiness=min(_NOISE_PEAKINESS, float(peakiness) / 2),
            most_saturation=min(most_saturation, 1),
        )

    @cached_property
    def step(self) -> float:
        """The distance between two points of the axis, in the logarithm of m/z."""
        return float(np.log(self.high / self.low) / (self.count - 1))

    @cached_property
    def axis(self) -> Floats:
        """Each point's m/z."""
        if self.bins is not None:
            return np.array(self.bins)
        return np.geomspace(self.low, self.high, self.count)

    @property
    def is_peak_table(self) -> bool:
        """Whether the axis has so few points that each counts as a peak."""
        return self.count <= _FEW_POINTS

    def table(self, spectra: np.ndarray) -> tuple[Floats, dict[int, str]]:
        """Give spectra x points, and by row what is wrong with a spectrum."""
        signals = np.empty((len(spectra), self.count), np.float32)
        faults = {}
        for row, spectrum in enumerate(spectra):
            result = self.process(spectrum)
            signals[row] = result.signal
            if result.fault:
                faults[row] = result.fault
        return signals, faults

    def process(self, spectrum: Floats) -> Processed:
        """Bring one spectrum onto the axis, free of its baseline and its gain."""
        places = self._places(spectrum[0].astype(np.float64))
        intensity = spectrum[1].astype(np.float64)
        in_range = intensity[(places >= -0.5) & (places <= self.count - 0.5)]
        is_list = is_peak_list(spectrum)
        if is_list:
            signal = self._as_profile(places, intensity)
        elif self.bins is not None:
            signal = binned(places, intensity, self.count)
        else:
            signal = self._resampled(places, intensity)

        known = np.flatnonzero(~np.isnan(signal))
        if not len(in_range) or not len(known):
            fault = f"It has no points from m/z {self.low:.5g} to {self.high:.5g}."
            return Processed(np.full(self.count, np.nan), 0, fault)
        covered = slice(known[0], known[-1] + 1)
        if not is_list:
            signal[covered] = self._above_baseline(signal[covered])

        # The square of the mean root, which a few high peaks move little.
        level = np.sqrt(np.abs(signal[covered])).mean() ** 2
        if _is_flat(level, in_range, is_list=is_list):
            return Processed(signal * 0, 0, _FLAT)
        signal = signal / level
        saturation = 0.0 if is_list else _saturation(in_range)
        return Processed(signal, saturation, self._fault(signal, saturation))

    def _places(self, mz: Floats) -> Floats:
        """Tell where masses lie, counted in points of the axis."""
        if self.bins is not None:
            return places_among(mz, self.axis)
        return np.asarray(np.log(mz / self.low) / self.step)

    def _resampled(self, places: Floats, intensity: Floats) -> Floats:
        """Give a profile's mean over each cell of the axis, or NaN where it has none.

        That way a finer spectrum loses nothing, and a coarser one no height.
        """
        trapezoids = np.diff(places) * (intensity[1:] + intensity[:-1]) / 2
        areas = np.append(0, np.cumsum(trapezoids))
        edges = (np.arange(self.count + 1) - 0.5).clip(places[0], places[-1])
        widths = np.diff(edges)
        cell_areas = np.diff(np.interp(edges, places, areas))
        means = cell_areas / np.maximum(widths, 1e-6)
        return np.where(widths > 1e-6, means, np.nan)

    def _as_profile(self, places: Floats, intensity: Floats) -> Floats:
        """Draw a list of peaks as a profile, in which each has the usual width."""
        nearest = np.rint(places).astype(np.int64)
        is_inside = (places > -0.5) & (places < self.count - 0.5)
        heights = intensity[is_inside].clip(0)
        spikes = np.bincount(nearest[is_inside], heights, minlength=self.count)
        sigma = self.width / _GAUSSIAN_WIDTH
        return np.asarray(gaussian_filter1d(spikes.astype(np.float64), sigma))

    def _above_baseline(self, signal: Floats) -> Floats:
        """Smooth a profile, and subtract its baseline."""
        if self.bins is not None:
            return above_running_quartile(signal)
        smooth = gaussian_filter1d(signal, _SMOOTHING * self.width, mode="nearest")
        reach = max(2, int(_BASELINE_REACH * self.width))
        return remove_baseline(smooth, reach)

    def _fault(self, signal: Floats, saturation: float) -> str | None:
        if saturation > self.most_saturation:
            return _SATURATED
        if _peakiness(signal) < self.least_peakiness:
            return _NOISE
        return None

    def outline(self, signal: Floats) -> Floats:
        """Thin a signal for drawing, without losing a peak."""
        stride = self._outline_stride
        heights = np.nan_to_num(signal).astype(np.float64)
        maxima = maximum_filter1d(heights, stride)
        return np.asarray(maxima[::stride].round(3))

    def outline_axis(self) -> Floats:
        """Give the m/z of the points that `outline` keeps."""
        return self.axis[:: self._outline_stride].round(3)

    @property
    def _outline_stride(self) -> int:
        return math.ceil(self.count / _MOST_POINTS_DRAWN)

    def verify(self) -> None:
        require(self.high > self.low, "high")
        if self.bins is not None:
            require(len(self.bins) == self.count and self.is_peak_table, "bins")
            require((np.diff(self.bins) > 0).all(), "bins")


def remove_baseline(signal: Floats, reach: int) -> Floats:
    """Subtract the SNIP baseline (Ryan and others 1988).

    It clips each point to the mean of two neighbours, at distances that shrink from
    `reach` to 1.
    """
    distances = np.geomspace(1, reach, _BASELINE_PASSES).astype(int)
    baseline = np.pad(signal, reach, "edge")
    for distance in np.unique(distances)[::-1].tolist():
        inner = baseline[distance:-distance]
        left = baseline[: -2 * distance]
        right = baseline[2 * distance :]
        np.minimum(inner, (left + right) / 2, out=inner)
    return np.asarray(signal - baseline[reach:-reach])


def _mass_range(
    spectra: np.ndarray, mz_range: Sequence[float] | None, *, are_lists: bool
) -> tuple[float, float]:
    """Choose the ends of the axis: within `mz_range`, or else above the matrix."""
    extents = [spectrum[0, [0, -1]] for spectrum in spectra]
    starts, ends = np.array(extents, np.float64).T
    if are_lists:
        # A list begins and ends with a peak, which needs room on both sides.
        low = starts.min() * 0.99
        high = ends.max() * 1.01
    else:
        low = np.median(starts)
        high = np.median(ends)

    if mz_range:
        low = max(low, mz_range[0])
        high = min(high, mz_range[1])
    elif not are_lists:
        low = max(low, _LOWEST_SHARE * high)
    if high < 1.001 * low:
        raise InvalidInputError(
            f"mz_range: the spectra reach from {starts.min():g} to {ends.max():g}, "
            "so it leaves nothing."
        )
    return low, high


def _is_within(spectrum: Floats, low: float, high: float) -> Bools:
    return np.asarray((spectrum[0] >= low) & (spectrum[0] <= high))


def _median_points(spectra: np.ndarray, low: float, high: float) -> float:
    """Count the points that a typical spectrum has from `low` to `high`."""
    counts = [_is_within(spectrum, low, high).sum() for spectrum in spectra]
    return float(np.median(counts))


def _columns(spectra: np.ndarray, low: float, high: float) -> list[float]:
    """Give the m/z of a coarse table. Its fullest row lacks none of them."""
    axes = [np.unique(each[0, _is_within(each, low, high)]) for each in spectra]
    fullest = max((axis for axis in axes if len(axis) <= _FEW_POINTS), key=len)
    if len(fullest) < 2:
        raise InvalidInputError(
            f"mz_range: the spectra have fewer than two points from m/z {low:g} to "
            f"{high:g}. Give a wider range."
        )
    return [float(mass) for mass in fullest]


def _peak_width(spectrum: Floats, low: float, high: float) -> float:
    """Measure the relative width at half height of the most prominent peaks."""
    from scipy.signal import find_peaks, peak_widths

    mz, intensity = spectrum[:, _is_within(spectrum, low, high)].astype(np.float64)
    if is_peak_list(spectrum) or len(mz) < 5:
        return _LISTED_WIDTH
    # The more points there are, the more they are smoothed.
    intensity = gaussian_filter1d(intensity, sigma=0.5 + len(mz) / 40_000)
    window = max(5, len(mz) // 25)
    peaks, properties = find_peaks(intensity, prominence=0, wlen=window)
    best = np.argsort(-properties["prominences"])[:_MEASURED_PEAKS]
    if not len(best):
        return _LISTED_WIDTH

    prominence_data = tuple(
        properties[name][best] for name in ("prominences", "left_bases", "right_bases")
    )
    _, _, left_places, right_places = peak_widths(
        intensity, peaks[best], rel_height=0.5, prominence_data=prominence_data
    )
    places = np.arange(len(mz))
    left = np.interp(left_places, places, mz)
    right = np.interp(right_places, places, mz)
    return float(np.median(np.log(right / left)))


def _peakiness(signal: Floats) -> float:
    """Tell how far the highest peaks stand out, in standard deviations of the rest."""
    known = signal[~np.isnan(signal)]
    lower, median, upper, top = np.quantile(known, [0.25, 0.5, 0.75, 0.999])
    scatter = max((upper - lower) / _GAUSSIAN_IQR, 1e-6 * top, 1e-30)
    return float((top - median) / scatter)


def _is_flat(level: float, intensity: Floats, *, is_list: bool) -> bool:
    """Tell whether nothing is left of a spectrum. `intensity` is as it was measured."""
    if is_list:
        return level <= 0
    is_negligible = level <= _FLAT_LEVEL * np.abs(intensity).max()
    return bool(is_negligible or np.ptp(intensity) == 0)


def _saturation(intensity: Floats) -> float:
    """Give the share of a profile's points that are at its maximum."""
    n_at_top = int((intensity == intensity.max()).sum())
    if n_at_top <= _HARMLESS_POINTS_AT_TOP:
        return 0.0
    return n_at_top / len(intensity)
