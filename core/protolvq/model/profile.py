"""What a row of dissimilarities looks like, and the checks that a new row must pass.

A row is far from arbitrary: its cells agree with the prototypes' dissimilarities among
themselves, and with each other. `learn/profile.py` learns the figures here, and sets
the limits on held-out objects.

Throughout, `rows` are objects x prototypes, in units of the typical cell.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Annotated

import numpy as np
import scipy
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.stored import LARGEST_FLOAT, Array, Bounded, Positive, Stored, require

# The limit of a check that is switched off.
NO_LIMIT = 1e200
# Squares of larger cells would overflow, and such a row fails anyway.
_FARTHEST = 1e50
# How far the caller's rounding may have moved a cell.
_ROUNDING_SLACK = 0.02
# The least scatter that `scaled_mahalanobis` allows a row, however small its cells are.
_SMALLEST_SCATTER = 0.5
# Keeps the logarithm finite for a row whose cells are all alike.
_VARIANCE_OFFSET = 1e-3


class Fault(IntEnum):
    """The checks, in the order in which they are blamed."""

    NONE = 0
    TOO_NEAR = 1
    PATTERN = 2
    ORDER = 3


CHECKS = (Fault.TOO_NEAR, Fault.PATTERN, Fault.ORDER)
"""In the order of `Profile.limits`."""


@dataclass(frozen=True, eq=False)
class Gaussian(Stored):
    """A normal distribution of rows, whose covariance is positive definite."""

    mean: Annotated[Floats, Array("prototypes")]
    covariance: Annotated[Floats, Array("prototypes prototypes")]

    @cached_property
    def whitener(self) -> Floats:
        """W, such that (row - mean) W has unit covariance."""
        cholesky_factor = np.linalg.cholesky(self.covariance)
        inverse, _ = scipy.linalg.lapack.dtrtri(cholesky_factor, lower=True)
        return np.ascontiguousarray(inverse.T)

    def squared_distances(self, rows: Floats) -> Floats:
        """Give each row's squared Mahalanobis distance."""
        whitened = (rows - self.mean) @ self.whitener
        squares: Floats = np.vecdot(whitened, whitened)
        return squares

    def marginal(self, cells: Bools) -> "Gaussian":
        """Give the distribution of some cells alone."""
        return Gaussian(self.mean[cells], self.covariance[np.ix_(cells, cells)])

    def verify(self) -> None:
        require(np.isfinite(self.whitener).all(), "covariance")


def triangle_ratio(rows: Floats, among: Floats) -> Floats:
    """Tell how far each row breaks the triangle inequality from below.

    An object x cannot be near two prototypes that are far from each other. With q as
    its nearest prototype, this is at most 1 under a true metric:

        max over prototypes r of  d(q, r) / (d(x, r) + d(x, q))

    `among` is prototypes x prototypes.
    """
    nearest = rows.argmin(axis=1)
    to_nearest = rows.min(axis=1, keepdims=True) + _ROUNDING_SLACK
    ratios = among.take(nearest, axis=0) / (rows + to_nearest)
    largest: Floats = ratios.max(axis=1)
    return largest


def scaled_mahalanobis(rows: Floats, cells: Gaussian) -> Floats:
    """Give each row's squared Mahalanobis distance, divided by its mean cell.

    The division allows remote objects the wider scatter that they have.
    """
    mean_cells = rows.sum(axis=1) / rows.shape[1]
    scatter = np.maximum(mean_cells, _SMALLEST_SCATTER)
    ratios: Floats = cells.squared_distances(rows) / scatter
    return ratios


def disorder(scores: Floats, pattern: Gaussian) -> Floats:
    """Tell how much better each row's cells would fit in a random order.

    This is twice the log likelihood ratio of "the cells came in any order" to "they
    came in this one". `scores` are normal scores. Their mean says nothing about order,
    so `pattern` is that of the centred rows.
    """
    n_cells = scores.shape[1]
    centred = scores - scores.sum(axis=1, keepdims=True) / n_cells
    variances = np.vecdot(centred, centred) / n_cells
    misfit_in_any_order = (n_cells - 1) * np.log(variances + _VARIANCE_OFFSET)
    ratios: Floats = pattern.squared_distances(centred) - misfit_in_any_order
    return ratios


@dataclass(frozen=True, eq=False)
class Profile(Stored):
    """The rows of the training objects, summed up.

    Attributes
    ----------
    unit : float
        The typical cell. All dissimilarities here are divided by it.
    among : ndarray
        The prototypes' own rows.
    twin_within : float
        An object this near a prototype, whose row agrees with that prototype's, is its
        duplicate and passes.
    cells : Gaussian
        Of the rows themselves.
    knots, normal_scores : ndarray
        A rising function that makes the cells, taken all together, normal.
    pattern : Gaussian
        Of the rows' normal scores, less each row's mean.
    limits : ndarray
        The largest `triangle_ratio`, `scaled_mahalanobis` and `disorder` that pass.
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
        cap = min(_FARTHEST * self.unit, LARGEST_FLOAT)
        return np.minimum(dissimilarities, cap) / self.unit

    def disorder(self, rows: Floats) -> Floats:
        """Give `disorder` for scaled rows."""
        scores = np.interp(rows, self.knots, self.normal_scores)
        return disorder(scores, self.pattern)

    def _is_duplicate(self, rows: Floats, among: Floats) -> Bools:
        """Tell which scaled rows are a prototype's own row, or very nearly."""
        nearest = rows.argmin(axis=1)
        gaps = np.abs(rows - among[nearest])
        gap_at_nearest = gaps[np.arange(len(rows)), nearest]
        is_near = gap_at_nearest <= self.twin_within
        agrees_elsewhere = gaps.max(axis=1) <= gap_at_nearest + _ROUNDING_SLACK
        return np.asarray(is_near & agrees_elsewhere)

    def statistic(self, fault: Fault, rows: Floats) -> Floats:
        """Give the figure by which one check judges each scaled row."""
        if fault is Fault.TOO_NEAR:
            return triangle_ratio(rows, self.among)
        if fault is Fault.PATTERN:
            return scaled_mahalanobis(rows, self.cells)
        return self.disorder(rows)

    @cached_property
    def _limits_in_force(self) -> list[tuple[Fault, float]]:
        limits = zip(CHECKS, self.limits.tolist(), strict=True)
        return [(fault, limit) for fault, limit in limits if limit < NO_LIMIT]

    def faults(self, dissimilarities: Floats) -> Ints:
        """Give the `Fault` of each complete row."""
        rows = self.scaled(dissimilarities)
        faults = np.zeros(len(rows), np.int64)
        # Backwards, so that a row keeps the first check that it fails.
        for fault, limit in reversed(self._limits_in_force):
            fails = self.statistic(fault, rows) > limit
            if np.count_nonzero(fails):
                faults[fails & ~self._is_duplicate(rows, self.among)] = fault
        return faults

    def partial_fault(self, dissimilarities: Floats) -> Fault:
        """Give the `Fault` of one row in which NaN stands for a missing cell.

        The limits are a whole row's, so this check is lenient.
        """
        known = ~np.isnan(dissimilarities)
        rows = self.scaled(dissimilarities[None, known])
        among = self.among[np.ix_(known, known)]
        if self._is_duplicate(rows, among)[0]:
            return Fault.NONE
        if triangle_ratio(rows, among)[0] > self.limits[0]:
            return Fault.TOO_NEAR
        if scaled_mahalanobis(rows, self.cells.marginal(known))[0] > self.limits[1]:
            return Fault.PATTERN
        return Fault.NONE
