"""Chooses how much of the values themselves a panel's scales keep, beside the ranks."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.markers import NUMBER
from protolvq.measures.scales import blended, tamed
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.logistic import LogisticFit, Promise, ridge_logistic

_LINEARITIES = (0.5, 1.0)
# Where ranks alone are a candidate, another scale must gain this much log likelihood.
_LEAST_GAIN = 5.0


class Scaled(NamedTuple):
    """The training objects on one scale, and a logistic regression on them.

    Attributes
    ----------
    linearity : float
        As in `measures/scales.py`.
    positions : ndarray
        Objects x markers, in float32. With ranks alone they run from 0 to 1.
    """

    linearity: float
    positions: Floats
    regression: LogisticFit


def best_scale(
    values: Floats,
    codes: Ints,
    masses: Floats,
    patients: Ints,
    seed: int,
    *,
    has_rare_class: bool,
    reliabilities: Floats | Promise | None = None,
) -> Scaled:
    """Give the scale on which a logistic regression best predicts unseen patients.

    `values` is objects x markers, as `marker_values` gives it. `reliabilities` is as in
    `ridge_logistic`.
    """
    ranks = _rank_positions(values, codes)

    def on_scale(linearity: float) -> Scaled:
        positions = ranks
        if linearity:
            positions = _blended_positions(ranks, values, codes, linearity)
        regression = ridge_logistic(positions, masses, patients, seed, reliabilities)
        return Scaled(linearity, positions, regression)

    def loss(scaled: Scaled) -> float:
        mean_loss = fit_calibration(scaled.regression.held_out, masses).loss
        handicap = _LEAST_GAIN if scaled.linearity else 0
        # Rounded, so that the first wins a tie on every processor.
        return round(len(masses) * mean_loss + handicap, 6)

    # Among common classes ranks do as well, and suffer least from a wrong unit.
    if not has_rare_class or NUMBER not in codes:
        return on_scale(0)
    # Ranks alone never give a rare class a high probability, however well they sort.
    # They stay a candidate only in a wide table, whose many extremes are mostly noise.
    n_objects, n_markers = values.shape
    linearities = _LINEARITIES if n_objects > n_markers else (0, *_LINEARITIES)
    return min(map(on_scale, linearities), key=loss)


def _rank_positions(values: Floats, codes: Ints) -> Floats:
    """Put objects x markers on a scale from 0 to 1: (rank - 1/2) / count for a number.

    A category stays 0 or 1. A missing number gets 1/2, and a missing category its
    frequency.
    """
    is_gap = np.isnan(values)
    is_number = codes == NUMBER
    n_known = np.maximum((~is_gap).sum(axis=0), 1)
    # Gaps rank last, so that they do not move the known values.
    ranks = rankdata(np.where(is_gap, np.inf, values).T, axis=1).T
    ranks = (ranks - 0.5) / n_known
    positions = np.where(is_number, ranks, values)
    frequencies = np.nansum(values, axis=0) / n_known
    fills = np.where(is_number, 0.5, frequencies)
    return np.ascontiguousarray(np.where(is_gap, fills, positions), np.float32)


def _blended_positions(
    ranks: Floats, values: Floats, codes: Ints, linearity: float
) -> Floats:
    """Blend each number's ranks with its values. Gaps and categories stay."""
    positions = ranks.copy()
    for marker in np.flatnonzero(codes == NUMBER):
        is_known = ~np.isnan(values[:, marker])
        if is_known.any():
            known = tamed(values[is_known, marker])
            own_ranks = ranks[is_known, marker]
            positions[is_known, marker] = blended(own_ranks, known, known, linearity)
    return positions
