"""Chooses a card's columns, by forward selection among simple shapes.

A shape gives each bin of one column a value from 0 to 1. It is a ramp between two
quartiles of a number, or it marks one category, or the gaps. With x for a shape's value
in each row, less what the chosen shapes explain of it, and r for the residuals:

    gain = (x . r)^2 / (x . x + ridge)
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.prototypes.card.bins import Bins

_RAMPS = np.array(list(combinations((0, 0.25, 0.5, 0.75, 1), 2)))
_RIDGE = 0.01
# A column may add several shapes, such as a ramp and its gaps.
_MOST_SHAPES_PER_COLUMN = 4
# Gains that agree in this many decimals are equal, so that rounding does not choose.
_GAIN_DECIMALS = 9


def select_columns(
    pool: Sequence[Bins],
    merits: Floats,
    log_odds: Floats,
    weights: Floats,
    *,
    count: int,
    n_required: int,
) -> list[Bins]:
    """Give the `count` columns that together best explain the teacher's log odds.

    The first `n_required` of the pool are always among them. A column's gains are
    multiplied by its merit. The rows' `weights` add up to 1.
    """
    if len(pool) <= count:
        return list(pool)
    by_column = [_shapes(bins).take(bins.of_rows, axis=1) for bins in pool]
    owners = np.repeat(np.arange(len(pool)), [len(shapes) for shapes in by_column])
    roots = np.sqrt(weights)
    shapes = np.concatenate(by_column)
    shapes *= roots

    # These are kept up to date as in a Cholesky factorisation of the shapes' products.
    covariances = shapes @ (log_odds * roots)
    variances = np.einsum("sn,sn->s", shapes, shapes) + _RIDGE
    factors = np.empty((0, len(shapes)))
    is_unused = np.ones(len(shapes), bool)

    chosen = list(range(n_required))
    unfitted = set(chosen) & set(owners.tolist())
    for _ in range(_MOST_SHAPES_PER_COLUMN * count):
        is_open = is_unused & np.isin(owners, list(unfitted)) if unfitted else is_unused
        if len(chosen) == count or not is_open.any():
            break
        gains = merits[owners] * covariances**2 / variances
        best = int(np.where(is_open, gains.round(_GAIN_DECIMALS), -1).argmax())

        products = shapes @ shapes[best] - factors[:, best] @ factors
        length = np.sqrt(variances[best])
        factor = products / length
        covariances = covariances - factor * covariances[best] / length
        variances = np.maximum(variances - factor**2, _RIDGE)
        factors = np.vstack([factors, factor])
        is_unused[best] = False

        owner = int(owners[best])
        unfitted.discard(owner)
        if owner not in chosen:
            chosen.append(owner)
    return [pool[place] for place in chosen or [0]]


def _shapes(bins: Bins) -> Floats:
    """Give shapes x bins, each less its mean over the rows."""
    n_bins = len(bins.weights)
    marks = np.eye(n_bins)[bins.learned] if bins.cuts is None else np.eye(n_bins)[-1:]
    shapes = marks[:, bins.is_learned]
    if bins.cuts is not None and len(bins.cuts):
        shapes = np.vstack([_ramps(bins), shapes])

    weights = bins.weights[bins.learned]
    centred = np.zeros((len(shapes), n_bins))
    if len(weights):
        means = shapes @ weights / weights.sum()
        centred[:, bins.learned] = shapes - means[:, None]
    varies = np.abs(centred).max(axis=1, initial=0) > 0
    return np.asarray(centred[varies])


def _ramps(bins: Bins) -> Floats:
    """Give ramps x learned bins. A gap stands at each ramp's mean."""
    weights = bins.weights[:-1] / bins.weights[:-1].sum()
    ranks = weights.cumsum() - weights / 2
    starts = _RAMPS[:, :1]
    ends = _RAMPS[:, 1:]
    ramps = ((ranks - starts) / (ends - starts)).clip(0, 1)
    return np.column_stack([ramps, ramps @ weights])[:, bins.learned]
