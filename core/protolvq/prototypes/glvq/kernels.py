"""The GLVQ cost, its gradients and the descents. One file, because numba's cache misses changes across files.

Tables of distances are prototypes x objects, and prototypes are sorted by class.
"""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

_TINY = 1e-20
_FAR = 1e300
_MOMENTUM = 0.7
# A prototype whose neighbourhood weight is below this is left alone.
_SMALLEST_WEIGHT = 1e-4
# A coefficient above this can still grow back, until its candidate is dropped.
_SMALLEST_COEFFICIENT = 1e-6


class Cost(NamedTuple):
    """The sum over objects of f(steepness * mu), where mu = (d+ - d-) / (|d+| + |d-|).

    f is the logistic function if the cost is `bounded`, and else its integral, ln(1 + exp(t)).
    Class c owns the prototypes from `starts[c]` to `starts[c + 1]`. With a `reach` of 0, d+ is the distance to the
    nearest of them. Otherwise each takes a turn as d+, weighted in proportion to exp(-rank / reach).
    """

    starts: Ints
    steepness: float
    reach: float = 0.0
    bounded: bool = False


class Schedule(NamedTuple):
    """The first steps' lengths, which fall as 1 / (1 + step / `halving_steps`). Reach halves each `fading_steps`."""

    vectors: float
    metric: float
    halving_steps: float
    fading_steps: float


@compiled
def slopes(distances: Floats, labels: Ints, cost: Cost) -> Floats:
    """Give the cost's derivative by each distance."""
    found = np.zeros_like(distances)
    for i in range(len(labels)):
        first, end = cost.starts[labels[i]], cost.starts[labels[i] + 1]
        own, rival, plus, minus = first, 0, _FAR, _FAR
        for r in range(len(distances)):
            if first <= r < end:
                if distances[r, i] < plus:
                    own, plus = r, distances[r, i]
            elif distances[r, i] < minus:
                rival, minus = r, distances[r, i]
        for r in range(first, end) if cost.reach > 0 else range(own, own + 1):
            weight, plus = 1.0, distances[r, i]
            if cost.reach > 0:
                rank, ratio = 0, np.exp(-1 / cost.reach)
                for s in range(first, end):
                    rank += distances[s, i] < plus or (
                        distances[s, i] == plus and s < r
                    )
                weight = ratio**rank * (1 - ratio) / (1 - ratio ** (end - first))
            if weight > _SMALLEST_WEIGHT:
                total = abs(plus) + abs(minus) + _TINY
                mu = (plus - minus) / total
                logistic = 1 / (1 + np.exp(min(-cost.steepness * mu, 30.0)))
                weight *= (
                    cost.steepness
                    / total
                    * logistic
                    * (1 - logistic if cost.bounded else 1.0)
                )
                found[r, i] += weight * (1 - mu * np.sign(plus))
                found[rival, i] -= weight * (1 + mu * np.sign(minus))
    return found


@compiled
def weighted_distances(data: Floats, vectors: Floats, roots: Floats) -> Floats:
    """Give sum_j (roots[j] (x[j] - w[j]))^2. `roots` has one row per prototype, or one that all share."""
    distances = np.empty((len(vectors), len(data)), data.dtype)
    for r in range(len(vectors)):
        vector, root = vectors[r], roots[r % len(roots)]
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
    """Give the cost's gradients by the prototypes, and by the square roots of the relevances."""
    pulls = slopes(weighted_distances(data, vectors, roots), labels, cost)
    by_vectors, by_roots = np.zeros_like(vectors), np.zeros_like(roots)
    for r in range(len(vectors)):
        vector, root, by_vector, by_root = (
            vectors[r],
            roots[r % len(roots)],
            by_vectors[r],
            by_roots[r % len(roots)],
        )
        for i in range(len(data)):
            if pulls[r, i] != 0:
                pull = pulls[r, i] + pulls[r, i]
                for j in range(len(vector)):
                    gap = data[i, j] - vector[j]
                    part = pull * root[j] * gap
                    by_vector[j] -= part * root[j]
                    by_root[j] += part * gap
    return by_vectors, by_roots


@compiled
def projected_gradients(
    data: Floats, labels: Ints, vectors: Floats, omega: Floats, cost: Cost
) -> tuple[Floats, Floats]:
    """Give the cost's gradients by the prototypes and by `omega`, where d = |omega (x - w)|^2."""
    points, centres = np.dot(data, omega.T), np.dot(vectors, omega.T)
    pulls = slopes(
        weighted_distances(points, centres, np.ones((1, len(omega)), data.dtype)),
        labels,
        cost,
    )
    by_points, by_centres = np.zeros_like(points), np.zeros_like(centres)
    for r in range(len(centres)):
        for i in range(len(points)):
            if pulls[r, i] != 0:
                for j in range(len(omega)):
                    part = (pulls[r, i] + pulls[r, i]) * (points[i, j] - centres[r, j])
                    by_points[i, j] += part
                    by_centres[r, j] -= part
    return np.dot(by_centres, omega), np.dot(by_points.T, data) + np.dot(
        by_centres.T, vectors
    )


@compiled
def _inner(first: Floats, second: Floats) -> float:
    total = first.dtype.type(0)
    for j in range(len(first)):
        total += first[j] * second[j]
    return float(total)


@compiled
def _step(values: Floats, velocity: Floats, gradient: Floats, length: float) -> None:
    """Only the gradient's direction counts, so no rate depends on the data's scale or the cost's steepness."""
    real = values.dtype.type
    push, momentum = (
        real((1 - _MOMENTUM) * length / np.sqrt(_inner(gradient, gradient) + _TINY)),
        real(_MOMENTUM),
    )
    for j in range(len(values)):
        velocity[j] = momentum * velocity[j] - push * gradient[j]
        values[j] += velocity[j]


@compiled
def _step_on_sphere(
    values: Floats, velocity: Floats, gradient: Floats, length: float
) -> None:
    """Holds the sum of squares at 1: the sum of the relevances, or the trace of omega' omega."""
    outward = values.dtype.type(_inner(values, gradient))
    for j in range(len(values)):
        gradient[j] -= outward * values[j]
    _step(values, velocity, gradient, length)
    values *= values.dtype.type(1 / np.sqrt(_inner(values, values)))


class State(NamedTuple):
    """Changed in place. `metric` is GMLVQ's omega if `is_matrix`, and else the square roots of the relevances."""

    vectors: Floats
    metric: Floats
    vector_velocity: Floats
    metric_velocity: Floats
    is_matrix: bool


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
    rows, row_labels = (
        np.empty((batches.shape[1], data.shape[1]), data.dtype),
        np.empty(batches.shape[1], labels.dtype),
    )
    # Each prototype's own relevances lie on a sphere of their own.
    spheres = 1 if state.is_matrix else len(state.metric)
    metric, metric_velocity = (
        state.metric.reshape(spheres, -1),
        state.metric_velocity.reshape(spheres, -1),
    )
    for step in range(first_step, first_step + len(batches)):
        for i, position in enumerate(batches[step - first_step]):
            row_labels[i] = labels[position]
            for j in range(data.shape[1]):
                rows[i, j] = data[position, j]
        reach = cost.reach * 0.5 ** (step / schedule.fading_steps)
        now = Cost(
            cost.starts, cost.steepness, reach if reach > 0.1 else 0.0, cost.bounded
        )
        if state.is_matrix:
            by_vectors, by_metric = projected_gradients(
                rows, row_labels, state.vectors, state.metric, now
            )
        else:
            by_vectors, by_metric = weighted_gradients(
                rows, row_labels, state.vectors, state.metric, now
            )
        decay = 1 / (1 + step / schedule.halving_steps)
        _step(
            state.vectors.ravel(),
            state.vector_velocity.ravel(),
            by_vectors.ravel(),
            schedule.vectors * decay,
        )
        for k in range(spheres if schedule.metric > 0 else 0):
            _step_on_sphere(
                metric[k],
                metric_velocity[k],
                by_metric.reshape(spheres, -1)[k],
                schedule.metric * decay,
            )


@compiled
def relational_distances(
    squares: Floats, among: Floats, coefficients: Floats
) -> tuple[Floats, Floats]:
    """Give sum_l a[l] S[l, i] - a' S a / 2 for each row a of `coefficients`, and each S a.

    `squares` is candidates x objects, and `among` is its symmetric counterpart among the candidates.
    """
    distances, mixed = (
        np.zeros((len(coefficients), squares.shape[1]), squares.dtype),
        np.zeros_like(coefficients),
    )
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
    """Give the cost's gradient by the coefficients that are above 0."""
    distances, mixed = relational_distances(squares, among, coefficients)
    pulls, gradient = slopes(distances, labels, cost), np.zeros_like(coefficients)
    for k in range(len(coefficients)):
        total = pulls[k].sum()
        for c in range(len(squares)):
            if coefficients[k, c] > 0:
                gradient[k, c] = _inner(pulls[k], squares[c]) - total * mixed[k, c]
    return gradient


@compiled
def _thin(coefficients: Floats, most: int) -> None:
    """Drop the least used candidates until `most` are left. No mixture loses its largest part."""
    usage = np.zeros(coefficients.shape[1])
    for k in range(len(coefficients)):
        for c in range(len(usage)):
            usage[c] += coefficients[k, c]
    in_use = np.count_nonzero(usage)
    for k in range(len(coefficients)):
        usage[coefficients[k].argmax()] = _FAR
    for _ in range(in_use - most):
        least, smallest = -1, _FAR
        for c in range(len(usage)):
            if 0 < usage[c] < smallest:
                least, smallest = c, usage[c]
        if least >= 0:
            usage[least] = 0
            coefficients[:, least] = 0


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

    Step t has the length `rates[t]`, and leaves at most `allowed[t]` candidates in use.
    """
    for step in range(len(rates)):
        gradient = relational_gradient(squares, among, labels, coefficients, cost)
        for k in range(len(coefficients)):
            row = coefficients[k]
            mean, variance = _inner(row, gradient[k]), _TINY
            for c in range(len(row)):
                variance += row[c] * (gradient[k, c] - mean) ** 2
            for c in range(len(row)):
                if row[c] > 0:
                    change = min(
                        max(
                            rates[step] * (mean - gradient[k, c]) / np.sqrt(variance),
                            -1.0,
                        ),
                        1.0,
                    )
                    row[c] = max(row[c] * np.exp(change), _SMALLEST_COEFFICIENT)
        _thin(coefficients, allowed[step])
        for k in range(len(coefficients)):
            total = coefficients[k].sum()
            for c in range(len(squares)):
                coefficients[k, c] /= total
