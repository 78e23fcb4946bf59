"""Stochastic descent for SNPC, FSNPC and FSNPC-R. One file, because numba's cache misses changes across files."""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

_SMALLEST_EXPONENT = -25.0


class Codebook(NamedTuple):
    """Changed in place. `relevances` has a row for each prototype, or one row that all share."""

    vectors: Floats
    labels: Floats
    relevances: Floats


class Rates(NamedTuple):
    """Step sizes at the start; they fall as 1 / (1 + step / `halving_steps`). A rate of 0 freezes its part.

    That of relevances falls as the square, which bounds how far a long run can overfit them.
    """

    vectors: float
    labels: float
    relevances: float
    halving_steps: float
    window: float


@compiled
def _measure(
    vector: Floats, vectors: Floats, relevances: Floats, distances: Floats
) -> None:
    """Four prototypes at a time share each load of the object, and the cost of a short loop's end."""
    last, stride = len(vectors) - 1, int(len(relevances) > 1)
    for r in range(0, len(vectors), 4):
        s, t, u = min(r + 1, last), min(r + 2, last), min(r + 3, last)
        first = second = third = fourth = vector.dtype.type(0)
        for j in range(len(vector)):
            a = vector[j] - vectors[r, j]
            b = vector[j] - vectors[s, j]
            c = vector[j] - vectors[t, j]
            d = vector[j] - vectors[u, j]
            first += relevances[r * stride, j] * a * a
            second += relevances[s * stride, j] * b * b
            third += relevances[t * stride, j] * c * c
            fourth += relevances[u * stride, j] * d * d
        distances[r], distances[s], distances[t], distances[u] = (
            first,
            second,
            third,
            fourth,
        )


@compiled
def _exp(x: float) -> float:
    """For x from -25 to 0, to 1e-9. Unlike the library's, it vectorises."""
    y = x / 256
    value = 1 + y * (
        1
        + y
        * (
            1 / 2
            + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y / 5040))))
        )
    )
    for _ in range(8):
        value *= value
    return value


@compiled
def _local_cost(
    label: int, labels: Floats, width: float, shares: Floats, pulls: Floats
) -> float:
    """lc. Turns `shares` from d into u, and fills `pulls` with eq. 13, u (1 - alpha - lc) = -width * dlc/dd."""
    nearest, total, cost = shares[0], 0.0, 0.0
    for r in range(len(shares)):
        nearest = min(nearest, shares[r])
    for r in range(len(shares)):
        shares[r] = _exp(max((nearest - shares[r]) / width, _SMALLEST_EXPONENT))
        total += shares[r]
    for r in range(len(shares)):
        shares[r] /= total
        cost += shares[r] * (1 - labels[r, label])
    for r in range(len(shares)):
        pulls[r] = shares[r] * (1 - labels[r, label] - cost)
    return cost


@compiled
def _move_labels(labels: Floats, label: int, shares: Floats, rate: float) -> None:
    """Dividing by the sum, not projecting, makes a label the u-weighted class frequency."""
    for r in range(len(shares)):
        if shares[r] > 1e-9:
            labels[r, label] += rate * shares[r]
            factor = 1 / (1 + rate * shares[r])
            for c in range(labels.shape[1]):
                # The floor keeps a label that only ever shrinks out of the slow subnormal range.
                labels[r, c] = max(labels[r, c] * factor, 1e-30)


@compiled
def _bounded(step: float) -> float:
    """Where relevance has gathered on few features, an unbounded step would overshoot."""
    return min(max(step, np.float32(-0.5)), np.float32(0.5))  # type: ignore[return-value]


@compiled
def _normalise(relevance: Floats) -> None:
    """Clips at 0 first."""
    total = 0.0
    for j in range(len(relevance)):
        relevance[j] = max(relevance[j], 0)
        total += relevance[j]
    for j in range(len(relevance)):
        relevance[j] = relevance[j] / total if total > 0 else 1 / len(relevance)


@compiled
def descend(
    data: Floats,
    labels: Ints,
    order: Ints,
    first_step: int,
    book: Codebook,
    width: float,
    rates: Rates,
) -> None:
    """One step for each object in `order`, against the gradient of its lc.

    Meanwhile a local relevance is its row divided by its entry in `sums`, which spares a pass to renormalise.
    """
    real, vectors, relevances = data.dtype.type, book.vectors, book.relevances
    shares, pulls, sums = (
        np.empty(len(vectors)),
        np.empty(len(vectors)),
        np.ones(len(vectors)),
    )
    shared, crisp, zero = len(relevances) == 1, rates.labels == 0, real(0)
    changes = np.zeros(data.shape[1], data.dtype)
    for step in range(len(order)):
        vector, label = data[order[step]], labels[order[step]]
        decay = 1 / (1 + (first_step + step) / rates.halving_steps)
        _measure(vector, vectors, relevances, shares)
        for r in range(len(shares)):
            shares[r] /= sums[r]
        cost = _local_cost(label, book.labels, width, shares, pulls)
        if not crisp:
            _move_labels(book.labels, label, shares, rates.labels * decay)
        elif cost * (1 - cost) <= rates.window:
            continue
        for r in range(len(pulls)):
            if abs(pulls[r]) <= (1e-9 if crisp else rates.window):
                continue
            move = real(2 * rates.vectors * decay / width * pulls[r] / sums[r])
            stretch = real(
                rates.relevances * decay * decay / width * pulls[r] * sums[r]
            )
            if shared:
                for j in range(len(vector)):
                    gap = vector[j] - vectors[r, j]
                    vectors[r, j] -= _bounded(move * relevances[0, j]) * gap
                    changes[j] += stretch * gap * gap
                continue
            total = zero
            for j in range(len(vector)):
                gap, relevance = vector[j] - vectors[r, j], relevances[r, j]
                vectors[r, j] -= _bounded(move * relevance) * gap
                relevance = max(relevance + stretch * gap * gap, zero)
                relevances[r, j] = relevance
                total += relevance
            sums[r] = total
            if not 0.5 < total < 2:
                _normalise(relevances[r])
                sums[r] = 1
        if rates.relevances > 0 and shared:
            for j in range(len(changes)):
                relevances[0, j] += changes[j]
                changes[j] = 0
            _normalise(relevances[0])
    for row in relevances:
        _normalise(row)
