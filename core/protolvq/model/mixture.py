"""Relational GLVQ's assignment, among convex combinations of training objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field, JsonValue

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.model.assignment import SMALLEST_EVIDENCE, AssignmentRule, tally
from protolvq.stored import Array, Positive, require

# In units of the training data. Squares of larger values would overflow, and such a row
# is an outlier anyway.
_FARTHEST = 1e60
# Log evidence below about minus this is compressed. Otherwise, with many classes, the
# far ones set the calibration's slope, and the model is unsure between near ones.
_TAIL = 4.0


@dataclass(frozen=True, eq=False)
class Mixtures(AssignmentRule, tag="mixtures"):
    """Points between the prototypes, each of which mixes those of one class.

    With S = (dissimilarity / unit) ^ power, an object's distance to mixture k is

        sum_r coefficients[k, r] * S[r] - spreads[k]

    It can be negative where the data is not Euclidean.

    Attributes
    ----------
    coefficients : ndarray
        Mixtures x prototypes; each row adds up to 1.
    spreads : ndarray
        a' S a / 2 for each row a of `coefficients`, with S taken among the prototypes.
    owners : ndarray
        Each mixture's class, in ascending order.
    width : float
        An object is shared among the mixtures as softmax(-distance / width).
    """

    coefficients: Annotated[Floats, Array("mixtures prototypes", 0, 1)]
    spreads: Annotated[Floats, Array("mixtures", 0)]
    owners: Annotated[Ints, Array("mixtures", below="classes")]
    unit: Positive
    power: Annotated[float, Field(ge=1, le=2)]
    width: Annotated[float, Field(ge=1e-100, le=1e100)]

    @cached_property
    def _class_starts(self) -> Ints:
        """The position of each class's first mixture."""
        _, starts = np.unique(self.owners, return_index=True)
        return starts

    def distances(self, dissimilarities: Floats) -> Floats:
        """Give objects x mixtures distances.

        A row with a negative distance is raised to start at 0, which keeps its order.
        """
        with np.errstate(over="ignore"):
            squares = np.minimum(dissimilarities / self.unit, _FARTHEST) ** self.power
        # einsum, unlike BLAS, rounds the same for any batch size.
        mixed = np.einsum("np,kp->nk", squares, self.coefficients)
        distances: Floats = mixed - self.spreads
        distances -= np.minimum(distances.min(axis=1, keepdims=True), 0)
        return distances

    def nearest_by_class(self, dissimilarities: Floats) -> Floats:
        """Give the distance to each class's nearest mixture."""
        distances = self.distances(dissimilarities)
        return np.minimum.reduceat(distances, self._class_starts, axis=1)

    def shares(self, dissimilarities: Floats, ranked: Floats | None = None) -> Floats:
        """Share each object among the mixtures, and each mixture among its members."""
        among_mixtures = softmax(self.distances(dissimilarities) / -self.width)
        shares: Floats = np.einsum("nk,kp->np", among_mixtures, self.coefficients)
        return shares

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """Give the logarithm of each class's total share s, with its tail compressed.

        This is -tail * ln(1 - ln(s) / tail), which keeps the order of the classes.
        """
        log_totals = np.log(np.maximum(tally(shares, fuzzy_labels), SMALLEST_EVIDENCE))
        compressed: Floats = -_TAIL * np.log1p(-log_totals / _TAIL)
        return compressed

    def listed(
        self, prototype_ids: Sequence[str], classes: Sequence[str]
    ) -> list[JsonValue]:
        """Give each mixture's class and nonzero coefficients, for `/prototypes`."""
        mixtures: list[JsonValue] = []
        for owner, row in zip(self.owners, self.coefficients.tolist(), strict=True):
            named = zip(prototype_ids, row, strict=True)
            nonzero = {name: coefficient for name, coefficient in named if coefficient}
            mixtures.append({"label": classes[owner], "coefficients": nonzero})
        return mixtures

    def verify(self) -> None:
        require(np.allclose(self.coefficients.sum(axis=1), 1), "coefficients")
        require((np.diff(self.owners) >= 0).all(), "owners")
