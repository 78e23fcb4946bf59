# mypy: disable-error-code="untyped-decorator"
"""Stochastic descent for SNPC, FSNPC and FSNPC-R. One file, because numba's cache misses changes across files."""

from typing import NamedTuple

import numpy as np
from numba import njit

from protolvq.arrays import Floats, Ints

compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Codebook(NamedTuple):
    """Changed in place. `relevances` has a row for each prototype, or one row that all share."""

    vectors: Floats
    labels: Floats
    relevances: Floats


class Rates(NamedTuple):
    """Step sizes at the start; all fall as 1 / (1 + step / `halving_steps`). A rate of 0 freezes its part."""

    vectors: float
    labels: float
    relevances: float
    halving_steps: float
    window: float


@compiled
def local_cost(vector: Floats, label: int, book: Codebook, width: float, shares: Floats, pulls: Floats) -> float:
    """lc. Fills `shares` with u, and `pulls` with eq. 13, u (1 - alpha - lc), which is -width * dlc/dd."""
    shared = len(book.relevances) == 1
    nearest = 1e300
    for r in range(len(shares)):
        prototype, relevance = book.vectors[r], book.relevances[0 if shared else r]
        distance = vector.dtype.type(0)
        for j in range(len(vector)):
            gap = vector[j] - prototype[j]
            distance += relevance[j] * gap * gap
        shares[r] = distance
        nearest = min(nearest, shares[r])
    total = 0.0
    for r in range(len(shares)):
        exponent = (nearest - shares[r]) / width
        shares[r] = np.exp(exponent) if exponent > -25 else 0.0
        total += shares[r]
    cost = 0.0
    for r in range(len(shares)):
        shares[r] /= total
        cost += shares[r] * (1 - book.labels[r, label])
    for r in range(len(shares)):
        pulls[r] = shares[r] * (1 - book.labels[r, label] - cost)
    return cost


@compiled
def _clip_and_normalise(relevance: Floats) -> None:
    zero = relevance.dtype.type(0)
    total = zero
    for j in range(len(relevance)):
        relevance[j] = max(relevance[j], zero)
        total += relevance[j]
    if total == 0:
        relevance[:] = 1 / len(relevance)
        return
    factor = relevance.dtype.type(1 / total)
    for j in range(len(relevance)):
        relevance[j] *= factor


@compiled
def _move_labels(labels: Floats, label: int, shares: Floats, rate: float) -> None:
    """Dividing by the sum, not projecting, makes a label the u-weighted class frequency."""
    for r in range(len(shares)):
        if shares[r] > 0:
            labels[r, label] += rate * shares[r]
            factor = 1 / (1 + rate * shares[r])
            for c in range(labels.shape[1]):
                # The floor keeps a label that only ever shrinks out of the slow subnormal range.
                labels[r, c] = max(labels[r, c] * factor, 1e-30)


@compiled
def descend(
    data: Floats, labels: Ints, order: Ints, first_step: int, book: Codebook, width: float, rates: Rates
) -> None:
    """One step for each object in `order`, against the gradient of its lc."""
    real = data.dtype.type
    shares, pulls = np.empty(len(book.vectors)), np.empty(len(book.vectors))
    shared = len(book.relevances) == 1
    changes = np.zeros(data.shape[1], data.dtype)
    half = real(0.5)
    for step in range(len(order)):
        vector, label = data[order[step]], labels[order[step]]
        decay = 1 / (1 + (first_step + step) / rates.halving_steps)
        cost = local_cost(vector, label, book, width, shares, pulls)
        crisp = rates.labels == 0
        if not crisp:
            _move_labels(book.labels, label, shares, rates.labels * decay)
        elif cost * (1 - cost) <= rates.window:
            continue
        for r in range(len(pulls)):
            if pulls[r] == 0 or (not crisp and abs(pulls[r]) <= rates.window):
                continue
            prototype, relevance = book.vectors[r], book.relevances[0 if shared else r]
            move = real(2 * rates.vectors * decay * pulls[r] / width)
            stretch = real(rates.relevances * decay * pulls[r] / width)
            changed = changes if shared else relevance
            for j in range(len(vector)):
                gap = vector[j] - prototype[j]
                # Where relevance has gathered on few features, an unbounded step would overshoot.
                prototype[j] -= min(max(move * relevance[j], -half), half) * gap
                changed[j] += stretch * gap * gap
            if rates.relevances > 0 and not shared:
                _clip_and_normalise(relevance)
        if rates.relevances > 0 and shared:
            relevance = book.relevances[0]
            for j in range(len(changes)):
                relevance[j] += changes[j]
                changes[j] = 0
            _clip_and_normalise(relevance)
