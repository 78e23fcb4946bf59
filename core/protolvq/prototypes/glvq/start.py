"""Where the descents start, and the scales that they take from the data."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

# The assignment's width, per spread of the gap between the two nearest classes. It is narrow, so that several
# prototypes of a class share an object only near their border.
WIDTH_PER_SPREAD = 0.3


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
                self.data = np.ascontiguousarray(
                    axes[:, kept] * np.sqrt(strengths[kept]), np.float32
                )
                self._recipes = (axes[:, kept] / np.sqrt(strengths[kept])).T.astype(
                    np.float32
                )

    def to_features(self, rows: Floats) -> Floats:
        """Turn rows of coordinates into rows of features."""
        return rows if self._recipes is None else (rows @ self._recipes) @ self.features


def first_omega(
    data: Floats, vectors: Floats, rank: int, rng: np.random.Generator
) -> Floats:
    """Give orthogonal rows that span the prototypes' differences first, then directions in which the data varies."""
    if rank >= data.shape[1]:
        return np.asarray(np.eye(data.shape[1]) * data.shape[1] ** -0.5)
    varying = rng.standard_normal((rank, len(data)), np.float32) @ data
    return np.asarray(
        np.linalg.qr(np.concatenate([vectors[1:] - vectors[0], varying])[:rank].T)[0].T
        * rank**-0.5
    )


def two_nearest(distances: Floats, starts: Ints) -> Floats:
    """Give each object's distances to its two nearest classes, as two rows, from prototypes x objects distances."""
    return np.sort(np.minimum.reduceat(distances, starts[:-1]), axis=0)[:2]


def spread_of_mu(distances: Floats, starts: Ints) -> float:
    """Give the root mean square of mu between the two nearest classes."""
    first, second = two_nearest(distances, starts)
    mu = (second - first) / np.maximum(
        np.abs(first) + np.abs(second), np.finfo(first.dtype).tiny
    )
    return max(float(np.sqrt(mu @ mu / len(mu))), 1e-6)
