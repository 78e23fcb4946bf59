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


def log_shares(responsibilities: Floats) -> Floats:
    """Take the logarithms of responsibilities, which may have been rounded to 0."""
    return np.log(np.maximum(responsibilities, 1e-300))


class Scorer(Stored, ABC):
    """A model of the covariates alone. Its methods take the rows that a `Schema` gives."""

    @abstractmethod
    def logits(self, rows: Floats) -> Floats:
        """Give rows x classes logits."""

    @abstractmethod
    def terms(self, row: Floats, label: int, rival: int) -> tuple[Floats, Floats]:
        """Give each column's relevance, and its term in the log odds of a row, which is a slice of length 1."""


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer, tag="linear"):
    """A logistic regression on the covariates' positions, less `center`."""

    relevances: Annotated[Floats, Array("features", 0, 1)]
    markers: Markers
    center: Annotated[Floats, Array("markers", 0, 1)]
    slopes: Annotated[Floats, Array("markers classes", -1e12, 1e12)]
    bias: Annotated[Floats, Array("classes")]

    def logits(self, rows: Floats) -> Floats:
        # einsum, unlike BLAS, rounds the same for any batch size.
        return np.asarray(
            np.einsum(
                "nm,mc->nc", self.markers.positions(rows) - self.center, self.slopes
            )
            + self.bias
        )

    def terms(self, row: Floats, label: int, rival: int) -> tuple[Floats, Floats]:
        terms = (self.markers.positions(row)[0] - self.center) * (
            self.slopes[:, label] - self.slopes[:, rival]
        )
        return self.relevances, np.bincount(
            self.markers.columns, terms, len(self.relevances)
        ).astype(np.float64)


@dataclass(frozen=True, eq=False)
class CovariateTerm(Stored):
    """An additive term: ln r = sample_weight * ln r_prototypes + weight * scores(covariates) + bias."""

    schema: Schema
    check: FieldCheck
    scorer: Scorer
    sample_weight: Annotated[float, Field(ge=0, le=1e12)]
    weight: Annotated[float, Field(ge=0, le=1e12)]
    bias: Annotated[Floats, Array("classes")]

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
        """List what covariates add to one object's log odds of `label` against `rival`. Also give the sum of all."""
        relevances, terms = self.scorer.terms(row, label, rival)
        listed = leading_terms(
            self.names,
            relevances,
            self.weight * terms,
            most,
            partial(self.schema.cell, row[0]),
        )
        return listed, self.weight * float(terms.sum())

    def rescaled(self, slope: float, shifts: Floats) -> Self:
        """Give the term whose combined responsibilities are proportional to `r ** slope * exp(shifts)`."""
        weights = self.sample_weight * slope, self.weight * slope
        return replace(
            self,
            sample_weight=weights[0],
            weight=weights[1],
            bias=self.bias * slope + shifts,
        )
