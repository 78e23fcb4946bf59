"""The masses at which spectra are read: the candidates for a model's markers.

No label is looked at, so the inner folds that judge a choice among them stay honest.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from protolvq.dataset.arrays import Floats, Ints

_MOST_CLEAR_PEAKS = 500
# In standard errors of the mean spectrum where it has no peaks.
_LEAST_PROMINENCE = 8
# Spectra x further candidates. The more spectra there are, the more of the real peaks
# are clear, and the more of the rest is noise.
_MOST_FURTHER_CELLS = 40_000
_MOST_FURTHER = 2000
# In peak widths: the smoothing of the envelope, and of its curvature.
_SMOOTHING = 1 / 8
_CURVATURE_SMOOTHING = 1 / 5

MARGIN = 0.02
"""A training spectrum may lack this share of the axis at either end."""


class Candidates(NamedTuple):
    """The `places` to read, and the positions of the `clear` peaks among those."""

    places: Ints
    clear: Ints


def find_candidates(roots: Floats, width: float, n_spectra: int) -> Candidates:
    """Give the clear peaks, and the further places at which spectra differ most.

    Parameters
    ----------
    roots : ndarray
        Some aligned signals x points: the roots of their heights.
    width : float
        A peak's width at half height, in points.
    n_spectra : int
        The size of the study that they come from.
    """
    # With its spread, a peak that only a few spectra have stands out too.
    spread = roots.std(axis=0)
    envelope = gaussian_filter1d(roots.mean(axis=0) + spread, _SMOOTHING * width)
    standard_error = float(np.quantile(spread, 0.25)) / np.sqrt(len(roots))
    clear = _clear_peaks(envelope, width, standard_error)

    further = _further_places(envelope, width, clear)
    further = further[spread[further] > 0]
    most = min(_MOST_FURTHER_CELLS // n_spectra, _MOST_FURTHER)
    widest_first = np.argsort(-spread[further], kind="stable")
    places = np.union1d(clear, further[widest_first[:most]])
    return Candidates(places, np.flatnonzero(np.isin(places, clear)))


def _clear_peaks(envelope: Floats, width: float, standard_error: float) -> Ints:
    """Find the peaks that noise cannot explain, or else the highest point."""
    from scipy.signal import find_peaks

    places, properties = find_peaks(
        envelope, distance=max(1, width), prominence=_LEAST_PROMINENCE * standard_error
    )
    if not len(places):
        return np.array([envelope.argmax()])
    best = np.argsort(-properties["prominences"], kind="stable")[:_MOST_CLEAR_PEAKS]
    return np.asarray(places[best])


def _further_places(envelope: Floats, width: float, clear: Ints) -> Ints:
    """Cover the axis with places over half a width apart, beside the `clear` peaks.

    Small peaks come first, and then shoulders. The rest fill what is left, since few
    spectra need not show a peak that is there.
    """
    from scipy.signal import find_peaks

    reach = max(1, round(width / 2))
    curvature = gaussian_filter1d(envelope, _CURVATURE_SMOOTHING * width, order=2)
    tops, _ = find_peaks(envelope, distance=reach)
    shoulders, _ = find_peaks(-curvature, height=0, distance=reach)
    points = np.arange(len(envelope))

    margin = MARGIN * len(envelope)
    is_free = (points > margin) & (points < len(envelope) - margin)

    def take(place: int) -> None:
        is_free[max(0, place - reach) : place + reach + 1] = False

    for place in clear.tolist():
        take(place)
    further = []
    for place in np.concatenate([tops, shoulders, points]).tolist():
        if is_free[place]:
            take(place)
            further.append(place)
    return np.array(further, np.int64)
