"""Class scores of a row of features: a linear term, and the weighted logits of some forests."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats
from protolvq.dataset.stored import Document
from protolvq.measures.tabular.forest import Forest

_MOST_FORESTS = 8


def centred(logits: Floats) -> Floats:
    """Subtract each row's mean. Summed from left to right, it rounds the same for any batch."""
    return np.asarray(logits - logits.cumsum(axis=-1)[..., -1:] / logits.shape[-1])


@dataclass(frozen=True, eq=False)
class Scorer:
    """A learned function from features to calibrated logits.

    Attributes
    ----------
    coefficients : ndarray
        Classes x features.
    bias : ndarray
        One value per class.
    forests : tuple
        Each forest with its weight.
    relevances : ndarray
        How much each feature matters. They add up to 1.
    """

    coefficients: Floats
    bias: Floats
    forests: tuple[tuple[float, Forest], ...]
    relevances: Floats

    def logits(self, features: Floats) -> Floats:
        """Give rows x classes logits, centred on 0."""
        # einsum, unlike BLAS, rounds the same for any batch size.
        logits = np.einsum("nf,cf->nc", np.ascontiguousarray(features), self.coefficients) + self.bias
        for weight, forest in self.forests:
            logits += weight * forest.logits(features)
        return centred(logits)

    def terms(self, row: Floats, label: int, rival: int) -> Floats:
        """Split a row's log odds of one class against another, less a constant, into one term per feature."""
        terms = (self.coefficients * row).T
        for weight, forest in self.forests:
            terms += weight * forest.terms(row)
        return np.asarray(terms[:, label] - terms[:, rival])

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "coefficients": self.coefficients,
            "bias": self.bias,
            "forests": [forest.write() | {"weight": weight} for weight, forest in self.forests],
            "relevances": self.relevances,
        }

    @classmethod
    def read(cls, source: Document, n_features: int) -> Self:
        """Check and open the stored form."""
        coefficients = stored.floats(source, "coefficients", (None, n_features), -1e12, 1e12)
        n_classes = len(coefficients)
        stored.require(n_classes >= 2 and len(source["forests"]) <= _MOST_FORESTS, "the scorer")
        forests = tuple(
            (stored.number(each, "weight", 0, 1e12), Forest.read(each, n_features, n_classes))
            for each in source["forests"]
        )
        bias = stored.floats(source, "bias", (n_classes,), -1e12, 1e12)
        return cls(coefficients, bias, forests, stored.floats(source, "relevances", (n_features,), 0, 1))
