"""Compiled stepwise regression. Adding or dropping a column changes each fit by rank one."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

_HARDEST_PAIRS = 100
# Gains this close count as tied, and the first column wins, so that rounding never decides.
_TIE = 1e-5


class Aim(Enum):
    """What makes a column worth adding."""

    EXPLAIN = 0
    """The fall in the targets' squared error."""
    VOTE = 1
    """The same, with a target per class. A column counts only if it would vote for its own class."""
    SEPARATE = 2
    """As in linear discriminant analysis: the Gram matrix is the covariance within classes, the moments their means.

    Least squares would spend columns on classes that are far apart already. This lowers the sum over pairs of
    exp(-Mahalanobis distance^2 / 8), the Bhattacharyya bound on confusing them. A column must vote for its own class.
    """


_EXPLAIN, _SEPARATE = Aim.EXPLAIN.value, Aim.SEPARATE.value


class Fit(NamedTuple):
    """One kernel's regression on the columns in its slots. An empty slot's rows are zero."""

    inverse: Floats
    """slots x slots: of the chosen columns' Gram matrix."""
    projections: Floats
    """slots x columns: every column regressed on the chosen ones."""
    coefficients: Floats
    """slots x targets."""
    residuals: Floats
    """targets x columns: the moments that the chosen columns leave unexplained."""
    novelty: Floats
    """Each column's variance that they leave."""
    explained: Floats
    """targets x targets: the products of the fitted targets."""


@compiled
def _add_outer(matrix: Floats, left: Floats, right: Floats, factor: float) -> None:
    for a in range(len(left)):
        if left[a] != 0:
            row, scale = matrix[a], factor * left[a]
            for b in range(len(right)):
                row[b] += scale * right[b]


@compiled
def _pivot(
    fit: Fit, slots: Floats, columns: Floats, targets: Floats, factor: float
) -> None:
    """The change of rank one that a column makes. The factor's sign says whether it enters or leaves."""
    _add_outer(fit.inverse, slots, slots, factor)
    _add_outer(fit.projections, slots, columns, factor)
    _add_outer(fit.coefficients, slots, targets, factor)
    _add_outer(fit.residuals, targets, columns, -factor)
    _add_outer(fit.explained, targets, targets, factor)
    for j in range(len(columns)):
        fit.novelty[j] -= factor * columns[j] ** 2


@compiled
def _enter(fit: Fit, gram: Floats, chosen: Ints, slot: int) -> None:
    column = chosen[slot]
    unexplained, slots = gram[column].astype(np.float64), np.zeros(len(chosen))
    for other in range(len(chosen)):
        if other != slot and chosen[other] >= 0:
            slots[other], overlap, row = (
                -fit.projections[other, column],
                gram[column, chosen[other]],
                fit.projections[other],
            )
            for j in range(len(row)):
                unexplained[j] -= overlap * row[j]
    slots[slot] = 1
    _pivot(
        fit,
        slots,
        unexplained,
        fit.residuals[:, column].copy(),
        1 / max(unexplained[column], 1e-15),
    )


@compiled
def _leave(fit: Fit, slot: int) -> None:
    slots = fit.inverse[slot].copy()
    _pivot(
        fit,
        slots,
        fit.projections[slot].copy(),
        fit.coefficients[slot].copy(),
        -1 / slots[slot],
    )
    (
        fit.inverse[slot],
        fit.inverse[:, slot],
        fit.projections[slot],
        fit.coefficients[slot],
    ) = 0, 0, 0, 0


@compiled
def _error_gains(fit: Fit) -> Floats:
    gains = np.zeros(len(fit.novelty))
    for row in fit.residuals:
        for j in range(len(gains)):
            gains[j] += row[j] ** 2
    for j in range(len(gains)):
        gains[j] /= max(fit.novelty[j], 1e-15)
    return gains


@compiled
def _separation_gains(fit: Fit) -> Floats:
    """The fall in the bound, over the pairs of classes that are hardest to tell apart."""
    products, n_classes = fit.explained, len(fit.explained)
    pairs = n_classes * (n_classes - 1) // 2
    separation, firsts, seconds, pair = (
        np.empty(pairs),
        np.empty(pairs, np.int64),
        np.empty(pairs, np.int64),
        0,
    )
    for a in range(n_classes):
        for b in range(a):
            separation[pair], firsts[pair], seconds[pair] = (
                products[a, a] + products[b, b] - 2 * products[a, b],
                a,
                b,
            )
            pair += 1
    room = min(pairs, max(_HARDEST_PAIRS, 2 * n_classes))
    # numba takes seven seconds longer to compile `partition`. Any sample bounds the limit, so few need sorting.
    bound = np.sort(separation[:: int(np.sqrt(pairs / room))].copy())[room - 1]
    limit, least = np.sort(separation[separation <= bound])[room - 1], separation.min()
    gains, precision = (
        np.zeros(len(fit.novelty)),
        1 / (8 * np.maximum(fit.novelty, 1e-15)),
    )
    for pair in range(pairs):
        if separation[pair] <= limit and room > 0:
            room -= 1
            weight = np.exp((least - separation[pair]) / 8)
            first = fit.residuals[firsts[pair]]
            second = fit.residuals[seconds[pair]]
            for j in range(len(gains)):
                x = (first[j] - second[j]) ** 2 * precision[j]
                # 1 - exp(-x) to within 0.02, in a form that vectorises.
                grown = x * (1 + x * (1 / 2 + x * (1 / 6 + x / 24)))
                gains[j] += weight * grown / (1 + grown)
    return gains


@compiled
def _best_addition(
    fits: list[Fit], aim: int, classes: Ints, fewest: Ints, chosen: Ints
) -> int:
    gains = np.zeros(len(classes))
    for fit in fits:
        merits = _separation_gains(fit) if aim == _SEPARATE else _error_gains(fit)
        for j in range(len(gains)):
            if aim == _EXPLAIN or fit.residuals[classes[j], j] > 0:
                gains[j] += merits[j]
    lacking, spare = fewest.copy(), len(chosen) - fewest.sum()
    for column in chosen:
        if column >= 0:
            gains[column] = -1
            spare -= lacking[classes[column]] <= 0
            lacking[classes[column]] -= 1
    for j in range(len(gains)):
        if spare <= 0 and lacking[classes[j]] <= 0:
            gains[j] = -1
    best, column = gains.max(), 0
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
    """Fills `total` slots one by one, then refills each in turn, `sweeps` times.

    `moments` is kernels x targets x columns.
    """
    _, targets, columns = moments.shape
    fits = [
        Fit(
            np.zeros((total, total)),
            np.zeros((total, columns)),
            np.zeros((total, targets)),
            moments[k].copy(),
            np.diag(grams[k]).astype(np.float64),
            np.zeros((targets, targets)),
        )
        for k in range(len(grams))
    ]
    chosen = np.full(total, -1)
    for step in range(total * (1 + sweeps)):
        slot = step % total
        if chosen[slot] >= 0:
            chosen[slot] = -1
            for fit in fits:
                _leave(fit, slot)
        chosen[slot] = _best_addition(fits, aim, classes, fewest, chosen)
        for k, fit in enumerate(fits):
            _enter(fit, grams[k], chosen, slot)
    return chosen
