"""Compiled loops of the swap search. They share a file because numba's cache misses changes across files.

A `Vacancy` is the state with one prototype of class `moved` taken out. For each object it holds:
`rest`, the dissimilarity to that class's remaining prototypes; `first` and `second`, to the nearest and
second-nearest other class; and `first_class`. FAR stands for "no such prototype", so that no infinity
arises and fastmath is safe. Objects are sorted by class, and class k spans `starts[k]:starts[k + 1]`.
"""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

FAR = 1e30
_TINY = 1e-37
PAIR_EPSILON = 1e-9
# The sigmoid is within 1e-13 of 0 or 1 beyond this many sigmas.
_SIGMOID_REACH = 30
_FINE_BINS_PER_SIGMA = 8


class Vacancy(NamedTuple):
    rest: Floats
    first: Floats
    second: Floats
    first_class: Ints
    labels: Ints
    weights: Floats
    starts: Ints
    moved: int


@compiled
def _mu(own: float, other: float) -> float:
    return (other - own) / (other + own + _TINY)


@compiled
def nearest_two_others(by_class: Floats, moved: int) -> tuple[Floats, Floats, Ints]:
    size = by_class.shape[1]
    first, second = np.full(size, FAR, np.float32), np.full(size, FAR, np.float32)
    first_class = np.zeros(size, np.int64)
    for k in range(len(by_class)):
        if k != moved:
            for i in range(size):
                value = by_class[k, i]
                second[i] = min(second[i], max(first[i], value))
                first_class[i] = k if value < first[i] else first_class[i]
                first[i] = min(first[i], value)
    return first, second, first_class


@compiled
def restrict(
    vacancy: Vacancy, by_class: Floats, at: Ints, weights: Floats
) -> tuple[Vacancy, Floats]:
    """The same state on a weighted sample. In NumPy, two threads would trade the GIL at every array."""
    rest, first, second = np.empty((3, len(at)), np.float32)
    first_class, labels = np.empty(len(at), np.int64), np.empty(len(at), np.int64)
    starts, nearest = (
        np.zeros_like(vacancy.starts),
        np.empty((len(by_class), len(at)), np.float32),
    )
    for place, i in enumerate(at):
        rest[place], first[place], second[place] = (
            vacancy.rest[i],
            vacancy.first[i],
            vacancy.second[i],
        )
        first_class[place], labels[place] = vacancy.first_class[i], vacancy.labels[i]
        starts[labels[place] + 1] = place + 1
        for k in range(len(by_class)):
            nearest[k, place] = by_class[k, i]
    return Vacancy(
        rest, first, second, first_class, labels, weights, starts, vacancy.moved
    ), nearest


@compiled
def own_mu(by_class: Floats, labels: Ints) -> Floats:
    """mu(y|x) of every object."""
    mu = np.empty(len(labels), np.float32)
    for i, label in enumerate(labels):
        other = FAR
        for k in range(len(by_class)):
            other = other if k == label else min(other, by_class[k, i])
        mu[i] = _mu(by_class[label, i], other)
    return mu


@compiled
def class_mu(column: Floats, vacancy: Vacancy, by_class: Floats, k: int) -> Floats:
    """mu(k|x) of every object, with `column` filling the vacancy."""
    mu = np.empty(len(column))
    rest, first, second, first_class = (
        vacancy.rest,
        vacancy.first,
        vacancy.second,
        vacancy.first_class,
    )
    if k == vacancy.moved:
        for i in range(len(column)):
            mu[i] = _mu(np.float64(min(column[i], rest[i])), np.float64(first[i]))
    else:
        for i in range(len(column)):
            rival = second[i] if first_class[i] == k else first[i]
            mu[i] = _mu(
                np.float64(by_class[k, i]), np.float64(min(column[i], rest[i], rival))
            )
    return mu


@compiled
def glvq_values(columns: Floats, vacancy: Vacancy, own: Floats) -> Floats:
    """Each candidate's weighted mean of ln(4 + mu(y|x)). `own` is the dissimilarity to the object's class."""
    size = columns.shape[1]
    start, stop = vacancy.starts[vacancy.moved], vacancy.starts[vacancy.moved + 1]
    rest, first = vacancy.rest, vacancy.first
    rival = np.where(vacancy.first_class == vacancy.labels, vacancy.second, first)
    values = np.empty(len(columns))
    for c in range(len(columns)):
        column, total = columns[c], 0.0
        for i in range(size):
            filled, inside = min(column[i], rest[i]), (i >= start) & (i < stop)
            near = np.float64(filled if inside else own[i])
            other = np.float64(first[i] if inside else min(filled, rival[i]))
            # ln(4 + mu) - ln 4 = 2 atanh(z). With |z| <= 1/7 the series is exact to 1e-15, and it vectorises.
            z = (other - near) / (9 * other + 7 * near + _TINY)
            s = z * z
            tail = 1 / 7 + s * (1 / 9 + s * (1 / 11 + s * (1 / 13 + s / 15)))
            total += (
                vacancy.weights[i] * 2 * z * (1 + s * (1 / 3 + s * (1 / 5 + s * tail)))
            )
        values[c] = np.log(4.0) + total / vacancy.weights.sum()
    return values


@compiled
def _spread(histogram: Floats, mu: float, weight: float) -> None:
    """Share a weight between the two bin centres around mu."""
    place = max((mu + 1) * 0.5 * (len(histogram) - 2), 0.0)
    below = int(place)
    above_share = (place - below) * weight
    histogram[below] += weight - above_share
    histogram[below + 1] += above_share


@compiled
def _binned_mean(inside: Floats, outside: Floats, table: Floats) -> float:
    """inside' F outside, over the weight of all pairs."""
    total = np.float32(0)
    for a in range(len(inside)):
        if inside[a] != 0:
            row, partial = table[a], np.float32(0)
            for b in range(len(outside)):
                partial += row[b] * outside[b]
            total += inside[a] * partial
    return float(total / (inside.sum() * outside.sum()))


@compiled
def _screen_moved_class(columns: Floats, vacancy: Vacancy, table: Floats) -> Floats:
    size, bins = columns.shape[1], len(table)
    rest, first, weights = vacancy.rest, vacancy.first, vacancy.weights
    offsets = np.where(vacancy.labels == vacancy.moved, 0, bins).astype(np.int32)
    places, shares = np.empty(size, np.uint32), np.empty(size, np.float32)
    histograms, values = np.empty(2 * bins, np.float32), np.empty(len(columns))
    half, one, zero = np.float32(0.5 * (bins - 2)), np.float32(1), np.float32(0)
    for c in range(len(columns)):
        column = columns[c]
        # Apart from the scatter below, so that this loop vectorises.
        for i in range(size):
            own = min(column[i], rest[i])
            place = max(
                ((first[i] - own) / (first[i] + own + np.float32(_TINY)) + one) * half,
                zero,
            )
            below = np.int32(place)
            places[i] = below + offsets[i]
            shares[i] = (place - np.float32(below)) * weights[i]
        histograms[:] = 0
        for i in range(size):
            histograms[places[i]] += weights[i] - shares[i]
            histograms[places[i] + np.uint32(1)] += shares[i]
        values[c] = _binned_mean(histograms[:bins], histograms[bins:], table)
    return values


@compiled
def _screen_other_class(
    columns: Floats, vacancy: Vacancy, own: Floats, k: int, table: Floats
) -> Floats:
    """A candidate changes mu(k|x) only where it is nearer than every present rival, so only those move."""
    rival = np.minimum(
        np.where(vacancy.first_class == k, vacancy.second, vacancy.first), vacancy.rest
    )
    labels, weights = vacancy.labels, vacancy.weights
    base = np.zeros((2, len(table)), np.float32)
    for i in range(len(own)):
        _spread(base[int(labels[i] != k)], _mu(own[i], rival[i]), weights[i])
    histograms, values = base.copy(), np.empty(len(columns))
    for c in range(len(columns)):
        column = columns[c]
        for side in range(2):
            for b in range(len(table)):
                histograms[side, b] = base[side, b]
        for i in range(len(own)):
            if column[i] < rival[i]:
                histogram = histograms[int(labels[i] != k)]
                _spread(histogram, _mu(own[i], rival[i]), -weights[i])
                _spread(histogram, _mu(own[i], column[i]), weights[i])
        values[c] = _binned_mean(histograms[0], histograms[1], table)
    return values


@compiled
def roc_screen(
    columns: Floats, vacancy: Vacancy, by_class: Floats, table: Floats
) -> Floats:
    """Each candidate's smoothed AUROC, from binned scores. Two classes mirror each other, so one is enough."""
    values: Floats = _screen_moved_class(columns, vacancy, table)
    if len(by_class) == 2:
        return values
    for k in range(len(by_class)):
        if k != vacancy.moved:
            values += _screen_other_class(columns, vacancy, by_class[k], k, table)
    return values / len(by_class)


@compiled
def direct_pair_mean(inside: Floats, outside: Floats, sigma: float) -> float:
    """The mean of f(inside[i] - outside[j]), pair by pair."""
    total = 0.0
    if sigma < 1 / 300:
        for a in inside:
            for b in outside:
                total += 0.5 + 0.5 * np.tanh((a - b) / (2 * sigma))
    else:
        # Neither exp(mu / sigma) nor its square can overflow here, which spares an exponential for each pair.
        rivals, half = np.exp(outside / sigma), len(outside) // 2
        later = rivals[half:]
        for a in np.exp(inside / sigma):
            partial = 1 / (a + rivals[-1]) if len(rivals) % 2 else 0.0
            for j in range(half):
                # Division is the slowest step, so two pairs share one.
                first, second = a + rivals[j], a + later[j]
                partial += (first + second) / (first * second)
            total += a * partial
    return total / (len(inside) * len(outside))


@compiled
def _interpolation_weights(mu: Floats, step: float) -> Floats:
    """Bin with six-point Lagrange weights, so that sums over bins equal sums over scores to sixth order."""
    histogram = np.zeros(int(2 / step) + 8)
    for value in mu:
        place = max((value + 1) / step, 0.0)
        node = int(place)
        t = place - node
        low, middle, high = (t + 2) * (t + 1), t * (t - 1), (t - 2) * (t - 3)
        histogram[node] -= (t + 1) * middle * high / 120
        histogram[node + 1] += (t + 2) * middle * high / 24
        histogram[node + 2] -= low * (t - 1) * high / 12
        histogram[node + 3] += low * t * high / 12
        histogram[node + 4] -= low * middle * (t - 3) / 24
        histogram[node + 5] += low * middle * (t - 2) / 120
    return histogram / len(mu)


@compiled
def interpolated_pair_mean(inside: Floats, outside: Floats, sigma: float) -> float:
    """`direct_pair_mean` to within 1e-8, in time linear in the number of objects."""
    step = sigma / _FINE_BINS_PER_SIGMA
    first, second = (
        _interpolation_weights(inside, step),
        _interpolation_weights(outside, step),
    )
    reach = min(_SIGMOID_REACH * _FINE_BINS_PER_SIGMA, len(first))
    sigmoid = 1 / (1 + np.exp(np.arange(-reach, reach + 1) / _FINE_BINS_PER_SIGMA))
    below = np.cumsum(second)
    total = 0.0
    for a in range(len(first)):
        if first[a] != 0:
            low, high = max(a - reach, 0), min(a + reach + 1, len(second))
            band, factors = second[low:high], sigmoid[low - a + reach :]
            partial = below[low - 1] if low > 0 else 0.0
            for b in range(len(band)):
                partial += band[b] * factors[b]
            total += first[a] * partial
    return total


@compiled
def _outside(mu: Floats, start: int, stop: int) -> Floats:
    return np.concatenate((mu[:start], mu[stop:]))


@compiled
def roc_values(
    columns: Floats, vacancy: Vacancy, by_class: Floats, sigma: float, direct: bool
) -> Floats:
    """Each candidate's mean over classes of the one-against-rest pair mean."""
    values = np.zeros(len(columns))
    counted = 1 if len(by_class) == 2 else len(by_class)
    for c in range(len(columns)):
        for k in range(counted):
            mu = class_mu(columns[c], vacancy, by_class, k)
            start, stop = vacancy.starts[k], vacancy.starts[k + 1]
            if direct:
                values[c] += direct_pair_mean(
                    mu[start:stop], _outside(mu, start, stop), sigma
                )
            else:
                values[c] += interpolated_pair_mean(
                    mu[start:stop], _outside(mu, start, stop), sigma
                )
    return values / counted


@compiled
def _pair_gain(difference: float, sigma: float) -> float:
    return float(1 / (1 + np.exp(min(-difference / sigma, 600.0))) + PAIR_EPSILON)


@compiled
def gem_bound_gain(
    column: Floats,
    present: Floats,
    vacancy: Vacancy,
    by_class: Floats,
    sigma: float,
    most: int,
) -> float:
    """The rise of sum gamma ln g, up to a positive factor, with gamma fixed at the present prototypes.

    Each side of the pairs is thinned to about `most` objects.
    """
    total = 0.0
    for k in range(1 if len(by_class) == 2 else len(by_class)):
        old, new = (
            class_mu(present, vacancy, by_class, k),
            class_mu(column, vacancy, by_class, k),
        )
        start, stop = vacancy.starts[k], vacancy.starts[k + 1]
        stride = 1 + (len(old) - (stop - start) - 1) // most
        old_outside, new_outside = (
            _outside(old, start, stop)[::stride],
            _outside(new, start, stop)[::stride],
        )
        inside, partial = range(start, stop, 1 + (stop - start - 1) // most), 0.0
        for i in inside:
            for j in range(len(old_outside)):
                was, now = old[i] - old_outside[j], new[i] - new_outside[j]
                if was != now:
                    gain = _pair_gain(was, sigma)
                    partial += gain * np.log(_pair_gain(now, sigma) / gain)
        total += partial / (len(inside) * len(old_outside))
    return total
