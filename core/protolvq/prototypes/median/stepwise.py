"""Compiled stepwise regression of targets Y on some columns of features X.

It reads only the Gram matrix X'X and the moments Y'X, and keeps a Cholesky factor of
the chosen columns. Adding or dropping a column changes each fit by rank one. `chosen`
lists the columns in the order in which they entered.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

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
    """One kernel's regression on the chosen columns, changed in place.

    Its axes are orthonormal, and the first k of them span the first k chosen columns.

    Attributes
    ----------
    factors : ndarray of shape (n_slots, n_columns)
        Each axis's products with all columns.
    loadings : ndarray of shape (n_slots, n_targets)
        Its products with the targets.
    residuals : ndarray of shape (n_targets, n_columns)
        The moments that the chosen columns leave unexplained.
    variances : ndarray of shape (n_columns,)
        Each column's variance that they leave unexplained.
    explained : ndarray of shape (n_targets, n_targets)
        The products of the fitted targets.
    hardest : ndarray of shape (n_hardest, 2)
        The pairs of classes that were last found hardest to separate.
    """

    factors: Floats
    loadings: Floats
    residuals: Floats
    variances: Floats
    explained: Floats
    hardest: Ints


@compiled
def _empty_fit(gram: Floats, moments: Floats, n_slots: int) -> Fit:
    """Give the fit on no columns, which leaves everything unexplained."""
    n_targets, n_columns = moments.shape
    n_pairs = n_targets * (n_targets - 1) // 2
    n_hardest = min(n_pairs, max(_HARDEST_PAIRS, 2 * n_targets))
    return Fit(
        factors=np.zeros((n_slots, n_columns)),
        loadings=np.zeros((n_slots, n_targets)),
        residuals=moments.copy(),
        variances=np.diag(gram).astype(np.float64),
        explained=np.zeros((n_targets, n_targets)),
        hardest=np.zeros((n_hardest, 2), np.int64),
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
def _count_axis(fit: Fit, axis: int, sign: float) -> None:
    """Count what an axis explains. With a `sign` of -1, take that back."""
    factors = fit.factors[axis]
    loadings = fit.loadings[axis]
    _add_outer(fit.residuals, loadings, factors, -sign)
    _add_outer(fit.explained, loadings, loadings, sign)
    for j in range(len(factors)):
        fit.variances[j] -= sign * factors[j] ** 2


@compiled
def _enter(fit: Fit, gram: Floats, column: int, axis: int) -> None:
    """Add a column. Its axis is the part that the earlier axes do not explain."""
    factors = fit.factors[axis]
    factors[:] = gram[column]
    for earlier in fit.factors[:axis]:
        overlap = earlier[column]
        for j in range(len(factors)):
            factors[j] -= overlap * earlier[j]
    length = np.sqrt(max(factors[column], _SMALLEST_VARIANCE))
    factors /= length
    fit.loadings[axis] = fit.residuals[:, column] / length
    _count_axis(fit, axis, 1.0)


@compiled
def _rotate(rows: Floats, upper: int, cosine: float, sine: float) -> None:
    """Turn a row and the next one in their plane."""
    first = rows[upper]
    second = rows[upper + 1]
    for j in range(len(first)):
        turned = cosine * first[j] + sine * second[j]
        second[j] = cosine * second[j] - sine * first[j]
        first[j] = turned


@compiled
def _drop_oldest(fit: Fit, staying: Ints) -> None:
    """Drop the column that entered before the `staying` ones.

    Givens rotations turn the axes until all but the last span those that stay.
    """
    for axis, column in enumerate(staying):
        along_this = fit.factors[axis, column]
        along_next = fit.factors[axis + 1, column]
        length = np.hypot(along_this, along_next)
        if length > 0:
            _rotate(fit.factors, axis, along_this / length, along_next / length)
            _rotate(fit.loadings, axis, along_this / length, along_next / length)
    _count_axis(fit, len(staying), -1.0)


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
def _separation(products: Floats, first: int, second: int) -> float:
    """Give the squared Mahalanobis distance between two classes."""
    own = products[first, first] + products[second, second]
    return float(own - 2 * products[first, second])


@compiled
def _find_hardest(fit: Fit) -> Floats:
    """Bring `fit.hardest` up to date, and give those pairs' separations."""
    products = fit.explained
    # No pair can be among them that lies farther apart than all the former ones do.
    bound = 0.0
    for first, second in fit.hardest:
        bound = max(bound, _separation(products, first, second))
    pairs = [
        (first, second)
        for first in range(len(products))
        for second in range(first)
        if _separation(products, first, second) <= bound * (1 + _TIE)
    ]
    separations = np.array(
        [_separation(products, first, second) for first, second in pairs]
    )
    order = np.argsort(separations, kind="mergesort")[: len(fit.hardest)]
    for rank, pair in enumerate(order):
        fit.hardest[rank, 0], fit.hardest[rank, 1] = pairs[pair]
    return np.asarray(separations[order])


@compiled
def _separation_gains(fit: Fit) -> Floats:
    """Give the fall in the Bhattacharyya bound that each column would bring.

    Only the pairs of classes that are hardest to tell apart count. A column that adds
    8 x to a pair's squared distance s lowers its term by exp(-s / 8) (1 - exp(-x)).
    """
    separations = _find_hardest(fit)
    gains = np.zeros(len(fit.variances))
    precision = 1 / (8 * np.maximum(fit.variances, _SMALLEST_VARIANCE))
    for pair, separation in enumerate(separations):
        weight = np.exp((separations[0] - separation) / 8)
        first = fit.residuals[fit.hardest[pair, 0]]
        second = fit.residuals[fit.hardest[pair, 1]]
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
    fits: list[Fit], aim: int, classes: Ints, fewest: Ints, chosen: Ints, total: int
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
    spare_slots = total - fewest.sum()
    for column in chosen:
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
        The chosen columns.
    """
    fits = [_empty_fit(grams[k], moments[k], total) for k in range(len(grams))]
    entered = np.empty(total * (1 + sweeps), np.int64)
    for step in range(len(entered)):
        chosen = entered[max(0, step + 1 - total) : step]
        if step >= total:
            for fit in fits:
                _drop_oldest(fit, chosen)
        entered[step] = _best_addition(fits, aim, classes, fewest, chosen, total)
        for k, fit in enumerate(fits):
            _enter(fit, grams[k], entered[step], len(chosen))
    return entered[-total:]
