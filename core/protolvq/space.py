"""How a model trained on vectors turns a new vector into dissimilarities to its prototypes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.arrays import Floats
from protolvq.checks import LARGEST_FEATURE, Names, name_of
from protolvq.errors import InvalidInputError

Metric = Literal["euclidean", "sqeuclidean", "manhattan", "cosine", "correlation", "braycurtis"]
STANDARDIZED_BY_DEFAULT = ("euclidean", "sqeuclidean", "manhattan")
_CELLS_IN_CACHE = 1 << 16


def distances(rows: Floats, columns: Floats, metric: Metric) -> Floats:
    values: Floats = cdist(rows, columns, "cityblock" if metric == "manhattan" else metric)
    if metric in ("cosine", "correlation"):
        # These are 1 - something, so an object's distance to itself comes out as rounding noise.
        values[values < 1e-12] = 0
        # A vector can land on a fold's mean, where it has no direction.
        values[np.isnan(values)] = 1
    return values


def check_measurable(vectors: Floats, metric: Metric, ids: Names = None) -> None:
    """Refuse the rows for which `metric` is undefined."""
    if metric == "cosine":
        undefined, why = ~vectors.any(axis=1), "is all zeros"
    elif metric == "correlation":
        undefined, why = np.ptp(vectors, axis=1) == 0, "is constant"
    elif metric == "braycurtis":
        undefined, why = (vectors < 0).any(axis=1) | ~vectors.any(axis=1), "is empty or has a negative value"
    else:
        return
    if undefined.any():
        raise InvalidInputError(
            f"vectors: row {name_of(ids, int(undefined.argmax()))} {why}, so its {metric} dissimilarity "
            "is undefined. Leave it out, or train with another metric."
        )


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
        return _filled(vectors, self.fill)

    def apply(self, vectors: Floats) -> Floats:
        return (self.filled(vectors) - self.center) / self.scale


@dataclass(frozen=True, eq=False)
class VectorSpace:
    """`prototypes` are in the caller's units. With `relevances`, the metric is the SNPC family's."""

    metric: Metric
    scaling: Scaling
    prototypes: Floats
    relevances: Floats | None = None

    @cached_property
    def weights(self) -> Floats | None:
        """Such that a dissimilarity is sum_j weights[j] * (x[j] - prototype[j])^2."""
        return None if self.relevances is None else self.relevances / self.scaling.scale**2

    @cached_property
    def _scaled_prototypes(self) -> Floats:
        return self.scaling.apply(self.prototypes)

    def measure(self, vectors: Floats) -> Floats:
        """Dissimilarities from n vectors to the prototypes, n x prototypes."""
        if self.weights is None:
            return distances(self.scaling.apply(vectors), self._scaled_prototypes, self.metric)
        step = max(1, _CELLS_IN_CACHE // self.prototypes.size)
        if len(vectors) > step:
            return np.concatenate(
                [self.measure(vectors[start : start + step]) for start in range(0, len(vectors), step)]
            )
        gaps = self.scaling.filled(vectors)[:, None, :] - self.prototypes
        gaps *= gaps
        measured: Floats = np.einsum("npf,pf->np", gaps, self.weights)
        return measured
