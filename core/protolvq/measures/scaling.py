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
            # A fold can lack every value of a sparse feature, which is then constant.
            is_empty = np.isnan(vectors).all(axis=0)
            fill = np.nanmedian(np.where(is_empty, 0.0, vectors), axis=0)
        if not standardize:
            n_features = vectors.shape[1]
            return cls(np.zeros(n_features), np.ones(n_features), fill)
        vectors = _filled(vectors, fill)
        spread = vectors.std(axis=0)
        is_constant = (np.ptp(vectors, axis=0) == 0) | (spread < 1 / LARGEST_FEATURE)
        scale = np.where(is_constant, 1.0, spread)
        return cls(vectors.mean(axis=0), scale, fill)

    def filled(self, vectors: Floats) -> Floats:
        """Fill missing values, in the caller's units."""
        return _filled(vectors, self.fill)

    def apply(self, vectors: Floats) -> Floats:
        """Fill missing values and standardise."""
        return (self.filled(vectors) - self.center) / self.scale
