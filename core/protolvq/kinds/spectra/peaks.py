"""What is learned from the training spectra of a fold: a reference to align to, and the peaks to read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self, cast

import numpy as np
import scipy.fft
from pydantic import Field
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array, Bounded, Stored, require

_MOST_PEAKS = 500
_MOST_REFERENCES = 400
# In standard errors of the mean spectrum where it has no peaks.
_LEAST_PROMINENCE = 8
_FEW_POINTS = 500
# As shares of the mass: how far a spectrum is searched for, and the least error that is not put right silently.
_SEARCHED, _TOLERATED = 0.03, 0.004
_READING_REACH = 0.25


class Aligned(NamedTuple):
    """A spectrum on the reference's axis, the points by which it was moved there, and how alike the two then are."""

    signal: Floats
    shift: float
    likeness: float


def _pattern(signal: Floats, width: float) -> Floats:
    """Roots keep one high peak from deciding, and without the slow part only the peaks count."""
    roots = np.sqrt(np.nan_to_num(signal).clip(0), dtype=np.float64)
    pattern = roots - uniform_filter1d(roots, max(3, int(8 * width)))
    return np.asarray(pattern / (np.sqrt(np.einsum("p,p->", pattern, pattern)) or 1.0))


@dataclass(frozen=True, eq=False)
class Peaks(Stored):
    """`reference` is the mean training spectrum, and `places` are its peaks, as points of the axis."""

    preprocessing: Preprocessing
    reference: Annotated[Floats, Array("points", 0)]
    places: Annotated[Ints, Array("features", below="points")]

    @classmethod
    def fit(cls, preprocessing: Preprocessing, signals: Floats) -> Self:
        """Learn from processed spectra. No label is looked at."""
        from scipy.signal import find_peaks

        signals = signals[:: -(-len(signals) // _MOST_REFERENCES)]
        rough = cls(
            preprocessing,
            np.sqrt(np.nan_to_num(signals).clip(0)).mean(axis=0, dtype=np.float64) ** 2,
            np.zeros(1, np.int64),
        )
        roots = np.sqrt(
            np.nan_to_num([rough.align(each).signal for each in signals]).clip(0)
        )
        mean, width = roots.mean(axis=0), preprocessing.width
        if preprocessing.count <= _FEW_POINTS:
            return cls(
                preprocessing, (mean**2).round(4), np.arange(preprocessing.count)
            )
        # With its spread, a peak that only a few spectra have stands out too.
        spread = roots.std(axis=0)
        # A ripple that noise explains would only read the baseline, and turn the label when that changes.
        ripple = (
            _LEAST_PROMINENCE * float(np.quantile(spread, 0.25)) / np.sqrt(len(roots))
        )
        places, found = find_peaks(
            gaussian_filter1d(mean + spread, width / 8),
            distance=max(1, width),
            prominence=ripple,
        )
        places = np.sort(
            places[np.argsort(-found["prominences"], kind="stable")[:_MOST_PEAKS]]
        )
        return cls(
            preprocessing,
            (mean**2).round(4),
            places if len(places) else np.array([mean.argmax()]),
        )

    @cached_property
    def names(self) -> list[str]:
        """Each peak's m/z, with enough digits to tell it from the next point."""
        digits = max(
            1,
            int(np.ceil(-np.log10(self.preprocessing.low * self.preprocessing.step)))
            + 1,
        )
        return [
            f"m/z {mass:.{digits}f}" for mass in self.preprocessing.axis[self.places]
        ]

    @cached_property
    def _transform(self) -> tuple[int, int, np.ndarray]:
        reach = min(
            int(_SEARCHED / self.preprocessing.step), self.preprocessing.count // 4
        ) * (self.preprocessing.count > _FEW_POINTS)
        length = scipy.fft.next_fast_len(self.preprocessing.count + reach + 2, True)
        return (
            reach,
            length,
            scipy.fft.rfft(
                _pattern(self.reference, self.preprocessing.width), length
            ).conj(),
        )

    def align(self, signal: Floats) -> Aligned:
        """Move a spectrum to where it best matches the reference."""
        reach, length, transform = self._transform
        matches = scipy.fft.irfft(
            scipy.fft.rfft(_pattern(signal, self.preprocessing.width), length)
            * transform,
            length,
        )
        lag = int(matches[np.arange(-reach, reach + 1)].argmax()) - reach
        before, best, after = matches[[lag - 1, lag, lag + 1]]
        # The top of the parabola through the best three lies between the points.
        shift = (
            lag
            + float(
                np.clip(
                    (before - after) / min(2 * (before - 2 * best + after), -1e-12),
                    -0.5,
                    0.5,
                )
            )
            if reach
            else 0.0
        )
        points = np.arange(len(signal))
        return Aligned(np.interp(points + shift, points, signal), shift, float(best))

    def intensities(self, aligned: Floats) -> Floats:
        """Give each peak's processed intensity: the root of its height, over the mean of that for all peaks."""
        reach = int(_READING_REACH * self.preprocessing.width + 0.5) * (
            self.preprocessing.count > _FEW_POINTS
        )
        roots = np.sqrt(
            maximum_filter1d(np.nan_to_num(aligned), 2 * reach + 1)[self.places].clip(0)
        )
        covered = ~np.isnan(aligned[self.places])
        # Where part of the axis is lacking, the mean is compared with the reference's over the same part.
        usual = np.sqrt(self.reference[self.places])
        level = roots.sum() / max(usual[covered].sum(), 1e-30) * usual.mean()
        return np.asarray(
            np.where(covered, roots / (level or 1.0), usual / (usual.mean() or 1.0))
        )

    def table(self, signals: Floats) -> Floats:
        """Give spectra x peaks."""
        return np.array([self.intensities(self.align(each).signal) for each in signals])

    def verify(self) -> None:
        require(len(self.reference) == self.preprocessing.count, "reference")


@dataclass(frozen=True, eq=False)
class SpectrumCheck(Check, tag="spectrum"):
    """Finds spectra that lack part of the peaks in use, lie too far off, or are unlike the reference.

    `most_shift` is a share of the mass.
    """

    most_shift: Bounded
    least_likeness: Annotated[float, Field(ge=-1, le=1)]

    @classmethod
    def fit(cls, peaks: Peaks, signals: Floats) -> Self:
        """Learn the limits from training spectra. Quantiles keep a few bad ones from setting them."""
        shifts, likenesses = np.array(
            [
                peaks.align(each)[1:]
                for each in signals[:: -(-len(signals) // _MOST_REFERENCES)]
            ]
        ).T
        shift = max(
            _TOLERATED,
            2 * float(np.quantile(np.abs(shifts), 0.9)) * peaks.preprocessing.step,
        )
        # Each spectrum is part of the reference, which flatters it where they are few.
        likeness = (
            0.5 * float(np.quantile(likenesses, 0.1)) * (1 - len(signals) ** -0.5)
        )
        return cls(shift, likeness if peaks.preprocessing.count > _FEW_POINTS else -1.0)

    def reason(self, peaks: Peaks, signal: Floats, used: Ints) -> str | None:
        """Say what is wrong with one spectrum. `used` are the points at which a model reads it."""
        aligned, shift, likeness = peaks.align(signal)
        # A peak at the very end of the axis may be lost to a tolerated shift.
        inner = used[np.minimum(used, len(signal) - used) > 2 * abs(shift) + 2]
        if len(lacking := peaks.preprocessing.axis[inner[np.isnan(aligned[inner])]]):
            return f"It lacks part of the range that the model reads: m/z {lacking[0]:.5g} to {lacking[-1]:.5g}."
        if likeness < self.least_likeness:
            return (
                "Its peaks are not those of the training spectra. "
                "It may be noise, another kind of sample, or its calibration is far off."
            )
        if abs(error := shift * peaks.preprocessing.step) > self.most_shift:
            ppm = round(1e6 * error, -2)
            return f"Its calibration is too far off, by about {ppm:+.0f} ppm. Calibrate the instrument again."
        return None

    def flags(self, objects: Measured) -> Flags:
        space = cast(Any, objects.space)
        reasons = (
            self.reason(space.peaks, signal, space.used) for signal in objects.values
        )
        return Flags({row: reason for row, reason in enumerate(reasons) if reason})
