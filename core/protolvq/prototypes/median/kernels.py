"""Compiled loops of the swap search.

They share a file because numba's cache misses changes across files. Equations are
numbered as in the ROC paper. These arguments recur:

column, columns
    The dissimilarities from each object to one candidate prototype; and those of
    several, as candidates x objects.
by_class
    Classes x objects: the dissimilarity to the nearest prototype of each class.
inside, outside
    The scores mu(k|x) of the objects of class k, and of all other objects.
table
    Bins x bins: the sigmoid f of the difference between two bins' centres.
"""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

# Stands for "no such prototype", so that no infinity arises and fastmath is safe.
FAR = 1e30
# From this sigma on, neither exp(mu / sigma) nor its square can overflow.
SMALLEST_FACTORED_SIGMA = 1 / 300
# Makes mu 0 where both dissimilarities are 0.
_TINY = 1e-37
# The paper's epsilon, which keeps the logarithm of a pair's term finite.
_PAIR_EPSILON = 1e-9
# Keeps an exponential finite.
_LARGEST_EXPONENT = 600.0
# The sigmoid is within 1e-13 of 0 or 1 beyond this many sigmas.
_SIGMOID_REACH = 30
_FINE_BINS_PER_SIGMA = 8


class Vacancy(NamedTuple):
    """The search's state with one prototype taken out.

    Objects are sorted by class. All arrays but `starts` have one entry per object.

    Attributes
    ----------
    rest : ndarray
        The dissimilarity to the nearest remaining prototype of class `moved`.
    first, second : ndarray
        The dissimilarities to the nearest and the second-nearest of the other classes.
    first_class : ndarray
        The class that `first` belongs to.
    labels, weights : ndarray
        The object's class, and how many objects it stands for.
    starts : ndarray of shape (n_classes + 1,)
        Class k spans the objects `starts[k]:starts[k + 1]`.
    moved : int
        The class whose prototype was taken out.
    """

    rest: Floats
    first: Floats
    second: Floats
    first_class: Ints
    labels: Ints
    weights: Floats
    starts: Ints
    moved: int


@compiled
def nearest_two_others(by_class: Floats, moved: int) -> tuple[Floats, Floats, Ints]:
    """Give `first`, `second` and `first_class` of a vacancy in class `moved`."""
    n_objects = by_class.shape[1]
    first = np.full(n_objects, FAR, np.float32)
    second = np.full(n_objects, FAR, np.float32)
    first_class = np.zeros(n_objects, np.int64)
    for k in range(len(by_class)):
        if k != moved:
            for i in range(n_objects):
                value = by_class[k, i]
                second[i] = min(second[i], max(first[i], value))
                first_class[i] = k if value < first[i] else first_class[i]
                first[i] = min(first[i], value)
    return first, second, first_class


@compiled
def restrict(
    vacancy: Vacancy, by_class: Floats, objects: Ints, weights: Floats
) -> tuple[Vacancy, Floats]:
    """Give `vacancy` and `by_class` on a sorted, weighted sample of the objects.

    This is compiled because, in NumPy, two threads would trade the GIL at every array.
    """
    size = len(objects)
    rest, first, second = np.empty((3, size), np.float32)
    first_class = np.empty(size, np.int64)
    labels = np.empty(size, np.int64)
    starts = np.zeros_like(vacancy.starts)
    sampled_by_class = np.empty((len(by_class), size), np.float32)
    for place, i in enumerate(objects):
        rest[place] = vacancy.rest[i]
        first[place] = vacancy.first[i]
        second[place] = vacancy.second[i]
        first_class[place] = vacancy.first_class[i]
        labels[place] = vacancy.labels[i]
        starts[labels[place] + 1] = place + 1
        for k in range(len(by_class)):
            sampled_by_class[k, place] = by_class[k, i]
    sampled_vacancy = Vacancy(
        rest, first, second, first_class, labels, weights, starts, vacancy.moved
    )
    return sampled_vacancy, sampled_by_class


# The score mu, and median GLVQ's objective


@compiled
def _mu(to_class: float, to_rival: float) -> float:
    """Give eq. 5 with the opposite sign, so that it is positive near the class."""
    return (to_rival - to_class) / (to_rival + to_class + _TINY)


@compiled
def own_mu(by_class: Floats, labels: Ints) -> Floats:
    """Give mu(y|x) of every object x, where y is its own class."""
    mu = np.empty(len(labels), np.float32)
    for i, label in enumerate(labels):
        to_rival = FAR
        for k in range(len(by_class)):
            to_rival = to_rival if k == label else min(to_rival, by_class[k, i])
        mu[i] = _mu(by_class[label, i], to_rival)
    return mu


@compiled
def _class_mu(column: Floats, vacancy: Vacancy, by_class: Floats, k: int) -> Floats:
    """Give mu(k|x) of every object, with `column` filling the vacancy."""
    mu = np.empty(len(column))
    rest = vacancy.rest
    first = vacancy.first
    second = vacancy.second
    first_class = vacancy.first_class
    if k == vacancy.moved:
        for i in range(len(column)):
            to_moved = min(column[i], rest[i])
            mu[i] = _mu(np.float64(to_moved), np.float64(first[i]))
    else:
        for i in range(len(column)):
            to_unmoved = second[i] if first_class[i] == k else first[i]
            to_class = np.float64(by_class[k, i])
            to_rival = np.float64(min(column[i], rest[i], to_unmoved))
            mu[i] = _mu(to_class, to_rival)
    return mu


@compiled
def glvq_values(columns: Floats, vacancy: Vacancy, to_own_class: Floats) -> Floats:
    """Give each candidate's weighted mean of ln(4 + mu(y|x)).

    `to_own_class` is each object's present dissimilarity to its own class.
    """
    n_objects = columns.shape[1]
    start = vacancy.starts[vacancy.moved]
    stop = vacancy.starts[vacancy.moved + 1]
    rest = vacancy.rest
    first = vacancy.first
    # The nearest class that is neither the object's own nor the moved one.
    to_unmoved = np.where(vacancy.first_class == vacancy.labels, vacancy.second, first)
    values = np.empty(len(columns))
    for c in range(len(columns)):
        column = columns[c]
        total = 0.0
        for i in range(n_objects):
            to_moved = min(column[i], rest[i])
            in_moved = (i >= start) & (i < stop)
            to_class = np.float64(to_moved if in_moved else to_own_class[i])
            to_rival = np.float64(
                first[i] if in_moved else min(to_moved, to_unmoved[i])
            )
            # ln(4 + mu) - ln 4 = 2 atanh(z) = 2 z (1 + z^2 / 3 + z^4 / 5 + ...), where
            # z = mu / (8 + mu). With |z| <= 1/7 the series is exact to 1e-15, and it
            # vectorises.
            z = (to_rival - to_class) / (9 * to_rival + 7 * to_class + _TINY)
            z2 = z * z
            series = 1 / 11 + z2 * (1 / 13 + z2 / 15)
            series = 1 / 7 + z2 * (1 / 9 + z2 * series)
            series = 1 / 3 + z2 * (1 / 5 + z2 * series)
            total += vacancy.weights[i] * 2 * z * (1 + z2 * series)
        values[c] = np.log(4.0) + total / vacancy.weights.sum()
    return values


# The smoothed AUROC, estimated from binned scores


@compiled
def _add_to_bins(histogram: Floats, mu: float, weight: float) -> None:
    """Share a weight between the two bin centres around mu."""
    place = max((mu + 1) * 0.5 * (len(histogram) - 2), 0.0)
    below = int(place)
    above_share = (place - below) * weight
    histogram[below] += weight - above_share
    histogram[below + 1] += above_share


@compiled
def _binned_pair_mean(inside: Floats, outside: Floats, table: Floats) -> float:
    """Give inside' table outside, over the weight of all pairs, for two histograms."""
    total = np.float32(0)
    for a in range(len(inside)):
        if inside[a] != 0:
            row = table[a]
            row_total = np.float32(0)
            for b in range(len(outside)):
                row_total += row[b] * outside[b]
            total += inside[a] * row_total
    return float(total / (inside.sum() * outside.sum()))


@compiled
def _screen_moved_class(columns: Floats, vacancy: Vacancy, table: Floats) -> Floats:
    """Estimate each candidate's smoothed AUROC of the moved class against the rest.

    This is `_mu` and `_add_to_bins` for every object, in single precision.
    """
    n_objects = columns.shape[1]
    n_bins = len(table)
    rest = vacancy.rest
    first = vacancy.first
    weights = vacancy.weights
    # One array holds the moved class's histogram, and then that of the other objects.
    offsets = np.where(vacancy.labels == vacancy.moved, 0, n_bins).astype(np.int32)
    lower_bins = np.empty(n_objects, np.uint32)
    above_shares = np.empty(n_objects, np.float32)
    histograms = np.empty(2 * n_bins, np.float32)
    values = np.empty(len(columns))
    bins_per_mu = np.float32(0.5 * (n_bins - 2))
    one = np.float32(1)
    zero = np.float32(0)
    for c in range(len(columns)):
        column = columns[c]
        # Apart from the scatter below, so that this loop vectorises.
        for i in range(n_objects):
            to_moved = min(column[i], rest[i])
            mu = (first[i] - to_moved) / (first[i] + to_moved + np.float32(_TINY))
            place = max((mu + one) * bins_per_mu, zero)
            below = np.int32(place)
            lower_bins[i] = below + offsets[i]
            above_shares[i] = (place - np.float32(below)) * weights[i]
        histograms[:] = 0
        for i in range(n_objects):
            histograms[lower_bins[i]] += weights[i] - above_shares[i]
            histograms[lower_bins[i] + np.uint32(1)] += above_shares[i]
        values[c] = _binned_pair_mean(histograms[:n_bins], histograms[n_bins:], table)
    return values


@compiled
def _screen_other_class(
    columns: Floats, vacancy: Vacancy, to_class: Floats, k: int, table: Floats
) -> Floats:
    """Estimate each candidate's smoothed AUROC of another class, k, against the rest.

    A candidate changes mu(k|x) only where it is nearer than every present rival of k,
    so only those objects move to other bins.
    """
    to_unmoved = np.where(vacancy.first_class == k, vacancy.second, vacancy.first)
    to_rival = np.minimum(to_unmoved, vacancy.rest)
    labels = vacancy.labels
    weights = vacancy.weights
    # Side 0 holds the objects of class k, and side 1 all others.
    while_vacant = np.zeros((2, len(table)), np.float32)
    for i in range(len(to_class)):
        side = 0 if labels[i] == k else 1
        _add_to_bins(while_vacant[side], _mu(to_class[i], to_rival[i]), weights[i])

    histograms = while_vacant.copy()
    values = np.empty(len(columns))
    for c in range(len(columns)):
        column = columns[c]
        for side in range(2):
            for b in range(len(table)):
                histograms[side, b] = while_vacant[side, b]
        for i in range(len(to_class)):
            if column[i] < to_rival[i]:
                histogram = histograms[0 if labels[i] == k else 1]
                _add_to_bins(histogram, _mu(to_class[i], to_rival[i]), -weights[i])
                _add_to_bins(histogram, _mu(to_class[i], column[i]), weights[i])
        values[c] = _binned_pair_mean(histograms[0], histograms[1], table)
    return values


@compiled
def roc_screen(
    columns: Floats, vacancy: Vacancy, by_class: Floats, table: Floats
) -> Floats:
    """Estimate `roc_values` from binned scores."""
    values: Floats = _screen_moved_class(columns, vacancy, table)
    # Two classes mirror each other, so one is enough.
    if len(by_class) == 2:
        return values
    for k in range(len(by_class)):
        if k != vacancy.moved:
            values += _screen_other_class(columns, vacancy, by_class[k], k, table)
    return values / len(by_class)


# The smoothed AUROC itself


@compiled
def direct_pair_mean(inside: Floats, outside: Floats, sigma: float) -> float:
    """Give the mean of f(inside[i] - outside[j]), pair by pair.

    This is eq. 4 with the smooth ordering of eq. 6: f(z) = 1 / (1 + exp(-z / sigma)).
    """
    total = 0.0
    if sigma < SMALLEST_FACTORED_SIGMA:
        for a in inside:
            for b in outside:
                total += 0.5 + 0.5 * np.tanh((a - b) / (2 * sigma))
    else:
        # With a = exp(inside[i] / sigma) and b = exp(outside[j] / sigma), the term is
        # a / (a + b). That spares an exponential for each pair.
        rivals = np.exp(outside / sigma)
        half = len(outside) // 2
        later_rivals = rivals[half:]
        for a in np.exp(inside / sigma):
            # Of an odd number of rivals, the loop below misses the last.
            reciprocals = 1 / (a + rivals[-1]) if len(rivals) % 2 else 0.0
            for j in range(half):
                # Division is the slowest step, so two pairs share one.
                first = a + rivals[j]
                second = a + later_rivals[j]
                reciprocals += (first + second) / (first * second)
            total += a * reciprocals
    return total / (len(inside) * len(outside))


@compiled
def _interpolation_weights(mu: Floats, step: float) -> Floats:
    """Bin scores with six-point Lagrange weights, which add up to 1.

    Sums over the bins then equal means over the scores, to sixth order.
    """
    histogram = np.zeros(int(2 / step) + 8)
    for value in mu:
        place = max((value + 1) / step, 0.0)
        node = int(place)
        # The six nodes lie at t = -2, ..., 3. The weight of node m is the product of
        # (t - n) / (m - n) over the other five nodes n.
        t = place - node
        low = (t + 2) * (t + 1)
        middle = t * (t - 1)
        high = (t - 2) * (t - 3)
        histogram[node] -= (t + 1) * middle * high / 120
        histogram[node + 1] += (t + 2) * middle * high / 24
        histogram[node + 2] -= low * (t - 1) * high / 12
        histogram[node + 3] += low * t * high / 12
        histogram[node + 4] -= low * middle * (t - 3) / 24
        histogram[node + 5] += low * middle * (t - 2) / 120
    return histogram / len(mu)


@compiled
def interpolated_pair_mean(inside: Floats, outside: Floats, sigma: float) -> float:
    """Give `direct_pair_mean` to within 1e-8, in time linear in the objects."""
    step = sigma / _FINE_BINS_PER_SIGMA
    inside_bins = _interpolation_weights(inside, step)
    outside_bins = _interpolation_weights(outside, step)
    # f is needed only for bins within this reach of each other. It is 1 for the
    # outside bins that lie below that band, and 0 for those above it.
    reach = min(_SIGMOID_REACH * _FINE_BINS_PER_SIGMA, len(inside_bins))
    sigmoid = 1 / (1 + np.exp(np.arange(-reach, reach + 1) / _FINE_BINS_PER_SIGMA))
    cumulative = np.cumsum(outside_bins)
    total = 0.0
    for a in range(len(inside_bins)):
        if inside_bins[a] != 0:
            low = max(a - reach, 0)
            high = min(a + reach + 1, len(outside_bins))
            band = outside_bins[low:high]
            factors = sigmoid[low - a + reach :]
            outranked = cumulative[low - 1] if low > 0 else 0.0
            for b in range(len(band)):
                outranked += band[b] * factors[b]
            total += inside_bins[a] * outranked
    return total


@compiled
def _outside(mu: Floats, start: int, stop: int) -> Floats:
    """Give all scores but `mu[start:stop]`."""
    return np.concatenate((mu[:start], mu[stop:]))


@compiled
def roc_values(
    columns: Floats, vacancy: Vacancy, by_class: Floats, sigma: float, direct: bool
) -> Floats:
    """Give each candidate's smoothed AUROC, one class against the rest, on average."""
    values = np.zeros(len(columns))
    # Two classes mirror each other, so one is enough.
    n_counted = 1 if len(by_class) == 2 else len(by_class)
    for c in range(len(columns)):
        for k in range(n_counted):
            mu = _class_mu(columns[c], vacancy, by_class, k)
            start = vacancy.starts[k]
            stop = vacancy.starts[k + 1]
            inside = mu[start:stop]
            outside = _outside(mu, start, stop)
            if direct:
                values[c] += direct_pair_mean(inside, outside, sigma)
            else:
                values[c] += interpolated_pair_mean(inside, outside, sigma)
    return values / n_counted


# The lower bound that generalised expectation maximisation raises


@compiled
def _pair_term(difference: float, sigma: float) -> float:
    """Give a pair's g = f(difference) + epsilon, the summand of eq. 7."""
    exponent = min(-difference / sigma, _LARGEST_EXPONENT)
    return float(1 / (1 + np.exp(exponent)) + _PAIR_EPSILON)


@compiled
def gem_bound_gain(
    column: Floats,
    present: Floats,
    vacancy: Vacancy,
    by_class: Floats,
    sigma: float,
    most_per_side: int,
) -> float:
    """Give the rise of eq. 9's bound, if `column` replaces the `present` prototype.

    That is the rise of sum gamma ln g, with gamma fixed at the present prototypes. As
    gamma is then proportional to g_old, it is sum g_old ln(g_new / g_old), up to a
    positive factor. Each side of the pairs is thinned to about `most_per_side` objects.
    """
    total = 0.0
    n_counted = 1 if len(by_class) == 2 else len(by_class)
    for k in range(n_counted):
        old_mu = _class_mu(present, vacancy, by_class, k)
        new_mu = _class_mu(column, vacancy, by_class, k)
        start = vacancy.starts[k]
        stop = vacancy.starts[k + 1]
        n_inside = stop - start
        n_outside = len(old_mu) - n_inside
        inside_stride = 1 + (n_inside - 1) // most_per_side
        outside_stride = 1 + (n_outside - 1) // most_per_side
        old_outside = _outside(old_mu, start, stop)[::outside_stride]
        new_outside = _outside(new_mu, start, stop)[::outside_stride]
        members = range(start, stop, inside_stride)

        rise = 0.0
        for i in members:
            for j in range(len(old_outside)):
                old_gap = old_mu[i] - old_outside[j]
                new_gap = new_mu[i] - new_outside[j]
                if old_gap != new_gap:
                    old_term = _pair_term(old_gap, sigma)
                    rise += old_term * np.log(_pair_term(new_gap, sigma) / old_term)
        total += rise / (len(members) * len(old_outside))
    return total
