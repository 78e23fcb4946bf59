"""The joint vote, for two classes that are made of many clusters."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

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
_ROWS_PER_PRODUCT = 8
_OPERATIONS_PER_EXPONENTIAL = 3
# Each halving multiplies the rounding error by four.
_MOST_HALVINGS = 3
# As a share of the largest squared distance from z = 0 to an anchor.
_AT_AN_ANCHOR = 1e-6
_SECOND_CLASS = np.array([0.0, 1.0])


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
    np.clip(exponents, _LOWEST_EXPONENT, np.inf, out=exponents)
    np.exp(exponents, out=exponents)
    return exponents


class _Kernel(NamedTuple):
    """One kernel of a joint vote.

    Squaring the previous kernel's values so many times gives this one's, far more
    cheaply than exp. It is 0 where that cannot be done.
    """

    weights: Floats
    width: float
    power: float
    squarings: int


def _squarings(previous: _Kernel, width: float, power: float) -> int:
    """Count two for each halving of a Gaussian's width."""
    halvings = math.log2(previous.width / width)
    is_halved = halvings.is_integer() and 1 <= halvings <= _MOST_HALVINGS
    return 2 * int(halvings) if is_halved and previous.power == power == 2 else 0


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

    @cached_property
    def _kernels(self) -> list[_Kernel]:
        kernels: list[_Kernel] = []
        widths = self.widths.tolist()
        rows = zip(self.weights, widths, self.powers.tolist(), strict=True)
        for weights, width, power in rows:
            squarings = _squarings(kernels[-1], width, power) if kernels else 0
            kernels.append(_Kernel(weights, width, power, squarings))
        return kernels

    @cached_property
    def _squared_at_origin(self) -> Floats:
        """Each anchor's squared distance from z = 0."""
        return np.asarray((self.anchors**2).sum(axis=1))

    @cached_property
    def _terms_at_origin(self) -> Floats:
        return self._anchor_terms(self._squared_at_origin)

    @cached_property
    def _height_at_origin(self) -> float:
        return float(self._terms_at_origin.sum())

    @cached_property
    def _to_squares(self) -> Floats:
        """(z, |z|^2, 1) times this gives z's squared distances to the anchors."""
        ones = np.ones(len(self.anchors))
        return np.vstack([-2 * self.anchors.T, ones, self._squared_at_origin])

    @cached_property
    def _takes_roots(self) -> bool:
        return bool((self.powers < 2).any())

    @cached_property
    def _n_exponentials(self) -> int:
        return sum(not kernel.squarings for kernel in self._kernels)

    @cached_property
    def _at_anchor_below(self) -> float:
        return _AT_AN_ANCHOR * float(self._squared_at_origin.max())

    @property
    def _rows_at_once(self) -> int:
        return _CELLS_AT_ONCE // len(self.anchors)

    def _centred(self, dissimilarities: Floats) -> Floats:
        with np.errstate(over="ignore"):
            capped = np.minimum(dissimilarities / self.unit, FARTHEST)
        return np.asarray(capped**self.power - self.typical)

    def _positions(self, centred: Floats) -> Floats:
        # einsum, unlike BLAS, rounds the same for any batch size.
        return np.asarray(np.einsum("np,pr->nr", centred, self.projection))

    def _squared_distances(self, positions: Floats) -> Floats:
        """Give objects x anchors."""
        n_rows, n_axes = positions.shape
        # BLAS rounds by the shape of a product. So every batch is padded and cut into
        # products of one shape.
        n_products = math.ceil(n_rows / _ROWS_PER_PRODUCT)
        extended = np.zeros((n_products * _ROWS_PER_PRODUCT, n_axes + 2))
        extended[:n_rows, :n_axes] = positions
        extended[:n_rows, n_axes] = np.vecdot(positions, positions)
        extended[:, -1] = 1
        stacked = extended.reshape(n_products, _ROWS_PER_PRODUCT, n_axes + 2)
        by_product = stacked @ self._to_squares
        squared: Floats = by_product.reshape(-1, len(self.anchors))[:n_rows]
        if self._takes_roots:
            self._redo_at_anchors(squared, positions)
        return squared

    def _redo_at_anchors(self, squared: Floats, positions: Floats) -> None:
        """Work out the squared distances near 0 as `_slopes` does, in place.

        Only rounding is left of them, which a root magnifies. A stored model's answers
        must not change, so these sums keep one order.
        """
        cells = np.flatnonzero(squared <= self._at_anchor_below)
        rows, anchors = np.divmod(cells, len(self.anchors))
        lengths = (positions[rows] ** 2).sum(axis=1)
        products = np.einsum("kr,kr->k", positions[rows], self.anchors[anchors])
        redone = self._squared_at_origin[anchors] + (lengths - 2 * products)
        squared[rows, anchors] = np.maximum(redone, 0)

    def _heights(self, positions: Floats) -> Floats:
        """Give f(z) for each position z. This is most of an answer's cost."""
        squared = self._squared_distances(positions)
        heights = np.zeros(len(positions))
        values = np.empty_like(squared)
        for weights, width, power, squarings in self._kernels:
            if squarings:
                for _ in range(squarings):
                    np.square(values, out=values)
            else:
                # `closeness` would take a new table, and a pass for its floor.
                powers = squared if power == 2 else squared ** (power / 2)
                np.multiply(powers, -(width**-power), out=values)
                np.exp(values, out=values)
            heights += np.vecdot(values, weights)
        return heights

    def log_evidence_of(
        self, dissimilarities: Floats, ranked: Floats, fuzzy_labels: Floats
    ) -> Floats:
        """Give the whole of f(z) - f(0) to the second class.

        Only explanations need it split among the prototypes, which costs far more.
        """
        positions = self._positions(self._centred(dissimilarities))
        heights = in_blocks(self._heights, positions, self._rows_at_once)
        rises = heights - self._height_at_origin
        return np.asarray(self.bias + rises[:, None] * _SECOND_CLASS)

    def _anchor_terms(self, squared: Floats) -> Floats:
        """Give each anchor's term of f, from the squared distances to the anchors."""
        by_kernel = (
            kernel.weights * closeness(squared, kernel.width, kernel.power)
            for kernel in self._kernels
        )
        return np.asarray(sum(by_kernel))

    def _slopes(self, positions: Floats) -> Floats:
        """For each position z, give a vector g with g . z = f(z) - f(0).

        From 0 to z, an anchor's squared distance changes by z . (z - 2 anchor). With
        `rates` as the change in its term for each unit of that change,

            g = sum_a rates_a (z - 2 anchor_a)
        """
        squared_lengths = (positions**2).sum(axis=1, keepdims=True)
        # Objects x anchors.
        changes = squared_lengths - 2 * np.einsum("nr,ar->na", positions, self.anchors)
        squared = np.maximum(self._squared_at_origin + changes, 0)
        rises = self._anchor_terms(squared) - self._terms_at_origin
        rates = np.divide(rises, changes, out=np.zeros_like(rises), where=changes != 0)

        total_rates = rates.sum(axis=1, keepdims=True)
        weighted_anchors = np.einsum("na,ar->nr", rates, self.anchors)
        return np.asarray(total_rates * positions - 2 * weighted_anchors)

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        """Split f(z) - f(0) exactly among the prototypes.

        A positive share speaks for the prototype's class.
        """
        centred = self._centred(dissimilarities)
        slopes = in_blocks(self._slopes, self._positions(centred), self._rows_at_once)
        slopes_by_prototype = np.einsum("nr,pr->np", slopes, self.projection)
        return np.asarray(self.sides * centred * slopes_by_prototype)

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """Give ln e_c = bias_c + sum_r u_r alpha_rc."""
        return self.bias + tally(shares, fuzzy_labels)

    def cost(self, n_prototypes: int, n_classes: int) -> int:
        """Count the anchors too, each of which has a distance and its kernels."""
        per_anchor = _OPERATIONS_PER_EXPONENTIAL * self._n_exponentials
        for_anchors = per_anchor * len(self.anchors)
        return super().cost(n_prototypes, n_classes) + for_anchors

    def verify(self) -> None:
        require(len(self.bias) == 2, "the number of classes")
