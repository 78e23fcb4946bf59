"""Stochastic descent for SNPC, FSNPC and FSNPC-R.

The kernels share a file because numba's cache misses changes across files. Equations
are numbered as in the fuzzy paper. For an object v of class c, and each prototype r:

    d_r = sum_j lambda_rj (v_j - w_rj)^2      the distance
    u_r = softmax(-d_r / width)               the share, eq. 2 with width = 2 tau^2
    lc  = sum_r u_r (1 - alpha_rc)            the local cost, eq. 4
    T_r = u_r (1 - alpha_rc - lc)             the push, eq. 13, or -width * dlc / dd_r

A positive push moves the prototype away from the object, and a negative one towards it.
"""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

# The lower end of the range of `_exp`.
_SMALLEST_EXPONENT = -25.0
# A share or a push up to this changes nothing.
_NEGLIGIBLE = 1e-9
# Keeps a label that only ever shrinks out of the slow subnormal range.
_SMALLEST_LABEL = 1e-30
# As a share of the gap to the object. Where relevance has gathered on few features, an
# unbounded step would overshoot.
_LARGEST_STEP = 0.5


class Codebook(NamedTuple):
    """What a descent changes in place.

    Attributes
    ----------
    vectors : ndarray of shape (n_prototypes, n_features)
        The prototypes w.
    labels : ndarray of shape (n_prototypes, n_classes)
        Their fuzzy labels alpha.
    relevances : ndarray of shape (n_prototypes, n_features) or (1, n_features)
        lambda: a row for each prototype, or one row that all share.
    """

    vectors: Floats
    labels: Floats
    relevances: Floats


class Rates(NamedTuple):
    """The sizes of the steps.

    Attributes
    ----------
    vectors, labels, relevances : float
        The first step's size for each part of the codebook. A rate of 0 freezes it.
    halving_steps : float
        Rates fall as 1 / (1 + step / halving_steps). That of the relevances falls as
        the square, which bounds how far a long run can overfit them.
    window : float
        With crisp labels, an object is skipped unless lc (1 - lc) exceeds this (eq. 9).
        With fuzzy ones, a prototype stays in place unless |T_r| does.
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
    """Fill `distances` with d, from one object to each prototype.

    Four prototypes at a time share each load of the object, and the cost of a short
    loop's end. Where fewer than four are left, the last is measured again.
    """
    last = len(vectors) - 1
    # Shared relevances are all read from row 0.
    stride = 1 if len(relevances) > 1 else 0
    for r0 in range(0, len(vectors), 4):
        r1 = min(r0 + 1, last)
        r2 = min(r0 + 2, last)
        r3 = min(r0 + 3, last)
        total0 = total1 = total2 = total3 = vector.dtype.type(0)
        for j in range(len(vector)):
            gap0 = vector[j] - vectors[r0, j]
            gap1 = vector[j] - vectors[r1, j]
            gap2 = vector[j] - vectors[r2, j]
            gap3 = vector[j] - vectors[r3, j]
            total0 += relevances[r0 * stride, j] * gap0 * gap0
            total1 += relevances[r1 * stride, j] * gap1 * gap1
            total2 += relevances[r2 * stride, j] * gap2 * gap2
            total3 += relevances[r3 * stride, j] * gap3 * gap3
        distances[r0] = total0
        distances[r1] = total1
        distances[r2] = total2
        distances[r3] = total3


@compiled
def _exp(x: float) -> float:
    """Give exp(x) for x from -25 to 0, to 1e-9. Unlike the library's, it vectorises.

    It sums the Taylor series of exp(x / 256), and squares that eight times.
    """
    y = x / 256
    series = 1 / 120 + y * (1 / 720 + y / 5040)
    series = 1 / 6 + y * (1 / 24 + y * series)
    series = 1 + y * (1 / 2 + y * series)
    value = 1 + y * series
    for _ in range(8):
        value *= value
    return value


@compiled
def _local_cost(
    label: int, labels: Floats, width: float, shares: Floats, pushes: Floats
) -> float:
    """Give lc for an object of class `label`.

    `shares` comes in holding d, and is turned into u. `pushes` is filled with T.
    """
    nearest = shares[0]
    for r in range(len(shares)):
        nearest = min(nearest, shares[r])
    total = 0.0
    for r in range(len(shares)):
        shares[r] = _exp(max((nearest - shares[r]) / width, _SMALLEST_EXPONENT))
        total += shares[r]
    cost = 0.0
    for r in range(len(shares)):
        shares[r] /= total
        cost += shares[r] * (1 - labels[r, label])
    for r in range(len(shares)):
        pushes[r] = shares[r] * (1 - labels[r, label] - cost)
    return cost


@compiled
def _move_labels(labels: Floats, label: int, shares: Floats, rate: float) -> None:
    """Add rate * u_r to alpha_rc, which is eq. 12 with the opposite sign.

    Dividing by the sum, not projecting, makes a label the u-weighted class frequency.
    """
    for r in range(len(shares)):
        if shares[r] > _NEGLIGIBLE:
            labels[r, label] += rate * shares[r]
            factor = 1 / (1 + rate * shares[r])
            for c in range(labels.shape[1]):
                labels[r, c] = max(labels[r, c] * factor, _SMALLEST_LABEL)


@compiled
def _bounded(step: np.float32) -> np.float32:
    return min(max(step, np.float32(-_LARGEST_STEP)), np.float32(_LARGEST_STEP))


@compiled
def _normalise(relevance: Floats) -> None:
    """Clip one row of relevances at 0, and scale it to add up to 1."""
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
    codebook: Codebook,
    width: float,
    rates: Rates,
) -> None:
    """Take one step for each object in `order`, against the gradient of its lc.

    With gap = v_j - w_rj, the gradients of eq. 10 and eq. 16 give the steps

        w_rj      -= rate * 2 T_r / width * lambda_rj * gap
        lambda_rj += rate * T_r / width * gap^2

    Shared relevances take the sum of those steps over the prototypes. A local relevance
    is meanwhile its row divided by its entry in `sums`, which spares a pass to
    renormalise.
    """
    real = data.dtype.type
    zero = real(0)
    vectors = codebook.vectors
    relevances = codebook.relevances
    is_shared = len(relevances) == 1
    is_crisp = rates.labels == 0
    shares = np.empty(len(vectors))
    pushes = np.empty(len(vectors))
    sums = np.ones(len(vectors))
    shared_changes = np.zeros(data.shape[1], data.dtype)
    for step in range(len(order)):
        vector = data[order[step]]
        label = labels[order[step]]
        decay = 1 / (1 + (first_step + step) / rates.halving_steps)
        _measure(vector, vectors, relevances, shares)
        for r in range(len(shares)):
            shares[r] /= sums[r]
        cost = _local_cost(label, codebook.labels, width, shares, pushes)
        if not is_crisp:
            _move_labels(codebook.labels, label, shares, rates.labels * decay)
        elif cost * (1 - cost) <= rates.window:
            continue

        for r in range(len(pushes)):
            if abs(pushes[r]) <= (_NEGLIGIBLE if is_crisp else rates.window):
                continue
            move = real(2 * rates.vectors * decay / width * pushes[r] / sums[r])
            gain = real(rates.relevances * decay * decay / width * pushes[r] * sums[r])
            if is_shared:
                for j in range(len(vector)):
                    gap = vector[j] - vectors[r, j]
                    vectors[r, j] -= _bounded(move * relevances[0, j]) * gap
                    shared_changes[j] += gain * gap * gap
                continue
            total = zero
            for j in range(len(vector)):
                gap = vector[j] - vectors[r, j]
                relevance = relevances[r, j]
                vectors[r, j] -= _bounded(move * relevance) * gap
                relevance = max(relevance + gain * gap * gap, zero)
                relevances[r, j] = relevance
                total += relevance
            sums[r] = total
            # The row itself is rescaled only once its sum has drifted far from 1.
            if not 0.5 < total < 2:
                _normalise(relevances[r])
                sums[r] = 1

        if rates.relevances > 0 and is_shared:
            for j in range(len(shared_changes)):
                relevances[0, j] += shared_changes[j]
                shared_changes[j] = 0
            _normalise(relevances[0])
    for row in relevances:
        _normalise(row)
