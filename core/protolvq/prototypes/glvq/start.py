"""Where the descents start, and the scales that they take from the data."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

# The assignment's width, per spread of the gap between the two nearest classes. It is
# narrow, so that several prototypes of a class share an object only near their border.
WIDTH_PER_SPREAD = 0.3
# Directions with a smaller share of the largest eigenvalue are float32's rounding.
_WEAKEST_DIRECTION = 1e-6
# The spread of mu is a divisor.
_SMALLEST_SPREAD = 1e-6


class Span:
    """The data's coordinates within the span of its objects, where `shorten` is set.

    Prototypes and omega start in that span and their gradients lie in it, so this
    changes only the amount of work. With X X' = U S U', the coordinates are U S^(1/2),
    along the axes S^(-1/2) U' X.

    Attributes
    ----------
    features : ndarray of shape (n_objects, n_features)
        X, the data as it was given.
    data : ndarray of shape (n_objects, n_axes)
        The coordinates. Without `shorten` they are the features themselves.
    """

    def __init__(self, data: Floats, *, shorten: bool) -> None:
        self.features = data
        self.data = data
        # Axes x objects: each axis as a combination of the objects.
        self._axes: Floats | None = None
        if not shorten:
            return
        eigenvalues, eigenvectors = np.linalg.eigh((data @ data.T).astype(np.float64))
        kept = eigenvalues > _WEAKEST_DIRECTION * eigenvalues[-1]
        if kept.any():
            lengths = np.sqrt(eigenvalues[kept])
            eigenvectors = eigenvectors[:, kept]
            self.data = np.ascontiguousarray(eigenvectors * lengths, np.float32)
            self._axes = (eigenvectors / lengths).T.astype(np.float32)

    def to_features(self, rows: Floats) -> Floats:
        """Turn rows of coordinates into rows of features."""
        if self._axes is None:
            return rows
        return (rows @ self._axes) @ self.features


def first_omega(
    data: Floats, vectors: Floats, rank: int, rng: np.random.Generator
) -> Floats:
    """Give GMLVQ's first projection: orthogonal rows, whose squares add up to 1.

    The rows span the differences between the prototypes `vectors` first, and then
    random directions in which the data varies.
    """
    n_objects, n_features = data.shape
    if rank >= n_features:
        return np.asarray(np.eye(n_features) * n_features**-0.5)
    differences = vectors[1:] - vectors[0]
    varying = rng.standard_normal((rank, n_objects), np.float32) @ data
    directions = np.concatenate([differences, varying])[:rank]
    orthonormal = np.linalg.qr(directions.T).Q.T
    return np.asarray(orthonormal * rank**-0.5)


def class_starts(counts: Ints) -> Ints:
    """Give where each class's prototypes start, and then where the last class's end."""
    return np.append(0, counts.cumsum())


def two_nearest(distances: Floats, starts: Ints) -> Floats:
    """Give 2 x objects: each object's distances to its two nearest classes.

    `distances` is prototypes x objects, and `starts` is as from `class_starts`.
    """
    by_class = np.minimum.reduceat(distances, starts[:-1])
    return np.sort(by_class, axis=0)[:2]


def spread_of_mu(distances: Floats, starts: Ints) -> float:
    """Give the root mean square of mu between the two nearest classes."""
    first, second = two_nearest(distances, starts)
    total = np.abs(first) + np.abs(second)
    mu = (second - first) / np.maximum(total, np.finfo(first.dtype).tiny)
    spread = float(np.sqrt(mu @ mu / len(mu)))
    return max(spread, _SMALLEST_SPREAD)
