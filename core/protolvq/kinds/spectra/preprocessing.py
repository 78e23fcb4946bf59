"""What is done to each spectrum by itself: resample, smooth, remove the baseline and normalise.

The common axis is even in the logarithm of m/z, where a peak has the same width everywhere and an error of
calibration is a plain shift. It follows from the instrument alone, so it is chosen once, before any labels are read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError
from protolvq.kinds.spectra.spectrum import is_peak_list
from protolvq.stored import Bounded, Positive, Share, Stored, require

_MOST_POINTS = 16_000
_POINTS_PER_WIDTH = 8
_SAMPLED = 15
# Below a twentieth of the highest mass lie the ions of the matrix, unless a range is asked for.
_LOWEST_SHARE = 0.05
# Relative widths at half height. Lists of peaks do not show theirs, so they get a linear time of flight's.
_LISTED_WIDTH, _WIDEST = 0.002, 0.02
_SMOOTHING, _BASELINE_REACH = 0.2, 8
_FEW_POINTS = 500
# Gaussian noise reaches about 4.
_NOISE_PEAKINESS = 7.0


def remove_baseline(signal: Floats, reach: int) -> Floats:
    """Subtract the SNIP baseline, which clips each point to the mean of its neighbours at shrinking distances."""
    baseline = np.pad(signal, reach, "edge")
    for distance in np.unique(np.geomspace(1, reach, 24).astype(int))[::-1].tolist():
        inner = baseline[distance:-distance]
        np.minimum(
            inner, (baseline[: -2 * distance] + baseline[2 * distance :]) / 2, out=inner
        )
    return np.asarray(signal - baseline[reach:-reach])


def _peak_width(spectrum: Floats, low: float, high: float) -> float:
    """The relative width at half height of a spectrum's most prominent peaks."""
    from scipy.signal import find_peaks, peak_widths

    mz, intensity = spectrum[:, (spectrum[0] >= low) & (spectrum[0] <= high)].astype(
        np.float64
    )
    if is_peak_list(spectrum) or len(mz) < 5:
        return _LISTED_WIDTH
    intensity = gaussian_filter1d(intensity, 0.5 + len(mz) / 40_000)
    peaks, found = find_peaks(intensity, prominence=0, wlen=max(5, len(mz) // 25))
    if not len(best := np.argsort(-found["prominences"])[:15]):
        return _LISTED_WIDTH
    bases = tuple(
        found[name][best] for name in ("prominences", "left_bases", "right_bases")
    )
    left, right = (
        np.interp(side, np.arange(len(mz)), mz)
        for side in peak_widths(intensity, peaks[best], 0.5, bases)[2:]
    )
    return float(np.median(np.log(right / left)))


def _peakiness(signal: Floats) -> float:
    """How far the highest peaks stand above the scatter of the rest."""
    low, middle, high, top = np.quantile(
        signal[~np.isnan(signal)], [0.25, 0.5, 0.75, 0.999]
    )
    return float((top - middle) / max((high - low) / 1.35, 1e-6 * top, 1e-30))


class Processed(NamedTuple):
    """A spectrum on the common axis, with NaN where it has no points; and what is wrong with it, if anything."""

    signal: Floats
    saturation: float
    fault: str | None


@dataclass(frozen=True, eq=False)
class Preprocessing(Stored):
    """The axis has `count` points from `low` to `high`.

    Attributes
    ----------
    width : float
        A typical peak's width at half height, in points of the axis.
    least_peakiness, most_saturation : float
        The limits for a spectrum that is only noise, and for the share of its points that are at its maximum.
    """

    low: Positive
    high: Positive
    count: Annotated[int, Field(ge=2, le=_MOST_POINTS)]
    width: Annotated[float, Field(gt=0, le=_MOST_POINTS)]
    least_peakiness: Bounded = 0
    most_saturation: Share = 1

    @classmethod
    def fit(cls, spectra: np.ndarray, mz_range: Sequence[float] | None) -> Self:
        """Choose the axis and the limits from some of the spectra."""
        some = spectra[:: -(-len(spectra) // _SAMPLED)]
        are_lists = 2 * sum(map(is_peak_list, some)) > len(some)
        starts, ends = np.array([each[0, [0, -1]] for each in spectra], np.float64).T
        low, high = (
            (starts.min() * 0.99, ends.max() * 1.01)
            if are_lists
            else (np.median(starts), np.median(ends))
        )
        low, high = (
            (max(low, mz_range[0]), min(high, mz_range[1]))
            if mz_range
            else (max(low, _LOWEST_SHARE * high * (not are_lists)), high)
        )
        if high < 1.001 * low:
            raise InvalidInputError(
                f"mz_range: the spectra reach from {starts.min():g} to {ends.max():g}, so it leaves nothing."
            )
        span = np.log(high / low)
        width = min(
            float(np.median([_peak_width(each, low, high) for each in some])), _WIDEST
        )
        points = (
            np.inf
            if are_lists
            else np.median(
                [((each[0] >= low) & (each[0] <= high)).sum() for each in some]
            )
        )
        count = int(
            np.clip(
                min(_POINTS_PER_WIDTH * span / max(width, 1e-9), points),
                2,
                _MOST_POINTS,
            )
        )
        plain = cls(
            float(low),
            float(high),
            count,
            max(float(width / span * count), 2.0 * (points > _FEW_POINTS), 0.5),
        )
        found = [each for each in map(plain.process, some) if each.fault is None]
        if not found or points <= _FEW_POINTS:
            return plain
        peakiness = min(
            _NOISE_PEAKINESS,
            float(np.median([_peakiness(each.signal) for each in found])) / 2,
        )
        saturation = max(
            0.002, 3 * float(np.median([each.saturation for each in found]))
        )
        return replace(
            plain, least_peakiness=peakiness, most_saturation=min(saturation, 1)
        )

    @cached_property
    def step(self) -> float:
        """The distance between two points of the axis, in the logarithm of m/z."""
        return float(np.log(self.high / self.low) / (self.count - 1))

    @cached_property
    def axis(self) -> Floats:
        """Each point's m/z."""
        return np.geomspace(self.low, self.high, self.count)

    def _resampled(self, places: Floats, intensity: Floats) -> Floats:
        """The mean over each cell of the axis, so that a finer spectrum loses nothing and a coarser one no height."""
        areas = np.append(
            0, np.cumsum(np.diff(places) * (intensity[1:] + intensity[:-1]) / 2)
        )
        edges = (np.arange(self.count + 1) - 0.5).clip(places[0], places[-1])
        widths = np.diff(edges)
        means = np.diff(np.interp(edges, places, areas)) / np.maximum(widths, 1e-6)
        return np.where(widths > 1e-6, means, np.nan)

    def _drawn(self, places: Floats, intensity: Floats) -> Floats:
        """A list of peaks as a profile, in which each has the usual width."""
        nearest, inside = (
            np.rint(places).astype(np.int64),
            (places > -0.5) & (places < self.count - 0.5),
        )
        spikes = np.bincount(
            nearest[inside], intensity[inside].clip(0), self.count
        ).astype(np.float64)
        return np.asarray(gaussian_filter1d(spikes, self.width / 2.355))

    def process(self, spectrum: Floats) -> Processed:
        """Bring one spectrum onto the axis, free of its baseline and its gain."""
        places = np.log(spectrum[0].astype(np.float64) / self.low) / self.step
        intensity = spectrum[1].astype(np.float64)
        within, is_list = (
            intensity[(places >= -0.5) & (places <= self.count - 0.5)],
            is_peak_list(spectrum),
        )
        signal = (
            self._drawn(places, intensity)
            if is_list
            else self._resampled(places, intensity)
        )
        covered = np.flatnonzero(~np.isnan(signal))
        if not len(within) or not len(covered):
            return Processed(
                np.full(self.count, np.nan),
                0,
                f"It has no points from m/z {self.low:.5g} to {self.high:.5g}.",
            )
        part = slice(covered[0], covered[-1] + 1)
        if not is_list:
            smooth = gaussian_filter1d(
                signal[part], _SMOOTHING * self.width, mode="nearest"
            )
            signal[part] = remove_baseline(
                smooth, max(2, int(_BASELINE_REACH * self.width))
            )
        level = np.sqrt(signal[part].clip(0)).mean() ** 2
        if level <= 1e-7 * np.abs(within).max() * (not is_list) or (
            np.ptp(within) == 0 and not is_list
        ):
            return Processed(
                signal * 0,
                0,
                "It is flat, as a failed acquisition or an empty spot is.",
            )
        signal, at_top = signal / level, int((within == within.max()).sum())
        saturation, fault = at_top / len(within) * (at_top > 4 and not is_list), None
        if saturation > self.most_saturation:
            fault = "It is saturated: its highest peaks are cut off flat. Measure it again with less laser or sample."
        elif _peakiness(signal) < self.least_peakiness:
            fault = "It holds only noise: no peak stands out."
        return Processed(signal, saturation, fault)

    def table(self, spectra: np.ndarray) -> tuple[Floats, dict[int, str]]:
        """Give spectra x points, and by row what is wrong with a spectrum."""
        table, faults = (
            np.empty((len(spectra), self.count), np.float32),
            dict[int, str](),
        )
        for row, spectrum in enumerate(spectra):
            table[row], _, fault = self.process(spectrum)
            faults |= {row: fault} if fault else {}
        return table, faults

    def outline(self, signal: Floats, most: int = 1500) -> Floats:
        """Thin a spectrum for drawing, without losing a peak."""
        step = -(-self.count // most)
        return np.asarray(
            maximum_filter1d(np.nan_to_num(signal).astype(np.float64), step)[
                ::step
            ].round(3)
        )

    def outline_axis(self, most: int = 1500) -> Floats:
        """Give the m/z of the points that `outline` keeps."""
        return self.axis[:: -(-self.count // most)].round(3)

    def verify(self) -> None:
        require(self.high > self.low, "high")
