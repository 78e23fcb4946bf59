"""What facts beside a sample, such as age and sex, add to the prototypes' answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, softmax
from protolvq.kinds.records.checks import FieldCheck
from protolvq.kinds.records.schema import Schema
from protolvq.measures.description import FeatureTerm, leading_terms
from protolvq.measures.markers import Markers
from protolvq.stored import Array, Stored

# Stands for a probability that was rounded to 0, in a logarithm or a divisor.
SMALLEST_SHARE = 1e-300


def log_shares(responsibilities: Floats) -> Floats:
    """Take the logarithms of responsibilities, which may have been rounded to 0."""
    return np.log(np.maximum(responsibilities, SMALLEST_SHARE))


class Scorer(Stored, ABC):
    """A model of the covariates alone. It takes the rows that a `Schema` gives."""

    @abstractmethod
    def logits(self, rows: Floats) -> Floats:
        """Give rows x classes logits."""

    @abstractmethod
    def terms(self, row: Floats, label: int, rival: int) -> tuple[Floats, Floats]:
        """Give each column's relevance, and its term in one object's log odds.

        The odds are those of `label` against `rival`. `row` is a slice of length 1.
        """


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer, tag="linear"):
    """A logistic regression on the covariates' positions, less `center`."""

    relevances: Annotated[Floats, Array("features", 0, 1)]
    markers: Markers
    center: Annotated[Floats, Array("markers", 0, 1)]
    slopes: Annotated[Floats, Array("markers classes", -1e12, 1e12)]
    bias: Annotated[Floats, Array("classes")]

    def logits(self, rows: Floats) -> Floats:
        centred = self.markers.positions(rows) - self.center
        # einsum, unlike BLAS, rounds the same for any batch size.
        return np.asarray(np.einsum("nm,mc->nc", centred, self.slopes) + self.bias)

    def terms(self, row: Floats, label: int, rival: int) -> tuple[Floats, Floats]:
        centred = self.markers.positions(row)[0] - self.center
        by_marker = centred * (self.slopes[:, label] - self.slopes[:, rival])
        by_column = np.bincount(
            self.markers.columns, weights=by_marker, minlength=len(self.relevances)
        )
        return self.relevances, by_column.astype(np.float64)


@dataclass(frozen=True, eq=False)
class CovariateTerm(Stored):
    """Adds the covariates to the prototypes' responsibilities, on the log scale.

    ln r = sample_weight * ln r_prototypes + weight * logits(covariates) + bias
    """

    schema: Schema
    check: FieldCheck
    scorer: Scorer
    sample_weight: Annotated[float, Field(ge=0, le=1e12)]
    weight: Annotated[float, Field(ge=0, le=1e12)]
    bias: Annotated[Floats, Array("classes")]

    # Within this class, the features are the covariates.
    own_sizes = ("features",)

    @property
    def names(self) -> list[str]:
        """The covariates that every new object needs."""
        return self.schema.names

    def combine(self, responsibilities: Floats, rows: Floats) -> Floats:
        """Turn the prototypes' responsibilities into the whole model's."""
        offsets = self.weight * self.scorer.logits(rows) + self.bias
        return softmax(self.sample_weight * log_shares(responsibilities) + offsets)

    def alone(self, rows: Floats) -> Floats:
        """Give the responsibilities of a model that has only the covariates."""
        return softmax(self.scorer.logits(rows))

    def terms(
        self, row: Floats, label: int, rival: int, most: int
    ) -> tuple[list[FeatureTerm], float]:
        """List what covariates add to one object's log odds of `label` against `rival`.

        Returns
        -------
        listed : list of dict
            The `most` largest terms.
        total : float
            The sum of all terms, listed or not.
        """
        relevances, terms = self.scorer.terms(row, label, rival)
        value_of = partial(self.schema.cell, row[0])
        weighted = self.weight * terms
        listed = leading_terms(self.names, relevances, weighted, most, value_of)
        total = self.weight * float(terms.sum())
        return listed, total

    def rescaled(self, slope: float, shifts: Floats) -> Self:
        """Give the term whose responsibilities follow `r ** slope * exp(shifts)`.

        They are proportional to that, where r is what `combine` gives for this term.
        """
        return replace(
            self,
            sample_weight=self.sample_weight * slope,
            weight=self.weight * slope,
            bias=self.bias * slope + shifts,
        )
