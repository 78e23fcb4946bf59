"""Imputation and standardisation of features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats
from protolvq.dataset.stored import Document
from protolvq.dataset.values import LARGEST_FEATURE


def _filled(vectors: Floats, fill: Floats | None) -> Floats:
    return vectors if fill is None else np.where(np.isnan(vectors), fill, vectors)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Imputation and standardisation, as learned from training rows."""

    center: Floats
    scale: Floats
    fill: Floats | None

    @classmethod
    def fit(cls, vectors: Floats, *, standardize: bool, impute: bool) -> Self:
        """Learn from training rows."""
        fill = None
        if impute:
            # A fold can lack every value of a sparse feature, which then counts as constant.
            fill = np.nanmedian(np.where(np.isnan(vectors).all(axis=0), 0.0, vectors), axis=0)
        if not standardize:
            return cls(np.zeros(vectors.shape[1]), np.ones(vectors.shape[1]), fill)
        vectors = _filled(vectors, fill)
        center, spread = vectors.mean(axis=0), vectors.std(axis=0)
        constant = (np.ptp(vectors, axis=0) == 0) | (spread < 1 / LARGEST_FEATURE)
        return cls(center, np.where(constant, 1.0, spread), fill)

    def filled(self, vectors: Floats) -> Floats:
        """Fill missing values, in the caller's units."""
        return _filled(vectors, self.fill)

    def apply(self, vectors: Floats) -> Floats:
        """Fill missing values and standardise."""
        return (self.filled(vectors) - self.center) / self.scale

    def write(self) -> Document:
        """Give the stored form."""
        return {"center": self.center, "scale": self.scale, "fill": self.fill}

    @classmethod
    def read(cls, source: Document, n_features: int) -> Self:
        """Check and open the stored form."""
        shape = (n_features,)
        return cls(
            stored.floats(source, "center", shape),
            stored.floats(source, "scale", shape, 1 / LARGEST_FEATURE),
            None if source["fill"] is None else stored.floats(source, "fill", shape),
        )
