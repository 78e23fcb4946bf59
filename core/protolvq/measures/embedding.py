"""A learned measure: the distance between objects' features, projected on a few axes.

One axis per class comes from a ridge regression. A few more, which count for less, are
the features' principal components. Among the prototypes of a class, those make the most
similar one the nearest.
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
# No feature adds more than this to an object's novelty, so that no few can dominate.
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
        """Project one object."""
        # Unlike BLAS, einsum rounds alike on any number of threads.
        point: Floats = np.einsum("af,f->a", self.directions, features - self.center)
        return point

    def novelty(self, features: Floats) -> float:
        """Tell how far one object lies from the mean, over all features."""
        deviations = np.abs((features - self.center) * self.scale)
        deviations = np.minimum(deviations, LARGEST_DEVIATION)
        return float(np.sqrt((deviations**2).sum()))


class EmbeddedMeasure(Measure):
    """The Euclidean distance between the points of `embedding`."""

    embedding: Embedding

    @abstractmethod
    def features(self, value: Any) -> Floats:
        """Compute one object's features."""

    def encode(self, values: np.ndarray) -> Floats:
        """Give objects x axes points."""
        points = [self.embedding.point(self.features(value)) for value in values]
        return np.array(points)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        """Give the distances between points."""
        return np.asarray(cdist(rows, columns))

    def novelties(self, values: np.ndarray) -> Floats:
        """Tell how far each object's features lie from the training objects' mean."""
        novelties = [self.embedding.novelty(self.features(value)) for value in values]
        return np.array(novelties)


@dataclass(frozen=True, eq=False)
class EmbeddedCohort(MeasuredCohort):
    """Objects as the points of a learned embedding.

    Its axes flatter the objects that taught them, so each object has two points.

    Attributes
    ----------
    points : ndarray
        Where the measure puts each of all objects. A prototype stands here.
    as_new : ndarray
        Where it would have put them, had it been learned without their own group. An
        object that is measured stands here.
    diameter : float
        The diagonal of the box that holds the examples' points.
    """

    points: Floats
    as_new: Floats
    diameter: float
    space_of: SpaceOfRows

    @property
    def unit(self) -> float:
        return self.diameter

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        prototypes = self.points[self.rows[candidates]]
        measured = self.as_new[self.rows[objects]]
        return np.asarray(cdist(prototypes, measured) / self.diameter, np.float32)

    def measure(self, model: Placed) -> Floats:
        prototypes = self.points[model.prototype_indices]
        return np.asarray(cdist(self.as_new[self.rows], prototypes))

    def between(self, others: Cohort, objects: Ints) -> Floats:
        measured = self.as_new[others.rows[objects]]
        return np.asarray(cdist(measured, self.points[self.rows]))

    def among(self, shown: Ints, model: Placed) -> Floats:
        prototypes = self.points[model.prototype_indices]
        points = np.concatenate([self.as_new[self.rows[shown]], prototypes])
        return np.asarray(cdist(points, points))

    def space(self, prototypes: Ints) -> Space:
        return self.space_of(self.rows[prototypes])
