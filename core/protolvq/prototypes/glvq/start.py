"""Where the descents start, and the scales that they take from the data."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

# The assignment's width, per spread of the gap between the two nearest classes. It is narrow, so that several
# prototypes of a class share an object only near their border.
WIDTH_PER_SPREAD = 0.3
_ROUNDS = 4


def cells(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Split points into `count` clusters, by a few rounds of k-means. Gives clusters x points; rows add up to 1."""
    if count == 1:
        return np.full((1, len(points)), 1 / len(points), points.dtype)
    weights = np.zeros((count, len(points)), points.dtype)
    weights[np.arange(count), rng.choice(len(points), count, replace=False)] = 1
    for _ in range(_ROUNDS):
        centres = weights @ points
        nearest = (np.einsum("kf,kf->k", centres, centres)[:, None] - 2 * centres @ points.T).argmin(axis=0)
        members = nearest == np.arange(count)[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members, sizes, out=weights, where=sizes > 0)
    return weights


class Span:
    """The data's coordinates within the span of its objects, where `shorten` is set.

    Prototypes and omega start in that span and their gradients lie in it, so this changes only the amount of work.
    """

    def __init__(self, data: Floats, *, shorten: bool) -> None:
        self.features = self.data = data
        self._recipes: Floats | None = None
        if shorten:
            strengths, axes = np.linalg.eigh((data @ data.T).astype(np.float64))
            # The weaker directions are float32's rounding.
            if (kept := strengths > 1e-6 * strengths[-1]).any():
                self.data = np.ascontiguousarray(axes[:, kept] * np.sqrt(strengths[kept]), np.float32)
                self._recipes = (axes[:, kept] / np.sqrt(strengths[kept])).T.astype(np.float32)

    def to_features(self, rows: Floats) -> Floats:
        """Turn rows of coordinates into rows of features."""
        return rows if self._recipes is None else (rows @ self._recipes) @ self.features


def first_omega(data: Floats, vectors: Floats, rank: int, rng: np.random.Generator) -> Floats:
    """Give orthogonal rows that span the prototypes' differences first, then directions in which the data varies."""
    if rank >= data.shape[1]:
        return np.asarray(np.eye(data.shape[1]) * data.shape[1] ** -0.5)
    varying = rng.standard_normal((rank, len(data)), np.float32) @ data
    return np.asarray(np.linalg.qr(np.concatenate([vectors[1:] - vectors[0], varying])[:rank].T)[0].T * rank**-0.5)


def two_nearest(distances: Floats, starts: Ints) -> Floats:
    """Give each object's distances to its two nearest classes, as two rows, from prototypes x objects distances."""
    return np.sort(np.minimum.reduceat(distances, starts[:-1]), axis=0)[:2]


def spread_of_mu(distances: Floats, starts: Ints) -> float:
    """Give the root mean square of mu between the two nearest classes."""
    first, second = two_nearest(distances, starts)
    mu = (second - first) / np.maximum(np.abs(first) + np.abs(second), np.finfo(first.dtype).tiny)
    return max(float(np.sqrt(mu @ mu / len(mu))), 1e-6)
