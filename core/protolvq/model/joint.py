"""The joint vote, for two classes that are made of many clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, in_blocks
from protolvq.model.assignment import AssignmentRule, tally
from protolvq.stored import Array, Positive, require

# In `unit`s. No training object is near this far from a prototype, and the cap keeps
# squares finite.
FARTHEST = 1e6
# Keeps products of kernel values out of the slow subnormal range.
_LOWEST_EXPONENT = -40
# The bound on every number in a stored vote.
_LARGEST = 1e30
# Bounds the size of the objects x anchors tables.
_CELLS_AT_ONCE = 1 << 15
_OPERATIONS_PER_ANCHOR = 25


def closeness(
    values: Floats, width: float, power: float, *, given_power: int = 2
) -> Floats:
    """Give the kernel exp(-(distance / width) ^ power).

    `values` are distances that are raised to `given_power` already.
    """
    factor: float = -(width**-power)
    if power == given_power:
        exponents: Floats = values * factor
    else:
        exponents = values ** (power / given_power) * factor
    np.maximum(exponents, _LOWEST_EXPONENT, out=exponents)
    np.exp(exponents, out=exponents)
    return exponents


@dataclass(frozen=True, eq=False)
class JointVote(AssignmentRule, tag="joint"):
    """The dissimilarities together fix a position z, and the position gives the odds.

        z        = ((d / unit) ^ power - typical) projection
        log odds = bias_1 - bias_0 + f(z) - f(0)
        f(z)     = sum_k sum_a weights_ka exp(-(|z - anchor_a| / widths_k) ^ powers_k)

    Attributes
    ----------
    typical : ndarray
        The training mean of (d / unit) ^ power, so that the average object lies at 0.
    sides : ndarray
        -1 for a prototype of the first class, and 1 for one of the second.
    anchors : ndarray
        The positions of training objects. No new object is measured against them.
    """

    unit: Positive
    power: Annotated[float, Field(ge=1, le=2)]
    typical: Annotated[Floats, Array("prototypes", -_LARGEST, _LARGEST)]
    projection: Annotated[Floats, Array("prototypes axes", -_LARGEST, _LARGEST)]
    sides: Annotated[Floats, Array("prototypes", -1, 1)]
    anchors: Annotated[Floats, Array("anchors axes", -_LARGEST, _LARGEST)]
    widths: Annotated[Floats, Array("kernels", 1 / _LARGEST, _LARGEST)]
    powers: Annotated[Floats, Array("kernels", 1, 2)]
    weights: Annotated[Floats, Array("kernels anchors", -_LARGEST, _LARGEST)]
    bias: Annotated[Floats, Array("classes", -_LARGEST, _LARGEST)]

    def _anchor_terms(self, squared: Floats) -> Floats:
        """Give each anchor's term of f, from the squared distances to the anchors."""
        kernels = zip(
            self.weights, self.widths.tolist(), self.powers.tolist(), strict=True
        )
        by_kernel = (
            weights * closeness(squared, width, power)
            for weights, width, power in kernels
        )
        return np.asarray(sum(by_kernel))

    @cached_property
    def _origin(self) -> tuple[Floats, Floats]:
        """Each anchor's squared distance from z = 0, and its term there."""
        squared = (self.anchors**2).sum(axis=1)
        return squared, self._anchor_terms(squared)

    def _slopes(self, positions: Floats) -> Floats:
        """For each position z, give a vector g with g . z = f(z) - f(0).

        From 0 to z, an anchor's squared distance changes by z . (z - 2 anchor). With
        `rates` as the change in its term for each unit of that change,

            g = sum_a rates_a (z - 2 anchor_a)
        """
        squared_at_origin, terms_at_origin = self._origin
        squared_lengths = (positions**2).sum(axis=1, keepdims=True)
        # Objects x anchors. einsum, unlike BLAS, rounds the same for any batch size.
        changes = squared_lengths - 2 * np.einsum("nr,ar->na", positions, self.anchors)
        squared = np.maximum(squared_at_origin + changes, 0)
        rises = self._anchor_terms(squared) - terms_at_origin
        rates = np.divide(rises, changes, out=np.zeros_like(rises), where=changes != 0)

        total_rates = rates.sum(axis=1, keepdims=True)
        weighted_anchors = np.einsum("na,ar->nr", rates, self.anchors)
        return np.asarray(total_rates * positions - 2 * weighted_anchors)

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        """Split f(z) - f(0) exactly among the prototypes.

        A positive share speaks for the prototype's class.
        """
        with np.errstate(over="ignore"):
            centred = (
                np.minimum(dissimilarities / self.unit, FARTHEST) ** self.power
                - self.typical
            )
        positions = np.einsum("np,pr->nr", centred, self.projection)
        slopes = in_blocks(self._slopes, positions, _CELLS_AT_ONCE // len(self.anchors))
        slopes_by_prototype = np.einsum("nr,pr->np", slopes, self.projection)
        return np.asarray(self.sides * centred * slopes_by_prototype)

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """Give ln e_c = bias_c + sum_r u_r alpha_rc."""
        return self.bias + tally(shares, fuzzy_labels)

    def cost(self, n_prototypes: int, n_classes: int) -> int:
        """Count the anchors too, each of which has a distance and its kernels."""
        for_anchors = _OPERATIONS_PER_ANCHOR * len(self.anchors)
        return super().cost(n_prototypes, n_classes) + for_anchors

    def verify(self) -> None:
        require(len(self.bias) == 2, "the number of classes")
