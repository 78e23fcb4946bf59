"""The GLVQ cost, its gradients and the descents.

They share a file because numba's cache misses changes across files. Tables of distances
are prototypes x objects, and prototypes are sorted by class. These arguments recur:

data, vectors
    Objects x features, and prototypes x features.
roots
    The square roots of the relevances: one row per prototype, or one that all share.
squares, among
    Relational GLVQ's squared dissimilarities S: candidates x objects, and its symmetric
    counterpart among the candidates.
coefficients
    Relational GLVQ's mixtures x candidates. Each row adds up to 1.
"""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

# Keeps a divisor above 0.
_TINY = 1e-20
# Stands for infinity, which fastmath does not allow.
_FAR = 1e300
# Caps the exponent of the logistic function.
_LARGEST_EXPONENT = 30.0
_MOMENTUM = 0.7
# Once its reach has faded to this, SNG goes on as GLVQ.
_SMALLEST_REACH = 0.1
# A prototype whose neighbourhood weight is below this is left alone.
_SMALLEST_WEIGHT = 1e-4
# A coefficient above this can still grow back, until its candidate is dropped.
_SMALLEST_COEFFICIENT = 1e-6
# The most that one step changes a coefficient's logarithm.
_LARGEST_CHANGE = 1.0


class Cost(NamedTuple):
    """The sum over objects of f(steepness * mu), where mu = (d+ - d-) / (|d+| + |d-|).

    d+ is an object's distance to its own class, and d- that to the nearest prototype of
    any other (Sato and Yamada, 1995).

    Attributes
    ----------
    starts : ndarray of shape (n_classes + 1,)
        Class c owns the prototypes from `starts[c]` to `starts[c + 1]`.
    steepness : float
    reach : float
        SNG's neighbourhood range. At 0, d+ is the distance to the class's nearest
        prototype. Otherwise each takes a turn as d+, weighted in proportion to
        exp(-rank / reach) (Hammer, Strickert and Villmann, 2005).
    bounded : bool
        Whether f is the logistic function. Otherwise it is that function's integral,
        ln(1 + exp(t)).
    """

    starts: Ints
    steepness: float
    reach: float = 0.0
    bounded: bool = False


class Schedule(NamedTuple):
    """How the steps shrink.

    Attributes
    ----------
    vectors, metric : float
        The first step's length, for the prototypes and for the metric.
    halving_steps : float
        Those lengths fall as 1 / (1 + step / halving_steps).
    fading_steps : float
        The cost's reach halves in so many steps.
    """

    vectors: float
    metric: float
    halving_steps: float
    fading_steps: float


class State(NamedTuple):
    """What a descent changes in place, and the velocity that momentum gives it.

    `metric` is GMLVQ's omega if `is_matrix`, and else the roots of the relevances.
    """

    vectors: Floats
    metric: Floats
    vector_velocity: Floats
    metric_velocity: Floats
    is_matrix: bool


# The cost's gradients


@compiled
def _cost_by_distance(distances: Floats, labels: Ints, cost: Cost) -> Floats:
    """Give the cost's derivative by each distance. With total = |d+| + |d-|:

    dmu / dd+ =  (1 - mu sign(d+)) / total
    dmu / dd- = -(1 + mu sign(d-)) / total
    """
    derivatives = np.zeros_like(distances)
    for i in range(len(labels)):
        # Find the nearest prototype of the object's class, and the nearest rival.
        first = cost.starts[labels[i]]
        end = cost.starts[labels[i] + 1]
        nearest = first
        rival = 0
        plus = _FAR
        minus = _FAR
        for r in range(len(distances)):
            if first <= r < end:
                if distances[r, i] < plus:
                    nearest = r
                    plus = distances[r, i]
            elif distances[r, i] < minus:
                rival = r
                minus = distances[r, i]

        turns = range(first, end) if cost.reach > 0 else range(nearest, nearest + 1)
        for r in turns:
            weight = 1.0
            plus = distances[r, i]
            if cost.reach > 0:
                rank = 0
                ratio = np.exp(-1 / cost.reach)
                for s in range(first, end):
                    if distances[s, i] < plus or (distances[s, i] == plus and s < r):
                        rank += 1
                # The class's weights are a geometric series that adds up to 1.
                weight = ratio**rank * (1 - ratio) / (1 - ratio ** (end - first))
            if weight > _SMALLEST_WEIGHT:
                total = abs(plus) + abs(minus) + _TINY
                mu = (plus - minus) / total
                exponent = min(-cost.steepness * mu, _LARGEST_EXPONENT)
                logistic = 1 / (1 + np.exp(exponent))
                # f' is logistic * saturation.
                saturation = 1 - logistic if cost.bounded else 1.0
                weight *= cost.steepness / total * logistic * saturation
                derivatives[r, i] += weight * (1 - mu * np.sign(plus))
                derivatives[rival, i] -= weight * (1 + mu * np.sign(minus))
    return derivatives


@compiled
def weighted_distances(data: Floats, vectors: Floats, roots: Floats) -> Floats:
    """Give sum_j (roots[j] (x[j] - w[j]))^2, for each prototype w and object x."""
    distances = np.empty((len(vectors), len(data)), data.dtype)
    for r in range(len(vectors)):
        vector = vectors[r]
        root = roots[r % len(roots)]
        for i in range(len(data)):
            total = data.dtype.type(0)
            for j in range(len(vector)):
                gap = root[j] * (data[i, j] - vector[j])
                total += gap * gap
            distances[r, i] = total
    return distances


@compiled
def weighted_gradients(
    data: Floats, labels: Ints, vectors: Floats, roots: Floats, cost: Cost
) -> tuple[Floats, Floats]:
    """Give the cost's gradients by `vectors` and by `roots`. With gap = x[j] - w[j]:

    dd / dw[j]     = -2 roots[j]^2 gap
    dd / droots[j] =  2 roots[j] gap^2
    """
    distances = weighted_distances(data, vectors, roots)
    by_distance = _cost_by_distance(distances, labels, cost)
    by_vectors = np.zeros_like(vectors)
    by_roots = np.zeros_like(roots)
    for r in range(len(vectors)):
        vector = vectors[r]
        root = roots[r % len(roots)]
        by_vector = by_vectors[r]
        by_root = by_roots[r % len(roots)]
        for i in range(len(data)):
            if by_distance[r, i] != 0:
                # A sum stays in single precision, where a factor of 2 would not.
                doubled = by_distance[r, i] + by_distance[r, i]
                for j in range(len(vector)):
                    gap = data[i, j] - vector[j]
                    common = doubled * root[j] * gap
                    by_vector[j] -= common * root[j]
                    by_root[j] += common * gap
    return by_vectors, by_roots


@compiled
def projected_gradients(
    data: Floats, labels: Ints, vectors: Floats, omega: Floats, cost: Cost
) -> tuple[Floats, Floats]:
    """Give the cost's gradients by `vectors` and by `omega`, for d = |omega (x - w)|^2.

    They follow by the chain rule from those by the projected objects, `points`, and by
    the projected prototypes, `centres`.
    """
    points = np.dot(data, omega.T)
    centres = np.dot(vectors, omega.T)
    unweighted = np.ones((1, len(omega)), data.dtype)
    distances = weighted_distances(points, centres, unweighted)
    by_distance = _cost_by_distance(distances, labels, cost)
    by_points = np.zeros_like(points)
    by_centres = np.zeros_like(centres)
    for r in range(len(centres)):
        for i in range(len(points)):
            if by_distance[r, i] != 0:
                for j in range(len(omega)):
                    doubled = by_distance[r, i] + by_distance[r, i]
                    term = doubled * (points[i, j] - centres[r, j])
                    by_points[i, j] += term
                    by_centres[r, j] -= term
    by_vectors = np.dot(by_centres, omega)
    by_omega = np.dot(by_points.T, data) + np.dot(by_centres.T, vectors)
    return by_vectors, by_omega


# The descent of free prototypes


@compiled
def _inner(first: Floats, second: Floats) -> float:
    """Give the inner product, summed in the precision of `first`."""
    total = first.dtype.type(0)
    for j in range(len(first)):
        total += first[j] * second[j]
    return float(total)


@compiled
def _step(values: Floats, velocity: Floats, gradient: Floats, length: float) -> None:
    """Move `values` against the gradient, with momentum.

    Only the gradient's direction counts, so no rate depends on the data's scale or the
    cost's steepness.
    """
    real = values.dtype.type
    norm = np.sqrt(_inner(gradient, gradient) + _TINY)
    rate = real((1 - _MOMENTUM) * length / norm)
    momentum = real(_MOMENTUM)
    for j in range(len(values)):
        velocity[j] = momentum * velocity[j] - rate * gradient[j]
        values[j] += velocity[j]


@compiled
def _step_on_sphere(
    values: Floats, velocity: Floats, gradient: Floats, length: float
) -> None:
    """Take a `_step` that holds the sum of squares at 1.

    That is the sum of the relevances, or the trace of omega' omega.
    """
    outward = values.dtype.type(_inner(values, gradient))
    for j in range(len(values)):
        gradient[j] -= outward * values[j]
    _step(values, velocity, gradient, length)
    values *= values.dtype.type(1 / np.sqrt(_inner(values, values)))


@compiled
def _faded(cost: Cost, step: int, schedule: Schedule) -> Cost:
    """Give the cost with the reach that is left at this step."""
    reach = cost.reach * 0.5 ** (step / schedule.fading_steps)
    if reach <= _SMALLEST_REACH:
        reach = 0.0
    return Cost(cost.starts, cost.steepness, reach, cost.bounded)


@compiled
def descend(
    data: Floats,
    labels: Ints,
    batches: Ints,
    first_step: int,
    state: State,
    cost: Cost,
    schedule: Schedule,
) -> None:
    """Take one step for each row of `batches`, which lists objects."""
    batch = np.empty((batches.shape[1], data.shape[1]), data.dtype)
    batch_labels = np.empty(batches.shape[1], labels.dtype)
    # Each prototype's own relevances lie on a sphere of their own.
    n_spheres = 1 if state.is_matrix else len(state.metric)
    metric = state.metric.reshape(n_spheres, -1)
    metric_velocity = state.metric_velocity.reshape(n_spheres, -1)
    for step in range(first_step, first_step + len(batches)):
        for i, position in enumerate(batches[step - first_step]):
            batch_labels[i] = labels[position]
            for j in range(data.shape[1]):
                batch[i, j] = data[position, j]

        step_cost = _faded(cost, step, schedule)
        if state.is_matrix:
            by_vectors, by_metric = projected_gradients(
                batch, batch_labels, state.vectors, state.metric, step_cost
            )
        else:
            by_vectors, by_metric = weighted_gradients(
                batch, batch_labels, state.vectors, state.metric, step_cost
            )

        decay = 1 / (1 + step / schedule.halving_steps)
        _step(
            state.vectors.ravel(),
            state.vector_velocity.ravel(),
            by_vectors.ravel(),
            schedule.vectors * decay,
        )
        if schedule.metric > 0:
            for k in range(n_spheres):
                gradient = by_metric.reshape(n_spheres, -1)[k]
                length = schedule.metric * decay
                _step_on_sphere(metric[k], metric_velocity[k], gradient, length)


# Relational GLVQ


@compiled
def relational_distances(
    squares: Floats, among: Floats, coefficients: Floats
) -> tuple[Floats, Floats]:
    """Give each mixture's distance to each object.

    Returns
    -------
    distances : ndarray of shape (n_mixtures, n_objects)
        sum_c a[c] S[c, i] - a' S a / 2, for each row a of `coefficients`.
    mixed : ndarray of shape (n_mixtures, n_candidates)
        Each S a, which the gradient needs too.
    """
    distances = np.zeros((len(coefficients), squares.shape[1]), squares.dtype)
    mixed = np.zeros_like(coefficients)
    for k in range(len(coefficients)):
        for c in range(len(squares)):
            share = coefficients[k, c]
            if share > 0:
                for i in range(squares.shape[1]):
                    distances[k, i] += share * squares[c, i]
                for other in range(len(among)):
                    mixed[k, other] += share * among[c, other]
        spread = squares.dtype.type(_inner(coefficients[k], mixed[k]) / 2)
        for i in range(squares.shape[1]):
            distances[k, i] -= spread
    return distances, mixed


@compiled
def relational_gradient(
    squares: Floats, among: Floats, labels: Ints, coefficients: Floats, cost: Cost
) -> Floats:
    """Give the cost's gradient by the coefficients that are above 0.

    The distance to object i has the derivative S[c, i] - (S a)[c] by a[c].
    """
    distances, mixed = relational_distances(squares, among, coefficients)
    by_distance = _cost_by_distance(distances, labels, cost)
    gradient = np.zeros_like(coefficients)
    for k in range(len(coefficients)):
        total = by_distance[k].sum()
        for c in range(len(squares)):
            if coefficients[k, c] > 0:
                from_objects = _inner(by_distance[k], squares[c])
                gradient[k, c] = from_objects - total * mixed[k, c]
    return gradient


@compiled
def _thin(coefficients: Floats, most: int) -> None:
    """Drop the least used candidates until `most` are left.

    No mixture loses its largest part.
    """
    usage = np.zeros(coefficients.shape[1])
    for k in range(len(coefficients)):
        for c in range(len(usage)):
            usage[c] += coefficients[k, c]
    n_in_use = np.count_nonzero(usage)
    for k in range(len(coefficients)):
        usage[coefficients[k].argmax()] = _FAR

    for _ in range(n_in_use - most):
        least_used = -1
        least_usage = _FAR
        for c in range(len(usage)):
            if 0 < usage[c] < least_usage:
                least_used = c
                least_usage = usage[c]
        if least_used >= 0:
            usage[least_used] = 0
            coefficients[:, least_used] = 0


@compiled
def descend_relational(
    squares: Floats,
    among: Floats,
    labels: Ints,
    coefficients: Floats,
    cost: Cost,
    rates: Floats,
    allowed: Ints,
) -> None:
    """Take multiplicative steps, which keep each row of `coefficients` convex.

    Step t multiplies a coefficient by exp(-rates[t] z), where z is its gradient,
    standardised within the mixture. It leaves at most `allowed[t]` candidates in use.
    """
    for step in range(len(rates)):
        gradient = relational_gradient(squares, among, labels, coefficients, cost)
        for k in range(len(coefficients)):
            row = coefficients[k]
            mean = _inner(row, gradient[k])
            variance = _TINY
            for c in range(len(row)):
                variance += row[c] * (gradient[k, c] - mean) ** 2
            for c in range(len(row)):
                if row[c] > 0:
                    change = rates[step] * (mean - gradient[k, c]) / np.sqrt(variance)
                    change = min(max(change, -_LARGEST_CHANGE), _LARGEST_CHANGE)
                    row[c] = max(row[c] * np.exp(change), _SMALLEST_COEFFICIENT)

        _thin(coefficients, allowed[step])
        for k in range(len(coefficients)):
            total = coefficients[k].sum()
            for c in range(len(squares)):
                coefficients[k, c] /= total
