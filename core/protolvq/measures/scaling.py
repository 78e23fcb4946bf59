"""Imputation and standardisation of features."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.values import LARGEST_FEATURE
from protolvq.stored import Array, Stored


def _filled(vectors: Floats, fill: Floats | None) -> Floats:
    return vectors if fill is None else np.where(np.isnan(vectors), fill, vectors)


@dataclass(frozen=True, eq=False)
class Scaling(Stored):
    """Imputation and standardisation, as learned from training rows."""

    center: Annotated[Floats, Array("features")]
    scale: Annotated[Floats, Array("features", 1 / LARGEST_FEATURE)]
    fill: Annotated[Floats, Array("features")] | None

    @classmethod
    def fit(cls, vectors: Floats, *, standardize: bool, impute: bool) -> Self:
        """Learn from training rows."""
        fill = None
        if impute:
            # A fold can lack every value of a sparse feature, which then counts as constant.
            fill = np.nanmedian(
                np.where(np.isnan(vectors).all(axis=0), 0.0, vectors), axis=0
            )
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
