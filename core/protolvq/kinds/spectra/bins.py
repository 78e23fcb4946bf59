"""Coarse tables, whose few columns are kept as they are.

Resampling or smoothing would blur them into their neighbours, and a column is too wide
for a baseline that follows the valleys between peaks.
"""

import numpy as np
from scipy.ndimage import percentile_filter, uniform_filter1d

from protolvq.dataset.arrays import Floats

_BASELINE_PERCENTILE = 25
# The baseline's window: this share of the bins, but never fewer than so many.
_WINDOW_SHARE = 1 / 8
_NARROWEST_WINDOW = 33


def places_among(mz: Floats, bins: Floats) -> Floats:
    """Tell where masses lie, counted in `bins`, and at most one beyond either end."""
    before = 2 * bins[0] - bins[1]
    after = 2 * bins[-1] - bins[-2]
    masses = np.concatenate([[before], bins, [after]])
    return np.interp(mz, masses, np.arange(-1, len(bins) + 1))


def binned(places: Floats, intensity: Floats, count: int) -> Floats:
    """Give the mean of each bin's points.

    A bin without points is interpolated, or is NaN beyond the spectrum's ends.
    """
    nearest = np.rint(places).astype(np.int64)
    is_inside = (nearest >= 0) & (nearest < count)
    n_points = np.bincount(nearest[is_inside], minlength=count)
    sums = np.bincount(nearest[is_inside], intensity[is_inside], minlength=count)
    between = np.interp(np.arange(count), places, intensity, np.nan, np.nan)
    return np.divide(sums, n_points, out=between, where=n_points > 0)


def above_running_quartile(signal: Floats) -> Floats:
    """Subtract a smooth baseline, below which about a quarter of the bins stay."""
    window = max(_NARROWEST_WINDOW, int(_WINDOW_SHARE * len(signal)))
    window = min(window, len(signal))
    quartiles = percentile_filter(signal, _BASELINE_PERCENTILE, window)
    return np.asarray(signal - uniform_filter1d(quartiles, window))
