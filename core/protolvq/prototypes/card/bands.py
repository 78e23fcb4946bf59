"""Gives the chosen columns their bands and their whole points, by backfitting.

Each column in turn is fitted to what the others leave of the teacher's log odds. Once
that has settled, the strongest sets the worth of a point. Each column is then fitted
again and rounded, so that it makes up for the rounding of the others.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.card import MOST_BANDS, MOST_POINTS
from protolvq.prototypes.card.bins import Bins

_SWEEPS = 6
_ROUNDING_SWEEPS = 2
# A ridge, as a share of an effect's own variance. Markers that say the same thing then
# share their points, and so average out their noise.
_RIDGE = 0.25
# Points may rise and fall again only where that explains this much more of the variance
# of the log odds. A reader expects them to run one way.
_GAIN_TO_TURN = 0.03
# Effects that agree in this many decimals are equal, so that rounding does not choose.
_DECIMALS = 9


def score_columns(
    columns: Sequence[Bins], log_odds: Floats, weights: Floats, n_required: int
) -> list[Ints]:
    """Give each column's points by bin. The weighted mean of `log_odds` must be 0.

    The first `n_required` columns give at least one point, if they vary at all.
    """
    gain_to_turn = _GAIN_TO_TURN * float(weights @ log_odds**2)
    effects: list[Floats] = [np.zeros(len(bins.weights)) for bins in columns]
    residuals = log_odds.copy()

    def refitted(place: int, *, is_banded: bool) -> Floats:
        bins = columns[place]
        partial = residuals + effects[place][bins.of_rows]
        sums = np.bincount(bins.of_rows, weights * partial, len(bins.weights))
        means = sums[bins.learned] / bins.weights[bins.learned]
        means *= bins.trust[bins.learned] / (1 + _RIDGE)
        return _shaped(bins, means.round(_DECIMALS), gain_to_turn, is_banded=is_banded)

    def update(place: int, new_effects: Floats) -> None:
        change = new_effects - effects[place]
        residuals[:] -= change[columns[place].of_rows]
        effects[place] = new_effects

    for sweep in range(_SWEEPS):
        for place in range(len(columns)):
            update(place, refitted(place, is_banded=sweep == _SWEEPS - 1))

    widest = max(float(np.ptp(of_column)) for of_column in effects)
    worth = max(widest / MOST_POINTS, 1e-6)
    points: list[Ints] = [np.empty(0, np.int64)] * len(columns)
    for _ in range(_ROUNDING_SWEEPS):
        for place, bins in enumerate(columns):
            exact = refitted(place, is_banded=True) / worth
            points[place] = _rounded(bins, exact, must_count=place < n_required)
            centred = points[place] - bins.weights @ points[place]
            update(place, worth * centred)
    return points


def _shaped(
    bins: Bins, means: Floats, gain_to_turn: float, *, is_banded: bool
) -> Floats:
    """Give the effects of an allowed shape that lie nearest to the bins' means."""
    weights = bins.weights[bins.learned]
    effects = means.copy()
    # A gap has no place among the others, and keeps its own mean.
    n_known = int(bins.is_learned[:-1].sum())
    if n_known > 1 and bins.cuts is None:
        order = np.argsort(means[:n_known], kind="stable")
        effects[order] = _joined(means[order], weights[order])
    elif n_known > 1:
        known = _monotone_or_turning(means[:n_known], weights[:n_known], gain_to_turn)
        effects[:n_known] = _joined(known, weights[:n_known]) if is_banded else known
    return bins.completed(effects)


def _monotone_or_turning(means: Floats, weights: Floats, gain_to_turn: float) -> Floats:
    """Give the nearest effects that only rise or only fall, or else that turn once."""

    def loss(effects: Floats) -> float:
        return round(float(weights @ (effects - means) ** 2), _DECIMALS)

    def monotone(part: slice, *, rises: bool) -> Floats:
        fit = isotonic_regression(means[part], weights=weights[part], increasing=rises)
        return np.asarray(fit.x)

    one_way = min(
        (monotone(slice(None), rises=rises) for rises in (True, False)), key=loss
    )
    if loss(one_way) <= gain_to_turn:
        return one_way
    turning = [
        np.append(
            monotone(slice(turn), rises=rises),
            monotone(slice(turn, None), rises=not rises),
        )
        for turn in range(1, len(means))
        for rises in (True, False)
    ]
    best = min(turning, key=loss)
    return best if loss(one_way) - loss(best) > gain_to_turn else one_way


def _joined(effects: Floats, weights: Floats) -> Floats:
    """Join the two most alike neighbours (Ward, 1963), until few bands are left."""
    starts = np.flatnonzero(np.diff(effects, prepend=np.inf))
    while True:
        band_weights = np.add.reduceat(weights, starts)
        means = np.add.reduceat(weights * effects, starts) / band_weights
        if len(starts) <= MOST_BANDS:
            return np.repeat(means, np.diff(starts, append=len(effects)))
        pair_weights = 1 / (1 / band_weights[:-1] + 1 / band_weights[1:])
        losses = pair_weights * np.diff(means) ** 2
        starts = np.delete(starts, losses.argmin() + 1)


def _rounded(bins: Bins, exact: Floats, *, must_count: bool) -> Ints:
    """Round effects, in units of a point, to whole points from 0 up."""
    span = np.ptp(exact)
    if must_count and 0 < span < 1:
        exact = exact / span
    if bins.cuts is None and bins.is_learned[:-1].any():
        # A rare category joins the band nearest to the average, rather than add a band.
        of_bands = exact[:-1][bins.is_learned[:-1]]
        is_rare = np.append(~bins.is_learned[:-1], False)
        exact = np.where(is_rare, of_bands[np.abs(of_bands).argmin()], exact)
    points = (exact - exact.min()).round(_DECIMALS).round()
    return np.asarray(points.clip(max=MOST_POINTS), np.int64)
