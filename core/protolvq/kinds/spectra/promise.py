"""How much each candidate mass should count, before a model is fitted.

Most candidates are noise, and a few patients cannot outvote them. So each gets the
factor by which Bayes's rule shrinks a difference between the classes there. With n
patients, and r for the variance between the classes over that within them:

    an ordinary mass   is expected to have a small r, the smaller the noisier it is,
                       and gets r / (r + 1 / n)
    a marker           has whatever r it shows, and gets 1 + r

One marker is expected among all candidates. The labels give each its chance to be one.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from protolvq.dataset.arrays import Bools, Floats
from protolvq.kinds.spectra.peaks import Peaks

# The r that is expected of an ordinary mass without any noise.
_ORDINARY_RATIO = 0.05
# A mass that varies twice as much as the median one is then ten times as reliable.
_RELIABILITY_POWER = 8
# A variance is drawn towards the typical one, as if by so many more patients. Otherwise
# a flat stretch whose few values happen to fall in order would look like a marker.
_PRIOR_PATIENTS = 10
_TINY = 1e-12


def promise(peaks: Peaks, table: Floats, masses: Floats, n_patients: int) -> Floats:
    """Give each candidate's weight. The weights average 1.

    Parameters
    ----------
    peaks : Peaks
        The candidates.
    table : ndarray
        Spectra x candidates.
    masses : ndarray
        Spectra x classes, as in `Cohort.masses`.
    n_patients : int
        Replicates add no evidence.
    """
    between, within = _variances(table, masses)
    moderated = within + _PRIOR_PATIENTS / n_patients * np.median(within)
    ratios = between / (moderated + _TINY)
    # Schwarz's approximation to the log Bayes factor, for a mean in each class.
    gain = (n_patients + _PRIOR_PATIENTS) / 2 * np.log1p(ratios)
    cost = (masses.shape[1] - 1) / 2 * np.log1p(n_patients)
    chances = expit(gain - cost - np.log(len(ratios)))

    expected = np.full(len(ratios), _ORDINARY_RATIO)
    # Each column of a coarse table is a peak of its own, and none is mere noise.
    if not peaks.preprocessing.is_peak_table:
        expected *= _reliabilities(between + within)
        chances[~_is_largest_nearby(between, peaks)] = 0

    as_ordinary = expected / (expected + 1 / n_patients)
    weights = (1 - chances) * as_ordinary + chances * (1 + ratios)
    return np.asarray(weights / weights.mean())


def _variances(table: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Give each column's variance between the classes, and that within them."""
    class_totals = masses.sum(axis=0)
    row_shares = masses.sum(axis=1) / masses.sum()
    centred = table - row_shares @ table
    class_means = masses.T @ centred / (class_totals[:, None] + _TINY)
    between = class_totals @ class_means**2 / masses.sum()
    return between, np.maximum(row_shares @ centred**2 - between, 0)


def _reliabilities(variances: Floats) -> Floats:
    """Tell how far each candidate varies beyond the median one, from 0 to 1."""
    spreads = np.sqrt(variances) + _TINY
    return np.asarray((spreads / (spreads + np.median(spreads))) ** _RELIABILITY_POWER)


def _is_largest_nearby(differences: Floats, peaks: Peaks) -> Bools:
    """Tell the top of each difference between the classes from its flanks."""
    along_axis = np.zeros(peaks.preprocessing.count)
    along_axis[peaks.places] = differences
    largest = maximum_filter1d(along_axis, 2 * peaks.flank_reach + 1)
    return np.asarray(differences == largest[peaks.places])
