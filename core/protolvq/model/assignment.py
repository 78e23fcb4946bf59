"""How an object is shared among the prototypes, and the evidence for each class that follows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, normalised
from protolvq.stored import SMALLEST_FLOAT, Array, Positive, Stored

SMALLEST_EVIDENCE = 1e-300


# A plain float would become 0 beside float32.
_FLOOR = np.float64(SMALLEST_FLOAT)


def tally(shares: Floats, fuzzy_labels: Floats) -> Floats:
    """Give sum_r u_r alpha_rc. einsum, unlike BLAS, rounds the same for any batch size."""
    return np.asarray(np.einsum("np,pc->nc", shares, fuzzy_labels))


class AssignmentRule(Stored, ABC):
    """Turns objects x prototypes dissimilarities into evidence."""

    @abstractmethod
    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        """Give each prototype's part u in each answer. `ranked` holds the classes' nearest dissimilarities, sorted."""

    @abstractmethod
    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """Give the logarithm of each class's evidence e."""

    def cost(self, n_prototypes: int, n_classes: int) -> int:
        """Estimate the arithmetic operations that one object takes."""
        return n_prototypes * n_classes


@dataclass(frozen=True, eq=False)
class SoftNearest(AssignmentRule, tag="nearest"):
    """The nearest prototypes decide: u = softmax(-d / width), where width is 2 tau^2.

    With `relative`, d is first divided by the sum of the two smallest class dissimilarities.
    """

    width: Positive
    relative: bool = False

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        first = ranked[:, :1]
        width: float | Floats = self.width
        if self.relative:
            # Where the sum is 0, the prototypes at 0 share u and all others get none.
            width = np.maximum((first + ranked[:, 1:2]) * self.width, _FLOOR)
        with np.errstate(over="ignore"):
            return normalised(np.exp((first - dissimilarities) / width))

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """ln e_c, where e_c = sum_r u_r alpha_rc."""
        return np.log(np.maximum(tally(shares, fuzzy_labels), SMALLEST_EVIDENCE))


@dataclass(frozen=True, eq=False)
class Vote(AssignmentRule, tag="vote"):
    """soft-median's assignment: u_r = weight_r * (exp(-(d_r / width) ^ power) - typical_r).

    `typical` is that closeness for the average training object, so u_r says what is particular to this one.
    """

    width: Positive
    power: Annotated[float, Field(ge=0.1, le=10)]
    weights: Annotated[Floats, Array("prototypes", 0)]
    typical: Annotated[Floats, Array("prototypes", 0, 1)]
    bias: Annotated[Floats, Array("classes")]

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.weights * (
                np.exp(-((dissimilarities / self.width) ** self.power)) - self.typical
            )

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """ln e_c = bias_c + sum_r u_r alpha_rc."""
        return self.bias + tally(shares, fuzzy_labels)
