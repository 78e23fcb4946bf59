"""What a row of dissimilarities to the prototypes looks like, and the checks that a new row must pass.

A row is far from arbitrary: its cells agree with the prototypes' dissimilarities among themselves, and with each
other. `learn/profile.py` learns the figures here, and sets the limits on held-out objects.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.stored import LARGEST_FLOAT, Array, Bounded, Positive, Stored, require

# In units of the typical cell. Squares of larger values would overflow, and such a row fails anyway.
_FARTHEST = 1e50
# Rounding by the caller, in the same units.
SLACK = 0.02
NO_LIMIT = 1e200


class Fault(IntEnum):
    """The checks, in the order in which they are blamed."""

    NONE = 0
    TOO_NEAR = 1
    PATTERN = 2
    ORDER = 3


@dataclass(frozen=True, eq=False)
class Gaussian(Stored):
    """A mean, and a covariance that is positive definite."""

    mean: Annotated[Floats, Array("prototypes")]
    covariance: Annotated[Floats, Array("prototypes prototypes")]

    @cached_property
    def whitener(self) -> Floats:
        """W, such that (row - mean) W has unit covariance."""
        return np.ascontiguousarray(
            np.linalg.inv(np.linalg.cholesky(self.covariance)).T
        )

    def squared_distances(self, rows: Floats) -> Floats:
        """Give each row's squared Mahalanobis distance."""
        white = (rows - self.mean) @ self.whitener
        squares: Floats = np.einsum("np,np->n", white, white)
        return squares

    def of(self, cells: Bools) -> "Gaussian":
        """Give the distribution of some cells alone."""
        return Gaussian(self.mean[cells], self.covariance[np.ix_(cells, cells)])

    def verify(self) -> None:
        require(np.isfinite(self.whitener).all(), "covariance")


def nearness(rows: Floats, among: Floats) -> Floats:
    """Tell how far each row breaks the triangle inequality from below. Under a true metric it is at most 1.

    An object cannot be near two prototypes that are far from each other.
    """
    nearest = rows.argmin(axis=1)
    ratios: Floats = (
        among[nearest] / (rows + (rows.min(axis=1, keepdims=True) + SLACK))
    ).max(axis=1)
    return ratios


def strangeness(rows: Floats, cells: Gaussian) -> Floats:
    """Give the Mahalanobis distance, squared, allowing remote objects the wider scatter that they have."""
    found: Floats = cells.squared_distances(rows) / np.maximum(
        rows.sum(axis=1) / rows.shape[1], 0.5
    )
    return found


def disorder(scores: Floats, pattern: Gaussian) -> Floats:
    """Give twice the log likelihood ratio of "the cells came in any order" to "they came in this one".

    `scores` are normal scores. Their mean says nothing about order, so `pattern` is that of the centred rows.
    """
    size = scores.shape[1]
    centred = scores - scores.sum(axis=1, keepdims=True) / size
    spread = np.einsum("np,np->n", centred, centred) / size
    ratios: Floats = pattern.squared_distances(centred) - (size - 1) * np.log(
        spread + 1e-3
    )
    return ratios


@dataclass(frozen=True, eq=False)
class Profile(Stored):
    """The rows of the training objects, summed up. All dissimilarities here are divided by `unit`.

    Attributes
    ----------
    among : ndarray
        The prototypes' own rows.
    twin_within : float
        An object this near a prototype, whose row agrees with that prototype's, is its duplicate and passes.
    cells : Gaussian
        Of the rows themselves.
    knots, normal_scores : ndarray
        A rising function that makes the cells, taken all together, normal.
    pattern : Gaussian
        Of the rows' normal scores, less each row's mean.
    limits : ndarray
        The largest `nearness`, `strangeness` and `disorder` that pass.
    usual_disorder : float
        Nine in ten held-out rows stay below this.
    examples : ndarray
        The rows of some training objects, without ids and in random order.
    n_objects : int
        How many objects the profile was learned from.
    """

    unit: Positive
    among: Annotated[Floats, Array("prototypes prototypes", 0)]
    twin_within: Bounded
    cells: Gaussian
    knots: Annotated[Floats, Array("knots", 0)]
    normal_scores: Annotated[Floats, Array("knots", -10, 10)]
    pattern: Gaussian
    limits: Annotated[Floats, Array("3", -NO_LIMIT, NO_LIMIT)]
    usual_disorder: Annotated[float, Field(ge=-NO_LIMIT, le=NO_LIMIT)]
    examples: Annotated[Floats, Array("examples prototypes", 0)]
    n_objects: Annotated[int, Field(ge=1, le=10**12)]

    def scaled(self, dissimilarities: Floats) -> Floats:
        """Bring rows into the profile's units."""
        return (
            np.minimum(dissimilarities, min(_FARTHEST * self.unit, LARGEST_FLOAT))
            / self.unit
        )

    def disorder(self, rows: Floats) -> Floats:
        """Give `disorder` for scaled rows."""
        return disorder(np.interp(rows, self.knots, self.normal_scores), self.pattern)

    def is_twin(self, rows: Floats, among: Floats | None = None) -> Bools:
        """Tell which scaled rows are a prototype's duplicate, or very nearly."""
        nearest = rows.argmin(axis=1)
        gaps = np.abs(rows - (self.among if among is None else among)[nearest])
        own = gaps[np.arange(len(rows)), nearest]
        return np.asarray((own <= self.twin_within) & (gaps.max(axis=1) <= own + SLACK))

    def faults(self, dissimilarities: Floats) -> Ints:
        """Give the `Fault` of each complete row."""
        rows = self.scaled(dissimilarities)
        found = np.array(
            [
                nearness(rows, self.among),
                strangeness(rows, self.cells),
                self.disorder(rows),
            ]
        )
        failed = self.limits < found.T
        if not failed.any():
            return np.zeros(len(rows), np.int64)
        return np.where(
            failed.any(axis=1) & ~self.is_twin(rows), failed.argmax(axis=1) + 1, 0
        )

    def partial_fault(self, dissimilarities: Floats) -> Fault:
        """Give the `Fault` of one row with missing cells. Its limits are a whole row's, so it is lenient."""
        known = ~np.isnan(dissimilarities)
        rows, among = (
            self.scaled(dissimilarities[None, known]),
            self.among[np.ix_(known, known)],
        )
        if self.is_twin(rows, among)[0]:
            return Fault.NONE
        if nearness(rows, among)[0] > self.limits[0]:
            return Fault.TOO_NEAR
        return (
            Fault.PATTERN
            if strangeness(rows, self.cells.of(known))[0] > self.limits[1]
            else Fault.NONE
        )
