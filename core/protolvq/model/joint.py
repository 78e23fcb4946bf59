"""A vote in which the prototypes speak together, for two classes that are made of many clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, in_blocks
from protolvq.model.assignment import AssignmentRule, tally
from protolvq.stored import Array, Positive, require

# In units. No training object is near this far from a prototype, and the cap keeps squares finite.
FARTHEST = 1e6
_LARGEST_STORED = 1e30
_CELLS_AT_ONCE = 1 << 15
_OPERATIONS_PER_ANCHOR = 25


def closeness(
    values: Floats, width: float, power: float, *, given_power: int = 2
) -> Floats:
    """exp(-(distance / width) ^ power), from distances that are raised to `given_power` already."""
    exponents: Floats = (
        values if power == given_power else values ** (power / given_power)
    ) * -(width**-power)
    # The cap keeps products of these values out of the slow subnormal range.
    return np.exp(np.maximum(exponents, -40, out=exponents), out=exponents)


@dataclass(frozen=True, eq=False)
class JointVote(AssignmentRule, tag="joint"):
    """The dissimilarities to the prototypes fix a position, as ranges to beacons do. The position gives the odds.

        z        = ((d / unit) ^ power - typical) projection
        log odds = bias_1 - bias_0 + f(z) - f(0)
        f(z)     = sum_k sum_a weights_ka exp(-(|z - anchor_a| / widths_k) ^ powers_k)

    Anchors are the positions of training objects, and 0 is the position of the average one. They are never measured.
    `sides` is -1 for a prototype of the first class and 1 for one of the second.
    """

    unit: Positive
    power: Annotated[float, Field(ge=1, le=2)]
    typical: Annotated[Floats, Array("prototypes", -_LARGEST_STORED, _LARGEST_STORED)]
    projection: Annotated[
        Floats, Array("prototypes axes", -_LARGEST_STORED, _LARGEST_STORED)
    ]
    sides: Annotated[Floats, Array("prototypes", -1, 1)]
    anchors: Annotated[Floats, Array("anchors axes", -_LARGEST_STORED, _LARGEST_STORED)]
    widths: Annotated[Floats, Array("kernels", 1 / _LARGEST_STORED, _LARGEST_STORED)]
    powers: Annotated[Floats, Array("kernels", 1, 2)]
    weights: Annotated[
        Floats, Array("kernels anchors", -_LARGEST_STORED, _LARGEST_STORED)
    ]
    bias: Annotated[Floats, Array("classes", -_LARGEST_STORED, _LARGEST_STORED)]

    def _pulls(self, squared: Floats) -> Floats:
        """Each anchor's term of f."""
        kernels = zip(
            self.weights, self.widths.tolist(), self.powers.tolist(), strict=True
        )
        return np.asarray(
            sum(
                weights * closeness(squared, width, power)
                for weights, width, power in kernels
            )
        )

    @cached_property
    def _origin(self) -> tuple[Floats, Floats]:
        """Each anchor's squared distance from the average object, and its term there."""
        return (squared := (self.anchors**2).sum(axis=1)), self._pulls(squared)

    def _slopes(self, positions: Floats) -> Floats:
        """For each position z, a vector g with g . z = f(z) - f(0).

        An anchor's squared distance changes by z . (z - 2 anchor), and its term changes in proportion.
        """
        at_origin, pulls_at_origin = self._origin
        # einsum, unlike BLAS, rounds the same for any batch size.
        changes = (positions**2).sum(axis=1, keepdims=True) - 2 * np.einsum(
            "nr,ar->na", positions, self.anchors
        )
        rises = self._pulls(np.maximum(at_origin + changes, 0)) - pulls_at_origin
        rates = np.divide(rises, changes, out=np.zeros_like(rises), where=changes != 0)
        return np.asarray(
            rates.sum(axis=1, keepdims=True) * positions
            - 2 * np.einsum("na,ar->nr", rates, self.anchors)
        )

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        """An exact split of f(z) - f(0) among the prototypes. A positive share speaks for the prototype's class."""
        with np.errstate(over="ignore"):
            particular = (
                np.minimum(dissimilarities / self.unit, FARTHEST) ** self.power
                - self.typical
            )
        positions = np.einsum("np,pr->nr", particular, self.projection)
        slopes = in_blocks(self._slopes, positions, _CELLS_AT_ONCE // len(self.anchors))
        return np.asarray(
            self.sides * particular * np.einsum("nr,pr->np", slopes, self.projection)
        )

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """ln e_c = bias_c + sum_r u_r alpha_rc."""
        return self.bias + tally(shares, fuzzy_labels)

    def cost(self, n_prototypes: int, n_classes: int) -> int:
        """Count the anchors too, each of which has a distance and its kernels."""
        for_anchors = _OPERATIONS_PER_ANCHOR * len(self.anchors)
        return super().cost(n_prototypes, n_classes) + for_anchors

    def verify(self) -> None:
        require(len(self.bias) == 2, "the number of classes")
