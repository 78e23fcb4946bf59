"""What is learned from the training spectra of a fold.

That is a reference to align each signal to, and the peaks at which to read it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.spectra.candidates import find_candidates
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.spectrum import thinned
from protolvq.stored import Array, Stored, require

MOST_REFERENCES = 400
"""The most spectra from which the reference and the limits of its check are learned."""
# How far a spectrum may be moved to match the reference, as a share of the mass.
_LARGEST_SHIFT = 0.03
# In peak widths: how far from its place a peak's top is looked for, and the window
# whose mean is a signal's slow part.
_READING_REACH = 0.25
_TREND_WINDOW = 8
# In peak widths: how far from its top a peak's flanks reach.
_FLANK_REACH = 1.25


class Aligned(NamedTuple):
    """A signal that was moved to match the reference.

    `shift` is the move in points of the axis, and `likeness` the cosine between the
    two patterns of peaks after it.
    """

    signal: Floats
    shift: float
    likeness: float


class _Search(NamedTuple):
    """What all alignments to one reference share.

    `reach` is the largest shift in points. `transform` is the conjugate Fourier
    transform of the reference's pattern, padded to `length` points.
    """

    reach: int
    length: int
    transform: np.ndarray


@dataclass(frozen=True, eq=False)
class Peaks(Stored):
    """Turns signals into a table of peak intensities.

    Attributes
    ----------
    reference : ndarray
        The mean training signal.
    places : ndarray
        The points of the axis that are read: its peaks, and further candidates.
    clear : ndarray or None
        The positions in `places` of the clear peaks, which alone set a signal's level.
        The others would make it depend on the noise. None where all are clear.
    """

    preprocessing: Preprocessing
    reference: Annotated[Floats, Array("points", 0)]
    places: Annotated[Ints, Array("features", below="points")]
    clear: Annotated[Ints, Array("_", below="features")] | None = None

    @classmethod
    def fit(cls, preprocessing: Preprocessing, signals: Floats, n_spectra: int) -> Self:
        """Learn from signals x points, out of `n_spectra`. No label is looked at.

        The signals are aligned to their rough mean, and are then averaged again.
        """
        signals = thinned(signals, MOST_REFERENCES)
        rough_mean = root_heights(signals).mean(axis=0, dtype=np.float64)
        rough = cls(preprocessing, rough_mean**2, places=np.zeros(1, np.int64))

        aligned = (rough.align(signal).signal for signal in signals)
        roots = np.array([root_heights(signal) for signal in aligned])
        reference = (roots.mean(axis=0) ** 2).round(4)
        if preprocessing.is_peak_table:
            return cls(preprocessing, reference, np.arange(preprocessing.count))
        places, clear = find_candidates(roots, preprocessing.width, n_spectra)
        return cls(preprocessing, reference, places, clear)

    @cached_property
    def names(self) -> list[str]:
        """Each peak's m/z, with enough digits to tell it from the next point."""
        preprocessing = self.preprocessing
        smallest_gap = preprocessing.low * preprocessing.step
        if preprocessing.bins is not None:
            smallest_gap = np.diff(preprocessing.bins).min()
        first_digit = int(np.ceil(-np.log10(smallest_gap)))
        digits = max(1, first_digit + 1)
        return [f"m/z {mass:.{digits}f}" for mass in self.masses]

    @property
    def masses(self) -> Floats:
        """Each peak's m/z."""
        return self.preprocessing.axis[self.places]

    @cached_property
    def flank_reach(self) -> int:
        """The most points of the axis between a peak's top and a place on its flank."""
        return round(_FLANK_REACH * self.preprocessing.width)

    @cached_property
    def _search(self) -> _Search:
        preprocessing = self.preprocessing
        reach = 0
        if not preprocessing.is_peak_table:
            n_points = int(_LARGEST_SHIFT / preprocessing.step)
            reach = min(n_points, preprocessing.count // 4)
        # The padding keeps one end of a signal from wrapping round to the other.
        length = scipy.fft.next_fast_len(preprocessing.count + reach + 2, real=True)
        pattern = _pattern(self.reference, preprocessing.width)
        return _Search(reach, length, scipy.fft.rfft(pattern, length).conj())

    def align(self, signal: Floats) -> Aligned:
        """Move a signal to where it correlates best with the reference."""
        reach, length, transform = self._search
        pattern = _pattern(signal, self.preprocessing.width)
        # One correlation for each lag. Negative lags count from the end.
        product = scipy.fft.rfft(pattern, length) * transform
        correlations = scipy.fft.irfft(product, length)

        lags = np.arange(-reach, reach + 1)
        lag = int(lags[correlations[lags].argmax()])
        before, best, after = correlations[[lag - 1, lag, lag + 1]]
        shift = lag + _parabola_top(before, best, after) if reach else 0.0

        points = np.arange(len(signal))
        return Aligned(np.interp(points + shift, points, signal), shift, float(best))

    def intensities(self, aligned: Floats) -> Floats:
        """Give each peak's processed intensity in an aligned signal.

        That is the root of its height, over the mean root of the clear peaks. A peak
        that the signal does not cover gets the reference's intensity. Only a coarse
        table has heights below its baseline, and their roots are negative.
        """
        reach = 0
        if not self.preprocessing.is_peak_table:
            reach = int(_READING_REACH * self.preprocessing.width + 0.5)
        tops = maximum_filter1d(np.nan_to_num(aligned), size=2 * reach + 1)
        heights = tops[self.places]
        roots = np.sqrt(np.abs(heights))

        # Where part of the axis is lacking, the mean is estimated by comparing the
        # signal with the reference over the rest.
        is_covered = ~np.isnan(aligned[self.places])
        usual = np.sqrt(self.reference[self.places])
        clear = slice(None) if self.clear is None else self.clear
        usual_if_covered = usual[clear][is_covered[clear]]
        gain = roots[clear].sum() / max(usual_if_covered.sum(), 1e-30)
        usual_level = usual[clear].mean()
        level = gain * usual_level

        measured = np.sign(heights) * roots / (level or 1.0)
        imputed = usual / (usual_level or 1.0)
        return np.asarray(np.where(is_covered, measured, imputed))

    def table(self, signals: Floats) -> Floats:
        """Give signals x peaks."""
        rows = [self.intensities(self.align(signal).signal) for signal in signals]
        return np.array(rows)

    def verify(self) -> None:
        require(len(self.reference) == self.preprocessing.count, "reference")


def root_heights(signals: Floats) -> Floats:
    """Give the roots of intensities, with 0 for those that are missing or negative."""
    roots: Floats = np.sqrt(np.nan_to_num(signals).clip(0))
    return roots


def _pattern(signal: Floats, width: float) -> Floats:
    """Give what alignment compares: a signal's roots less their trend, at length 1.

    Roots keep one high peak from deciding, and without the trend only peaks count.
    """
    roots = np.sqrt(np.nan_to_num(signal).clip(0), dtype=np.float64)
    window = max(3, int(_TREND_WINDOW * width))
    pattern = roots - uniform_filter1d(roots, window)
    norm = np.sqrt(np.einsum("p,p->", pattern, pattern))
    return np.asarray(pattern / (norm or 1.0))


def _parabola_top(before: float, best: float, after: float) -> float:
    """Locate the top of the parabola through three values at -1, 0 and 1."""
    curvature = before - 2 * best + after
    offset = (before - after) / min(2 * curvature, -1e-12)
    return float(np.clip(offset, -0.5, 0.5))
