"""Compiled stepwise regression of targets Y on some columns of features X.

It reads only the Gram matrix X'X and the moments Y'X. Adding or dropping a column
changes each fit by rank one. `chosen` holds the column in each slot, or `_EMPTY`.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

_EMPTY = -1
# The gain of a column that may not be added. No real gain is negative.
_BARRED = -1
# A floor for a column's unexplained variance, which is a divisor.
_SMALLEST_VARIANCE = 1e-15
# Separation counts this many pairs of classes, or two per class where that is more.
_HARDEST_PAIRS = 100
# Gains this close count as tied, and the first column wins, so that rounding never
# decides.
_TIE = 1e-5


class Aim(Enum):
    """What makes a column worth adding."""

    EXPLAIN = 0
    """The fall in the targets' squared error."""
    VOTE = 1
    """The same, with a target per class. A column must vote for its own class."""
    SEPARATE = 2
    """The fall in a bound on confusing classes, as in linear discriminant analysis.

    The Gram matrix is the covariance within classes, and the moments are their means.
    Least squares would spend columns on classes that are far apart already. This lowers
    the sum over pairs of exp(-Mahalanobis distance^2 / 8), the Bhattacharyya bound on
    confusing them. A column must vote for its own class.
    """


# The kernels take an aim as its number.
_EXPLAIN = Aim.EXPLAIN.value
_SEPARATE = Aim.SEPARATE.value


class Fit(NamedTuple):
    """One kernel's regression on the columns in its slots, changed in place.

    An empty slot's rows are zero.

    Attributes
    ----------
    inverse : ndarray of shape (n_slots, n_slots)
        The inverse of the chosen columns' Gram matrix.
    projections : ndarray of shape (n_slots, n_columns)
        The coefficients of every column, regressed on the chosen ones.
    coefficients : ndarray of shape (n_slots, n_targets)
        The coefficients of the targets, regressed on the chosen columns.
    residuals : ndarray of shape (n_targets, n_columns)
        The moments that the chosen columns leave unexplained.
    variances : ndarray of shape (n_columns,)
        Each column's variance that they leave unexplained.
    explained : ndarray of shape (n_targets, n_targets)
        The products of the fitted targets.
    """

    inverse: Floats
    projections: Floats
    coefficients: Floats
    residuals: Floats
    variances: Floats
    explained: Floats


@compiled
def _empty_fit(gram: Floats, moments: Floats, n_slots: int) -> Fit:
    """Give the fit on no columns, which leaves everything unexplained."""
    n_targets, n_columns = moments.shape
    return Fit(
        inverse=np.zeros((n_slots, n_slots)),
        projections=np.zeros((n_slots, n_columns)),
        coefficients=np.zeros((n_slots, n_targets)),
        residuals=moments.copy(),
        variances=np.diag(gram).astype(np.float64),
        explained=np.zeros((n_targets, n_targets)),
    )


@compiled
def _add_outer(matrix: Floats, left: Floats, right: Floats, factor: float) -> None:
    """Add `factor` times the outer product of `left` and `right`, in place."""
    for a in range(len(left)):
        if left[a] != 0:
            row = matrix[a]
            scale = factor * left[a]
            for b in range(len(right)):
                row[b] += scale * right[b]


@compiled
def _pivot(
    fit: Fit, by_slot: Floats, by_column: Floats, by_target: Floats, factor: float
) -> None:
    """Make the change of rank one that a column makes to a fit.

    Take the part of that column which the other chosen ones do not explain. `by_slot`
    mixes it from the chosen columns, and `by_column` and `by_target` are its products
    with all columns and targets. The factor is positive if the column enters, and
    negative if it leaves.
    """
    _add_outer(fit.inverse, by_slot, by_slot, factor)
    _add_outer(fit.projections, by_slot, by_column, factor)
    _add_outer(fit.coefficients, by_slot, by_target, factor)
    _add_outer(fit.residuals, by_target, by_column, -factor)
    _add_outer(fit.explained, by_target, by_target, factor)
    for j in range(len(by_column)):
        fit.variances[j] -= factor * by_column[j] ** 2


@compiled
def _enter(fit: Fit, gram: Floats, chosen: Ints, slot: int) -> None:
    """Add the column `chosen[slot]` to the fit."""
    column = chosen[slot]
    by_column = gram[column].astype(np.float64)
    by_slot = np.zeros(len(chosen))
    for other in range(len(chosen)):
        if other != slot and chosen[other] != _EMPTY:
            by_slot[other] = -fit.projections[other, column]
            overlap = gram[column, chosen[other]]
            row = fit.projections[other]
            for j in range(len(row)):
                by_column[j] -= overlap * row[j]
    by_slot[slot] = 1
    by_target = fit.residuals[:, column].copy()
    factor = 1 / max(by_column[column], _SMALLEST_VARIANCE)
    _pivot(fit, by_slot, by_column, by_target, factor)


@compiled
def _leave(fit: Fit, slot: int) -> None:
    """Drop a slot's column from the fit."""
    by_slot = fit.inverse[slot].copy()
    by_column = fit.projections[slot].copy()
    by_target = fit.coefficients[slot].copy()
    _pivot(fit, by_slot, by_column, by_target, -1 / by_slot[slot])
    fit.inverse[slot] = 0
    fit.inverse[:, slot] = 0
    fit.projections[slot] = 0
    fit.coefficients[slot] = 0


@compiled
def _error_gains(fit: Fit) -> Floats:
    """Give the fall in the targets' squared error that each column would bring."""
    gains = np.zeros(len(fit.variances))
    for row in fit.residuals:
        for j in range(len(gains)):
            gains[j] += row[j] ** 2
    for j in range(len(gains)):
        gains[j] /= max(fit.variances[j], _SMALLEST_VARIANCE)
    return gains


@compiled
def _class_pairs(products: Floats) -> tuple[Floats, Ints, Ints]:
    """Give each pair of classes' squared Mahalanobis distance, and its two classes."""
    n_classes = len(products)
    n_pairs = n_classes * (n_classes - 1) // 2
    separations = np.empty(n_pairs)
    firsts = np.empty(n_pairs, np.int64)
    seconds = np.empty(n_pairs, np.int64)
    pair = 0
    for a in range(n_classes):
        for b in range(a):
            separations[pair] = products[a, a] + products[b, b] - 2 * products[a, b]
            firsts[pair] = a
            seconds[pair] = b
            pair += 1
    return separations, firsts, seconds


@compiled
def _separation_gains(fit: Fit) -> Floats:
    """Give the fall in the Bhattacharyya bound that each column would bring.

    Only the pairs of classes that are hardest to tell apart count. A column that adds
    8 x to a pair's squared distance s lowers its term by exp(-s / 8) (1 - exp(-x)).
    """
    separations, firsts, seconds = _class_pairs(fit.explained)
    n_pairs = len(separations)
    n_classes = len(fit.explained)
    n_hardest = min(n_pairs, max(_HARDEST_PAIRS, 2 * n_classes))
    # Find the separation of the last of those pairs. numba takes seven seconds longer
    # to compile `partition`. Any sample bounds the limit, so few need sorting.
    stride = int(np.sqrt(n_pairs / n_hardest))
    bound = np.sort(separations[::stride].copy())[n_hardest - 1]
    limit = np.sort(separations[separations <= bound])[n_hardest - 1]
    least = separations.min()

    gains = np.zeros(len(fit.variances))
    precision = 1 / (8 * np.maximum(fit.variances, _SMALLEST_VARIANCE))
    n_counted = 0
    for pair in range(n_pairs):
        if separations[pair] <= limit and n_counted < n_hardest:
            n_counted += 1
            weight = np.exp((least - separations[pair]) / 8)
            first = fit.residuals[firsts[pair]]
            second = fit.residuals[seconds[pair]]
            for j in range(len(gains)):
                x = (first[j] - second[j]) ** 2 * precision[j]
                # With a Taylor series for exp(x) - 1, this gives 1 - exp(-x) to within
                # 0.02, in a form that vectorises.
                tail = 1 / 2 + x * (1 / 6 + x / 24)
                expm1 = x * (1 + x * tail)
                gains[j] += weight * expm1 / (1 + expm1)
    return gains


@compiled
def _best_addition(
    fits: list[Fit], aim: int, classes: Ints, fewest: Ints, chosen: Ints
) -> int:
    """Find the column that gains most over all fits, among those the quota allows."""
    gains = np.zeros(len(classes))
    for fit in fits:
        fit_gains = _separation_gains(fit) if aim == _SEPARATE else _error_gains(fit)
        for j in range(len(gains)):
            # A positive residual means that the column would vote for its own class.
            if aim == _EXPLAIN or fit.residuals[classes[j], j] > 0:
                gains[j] += fit_gains[j]

    # Spare slots are those that no class needs to reach its `fewest`.
    lacking = fewest.copy()
    spare_slots = len(chosen) - fewest.sum()
    for column in chosen:
        if column != _EMPTY:
            gains[column] = _BARRED
            if lacking[classes[column]] <= 0:
                spare_slots -= 1
            lacking[classes[column]] -= 1
    for j in range(len(gains)):
        if spare_slots <= 0 and lacking[classes[j]] <= 0:
            gains[j] = _BARRED

    best = gains.max()
    column = 0
    while gains[column] < best - _TIE * abs(best):
        column += 1
    return column


@compiled
def forward_and_swap(
    grams: Floats,
    moments: Floats,
    aim: int,
    classes: Ints,
    fewest: Ints,
    total: int,
    sweeps: int,
) -> Ints:
    """Fill `total` slots one by one, then refill each in turn, `sweeps` times.

    Parameters
    ----------
    grams : ndarray of shape (n_kernels, n_columns, n_columns)
    moments : ndarray of shape (n_kernels, n_targets, n_columns)
    aim : int
        The value of an `Aim`.
    classes, fewest, total
        As in `Quota`.
    sweeps : int

    Returns
    -------
    ndarray of shape (total,)
        The column in each slot.
    """
    fits = [_empty_fit(grams[k], moments[k], total) for k in range(len(grams))]
    chosen = np.full(total, _EMPTY)
    for step in range(total * (1 + sweeps)):
        slot = step % total
        if chosen[slot] != _EMPTY:
            chosen[slot] = _EMPTY
            for fit in fits:
                _leave(fit, slot)
        chosen[slot] = _best_addition(fits, aim, classes, fewest, chosen)
        for k, fit in enumerate(fits):
            _enter(fit, grams[k], chosen, slot)
    return chosen
