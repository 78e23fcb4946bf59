"""A learned measure: the distance between two objects' features, once they are projected onto a few axes.

One axis per class comes from a ridge regression. A few more, which count for less, are the features' principal
components; among the prototypes of a class they make the most similar one the nearest.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.base import Measure
from protolvq.measures.cohort import Cohort, MeasuredCohort, Placed
from protolvq.measures.landmarks import SpaceOfRows
from protolvq.measures.space import Space
from protolvq.stored import Array, Stored

# Weights are whole numbers up to this, which keeps an export small.
LARGEST_WEIGHT = 9999
LARGEST_DEVIATION = 4.0


@dataclass(frozen=True, eq=False)
class Embedding(Stored):
    """An object's point is `steps * (weights @ ((features - center) * scale))`."""

    center: Annotated[Floats, Array("inputs", -1e12, 1e12)]
    scale: Annotated[Floats, Array("inputs", 0, 1e12)]
    weights: Annotated[
        Ints, Array("axes inputs", -LARGEST_WEIGHT, LARGEST_WEIGHT, np.int16)
    ]
    steps: Annotated[Floats, Array("axes", 0, 1e30)]

    @cached_property
    def directions(self) -> Floats:
        """Axes x features: how the point moves with each feature."""
        return np.asarray(self.weights * self.steps[:, None] * self.scale)

    def point(self, features: Floats) -> Floats:
        """Project one object. Unlike BLAS, einsum rounds alike on any number of threads."""
        point: Floats = np.einsum("af,f->a", self.directions, features - self.center)
        return point

    def novelty(self, features: Floats) -> float:
        """Tell how far one object lies from the mean over all features, of which no few can dominate."""
        deviations = np.minimum(
            np.abs((features - self.center) * self.scale), LARGEST_DEVIATION
        )
        return float(np.sqrt((deviations**2).sum()))


class EmbeddedMeasure(Measure):
    """The Euclidean distance between the points of `embedding`."""

    embedding: Embedding

    @abstractmethod
    def features(self, value: Any) -> Floats:
        """Compute one object's features."""

    def encode(self, values: np.ndarray) -> Floats:
        return np.array(
            [self.embedding.point(self.features(value)) for value in values]
        )

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        return np.asarray(cdist(rows, columns))

    def novelties(self, values: np.ndarray) -> Floats:
        """Tell how far each object's features lie from the training objects' mean."""
        return np.array(
            [self.embedding.novelty(self.features(value)) for value in values]
        )


@dataclass(frozen=True, eq=False)
class EmbeddedCohort(MeasuredCohort):
    """Objects as points. The learned axes flatter the objects that taught them, so each object has two points.

    Attributes
    ----------
    points : ndarray
        Where the measure puts each of all objects. A prototype stands here.
    as_new : ndarray
        Where it would have put them, had it been learned without their own group.
    """

    points: Floats
    as_new: Floats
    reach: float
    space_of: SpaceOfRows

    @property
    def unit(self) -> float:
        return self.reach

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        distances = cdist(
            self.points[self.rows[candidates]], self.as_new[self.rows[objects]]
        )
        return np.asarray(distances / self.reach, np.float32)

    def measure(self, model: Placed) -> Floats:
        return np.asarray(
            cdist(self.as_new[self.rows], self.points[model.prototype_indices])
        )

    def between(self, others: Cohort, objects: Ints) -> Floats:
        return np.asarray(
            cdist(self.as_new[others.rows[objects]], self.points[self.rows])
        )

    def among(self, shown: Ints, model: Placed) -> Floats:
        points = np.concatenate(
            [self.as_new[self.rows[shown]], self.points[model.prototype_indices]]
        )
        return np.asarray(cdist(points, points))

    def space(self, prototypes: Ints) -> Space:
        return self.space_of(self.rows[prototypes])
