"""How an object is shared among the prototypes, and what evidence follows from that.

In the formulas, d_r is the object's dissimilarity to prototype r, u_r is that
prototype's share in the answer, alpha_rc is its fuzzy label for class c, and e_c is the
evidence for that class.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, normalised
from protolvq.stored import SMALLEST_FLOAT, Array, Positive, Stored

# Keeps the logarithm of the evidence finite.
SMALLEST_EVIDENCE = 1e-300
# A float64, since a plain float would become 0 beside float32.
_SMALLEST_WIDTH = np.float64(SMALLEST_FLOAT)


def tally(shares: Floats, fuzzy_labels: Floats) -> Floats:
    """Give objects x classes votes: sum_r u_r alpha_rc."""
    # einsum, unlike BLAS, rounds the same for any batch size.
    return np.asarray(np.einsum("np,pc->nc", shares, fuzzy_labels))


class AssignmentRule(Stored, ABC):
    """Turns objects x prototypes dissimilarities into evidence."""

    @abstractmethod
    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        """Give each prototype's part u in each answer, as objects x prototypes.

        `ranked` is objects x classes: the dissimilarities to each class's nearest
        prototype, sorted within each row.
        """

    @abstractmethod
    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """Give the logarithm of each class's evidence e, as objects x classes."""

    def log_evidence_of(
        self, dissimilarities: Floats, ranked: Floats, fuzzy_labels: Floats
    ) -> Floats:
        """Give the log evidence that follows from the shares, up to a term per row."""
        return self.log_evidence(self.shares(dissimilarities, ranked), fuzzy_labels)

    def cost(self, n_prototypes: int, n_classes: int) -> int:
        """Estimate the arithmetic operations that one object takes."""
        return n_prototypes * n_classes


@dataclass(frozen=True, eq=False)
class SoftNearest(AssignmentRule, tag="nearest"):
    """The nearest prototypes decide.

        u   = softmax(-d / width)
        e_c = sum_r u_r alpha_rc

    `width` is the fuzzy paper's 2 tau^2. With `relative`, d is first divided by the sum
    of the two smallest class dissimilarities.
    """

    width: Positive
    relative: bool = False

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        nearest = ranked[:, :1]
        width: float | Floats = self.width
        if self.relative:
            second_nearest = ranked[:, 1:2]
            # Where the sum is 0, the prototypes at 0 share u and all others get none.
            width = np.maximum((nearest + second_nearest) * self.width, _SMALLEST_WIDTH)
        with np.errstate(over="ignore"):
            return normalised(np.exp((nearest - dissimilarities) / width))

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        return np.log(np.maximum(tally(shares, fuzzy_labels), SMALLEST_EVIDENCE))


@dataclass(frozen=True, eq=False)
class Vote(AssignmentRule, tag="vote"):
    """All prototypes vote, as in soft-median.

        u_r    = weight_r * (exp(-(d_r / width) ^ power) - typical_r)
        ln e_c = bias_c + sum_r u_r alpha_rc

    `typical` is that closeness for the average training object, so u_r says what is
    particular to this one.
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
        return self.bias + tally(shares, fuzzy_labels)
